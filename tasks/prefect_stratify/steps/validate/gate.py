"""What fails a split, what only warns, and how each is said."""

from dataclasses import dataclass, field

import numpy as np

from ...core.arrays import Ints
from ...core.errors import counted, listed, quoted
from ...options import SplitSpec
from ...report import Absence
from ..bin import Strata
from ..split import Assignment
from .expected import Expected
from .proportions import DEFAULT_TOLERANCE, Proportions


@dataclass
class Gate:
    spec: SplitSpec
    failures: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def empty_parts(self, names: list[str], sizes: Ints, audit: bool) -> None:
        if empty := [name for name, size in zip(names, sizes, strict=True) if not size]:
            allowed = self.spec.method == "floor" and not audit
            (self.warnings if allowed else self.failures).append(
                f"No row is in {listed(empty)}. Give it a larger share, or bring more rows."
            )

    def missed_shares(self, table: Proportions, expected: Expected, excuse: str | None) -> int:
        missed_sizes = expected.missed_sizes
        examples = [
            f"{table.names[part]} has {counted(table.sizes[part], 'row')} "
            f"for {expected.sizes[part]:,.1f} due"
            for part in np.flatnonzero(missed_sizes)[:1]
        ]
        worst = np.array([at for at in table.worst()[:2] if table.missed[at].any()], np.intp)
        for at, (_, name) in zip(worst, table.named(worst), strict=True):
            part = int(np.argmax(np.abs(table.errors[at]) * table.missed[at] + table.missed[at]))
            examples.append(
                f"{quoted(name)} has {counted(table.counts[at, part], 'row')} in "
                f"{table.names[part]} for {expected.of(at, part):,.1f} due"
            )
        if count := int(table.missed.sum() + missed_sizes.sum()):
            tolerance = DEFAULT_TOLERANCE if self.spec.tolerance is None else self.spec.tolerance
            story = (
                f"{counted(count, 'count is', 'counts are')} over {tolerance * 100:g}% off: "
                f"{'; '.join(examples)}."
            )
            if excuse and self.spec.tolerance is None:
                self.warnings.append(f"{story} That comes from {excuse}.")
            else:
                self.failures.append(f"{story} Stratify anew, or raise `tolerance`.")
        return count

    def absences(self, table: Proportions, absent: list[Absence], total: int, largest: int) -> None:
        if not total:
            return
        noun = (
            ("label", "labels")
            if table.strata.margins[0].kind == "labels"
            else ("class", "classes")
        )
        lacking = [part for part in table.names if any(part in each.parts for each in absent)]
        where = lacking[0] if len(lacking) == 1 and total == len(absent) else "some part"
        warning = (
            f"{counted(total, *noun)} {'is' if total == 1 else 'are'} absent from {where}: "
            f"{listed([each.name for each in absent], total, most=10)}."
        )
        if unseen := int(((table.counts[:, largest] == 0) & table.classes()).sum()):
            rows = int(table.rows[(table.counts[:, largest] == 0) & table.classes()].max())
            warning += (
                f" {table.names[largest]} lacks {unseen:,}, which a model then never sees. "
                f"rare={rows + 1} sends such new rows there."
            )
        self.warnings.append(warning)


def excuse_for(strata: Strata, assignment: Assignment) -> str | None:
    """What may keep this split's counts from their shares, if anything."""
    spec, changes = assignment.spec, assignment.changes
    if spec.method != "balanced":
        return f"method='{spec.method}'"
    if assignment.groups:
        return "keeping groups whole" if spec.grouping else "keeping copies together"
    if changes and changes.kept + changes.returned:
        return "known rows keeping their parts"
    if assignment.left_out.get("conflict"):
        return "rows that were left out"
    if spec.pin:
        return "pinned rows"
    return None if strata.only else "balancing several labels or columns at once"
