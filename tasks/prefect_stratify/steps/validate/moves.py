"""The gate's own count of the known rows that a split has in another part."""

from collections.abc import Sequence

import numpy as np

from ...core.errors import counted
from ...core.parts import by_names
from ...history import Known
from ...report import Changes, Report, moves_in_words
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


def move_warnings(changes: Changes | None, cut: Sequence[str] = ()) -> list[str]:
    """Warn of rows that enter or leave test, unless they leave a part that is `cut` by ageing."""
    moves = {
        old: {new: rows for new, rows in entered.items() if "test" in (old, new)}
        for old, entered in (changes.moves if changes else {}).items()
        if old not in cut
    }
    if not any(moves.values()):
        return []
    return [
        f"{moves_in_words(moves)} Test is no longer the same, so do not score a model on it that "
        "was trained on an earlier version."
    ]


def restarted(report: Report, before: Known | None, assignment: Assignment) -> Report:
    """Add how many rows a restart moves, if the history before it can tell."""
    changes = before.changes_after(assignment.parts, assignment.names) if before else None
    note = "This restarts the history. The old one cannot tell how many rows moved."
    if changes:
        note = f"This restarts the history, and {counted(changes.moved, 'known row')} moved."
    update = {"changes": changes, "warnings": [*report.warnings, *move_warnings(changes)]}
    return report.model_copy(update=update | {"notes": [note, *report.notes]})
