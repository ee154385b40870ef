"""The gate's own count of the known rows that a split has in another part."""

import numpy as np

from ...core.errors import counted
from ...core.parts import by_names
from ...history import Known
from ...report import Report
from ..split import Assignment


def unexplained_moves(known: Known | None, assignment: Assignment) -> list[str]:
    """Give a failure if any row has moved other than by `redraw` or by ageing."""
    names, spec = assignment.names, assignment.spec
    if known is None or not len(rows := known.moved_rows(assignment.parts, names)):
        return []
    # A part that time does not decide is older than any that it does.
    age = np.array([assignment.cut.index(n) + 1 if n in assignment.cut else 0 for n in names])
    allowed = age[:, None] > age
    if spec.redraw and not known.published:
        allowed[names.index(spec.redraw)] |= np.isin(names, known.resized)
    before = by_names(known.parts[rows], known.names, names)
    if not (count := np.count_nonzero(~allowed[before, assignment.parts[rows]])):
        return []
    return [
        f"{counted(int(count), 'known row')} would change part, and neither `redraw` nor ageing "
        "accounts for that. Use the assignment as stratified_split gave it for this destination."
    ]


def restarted(report: Report, before: Known | None, assignment: Assignment) -> Report:
    """Add how many rows a restart moves, if the history before it can tell."""
    changes = before and before.changes_after(assignment.parts, assignment.names)
    note = "This restarts the history. How many rows that moves cannot be told."
    if changes:
        note = f"This restarts the history, and {counted(changes.moved, 'known row')} moved."
    return report.model_copy(update={"changes": changes, "notes": [note, *report.notes]})
