"""What fails a split, what only warns, and how each is said."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from ...core.arrays import Ints, Mask, gather
from ...core.errors import counted, listed, quoted
from ...options import SplitSpec
from ...report import Absence
from ..bin import Strata
from ..load import Dataset, Identity
from ..split import Assignment, Shares
from .proportions import DEFAULT_TOLERANCE, Proportions

Naming = Callable[[Ints], list[str]]  # gives some rows' keys as they are written


@dataclass
class Gate:
    spec: SplitSpec
    failures: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)

    def empty_parts(self, names: list[str], sizes: Ints, audit: bool) -> None:
        if empty := [name for name, size in zip(names, sizes, strict=True) if not size]:
            allowed = self.spec.method == "floor" and not audit
            (self.warnings if allowed else self.failures).append(
                f"No row is in {listed(empty)}. Give it a larger share, or bring more rows."
            )

    def crossing_keys(self, data: Dataset, parts: Ints, naming: Naming | None) -> int | None:
        if data.keys is None:
            return None
        if len(rows := _crossing(data.keys, parts)):
            keys = naming(rows[:5]) if naming else list(map(data.row_name, rows[:5]))
            self.failures.append(
                f"{counted(len(rows), 'key is', 'keys are')} in more than one part: "
                f"{listed(keys, len(rows))}. Split with `key` "
                "to keep them together."
            )
        return len(rows)

    def crossing_rows(self, data: Dataset, parts: Ints) -> int | None:
        if data.contents is None:
            return None
        if count := len(_crossing(data.contents, parts)):
            (self.warnings if self.spec.duplicates == "warn" else self.failures).append(
                f"{counted(count, 'set', 'sets')} of identical rows "
                f"{'is' if count == 1 else 'are'} in more than one part. "
                "Set duplicates='together', or give a `key`."
            )
        return count

    def missed_shares(
        self,
        table: Proportions,
        shares: Shares,
        sizes: Ints,
        missed_sizes: Mask,
        excuse: str | None,
    ) -> int:
        """`sizes` leave out the rows that `rare` placed."""
        examples = [
            f"{table.names[part]} has {counted(sizes[part], 'row')} for "
            f"{sizes.sum() * shares.weights[part] / shares.total:,.1f} due"
            for part in np.flatnonzero(missed_sizes)[:1]
        ]
        worst = np.array([at for at in table.worst()[:2] if table.missed[at].any()], np.intp)
        for at, (_, name) in zip(worst, table.named(worst), strict=True):
            part = int(np.argmax(np.abs(table.errors[at]) * table.missed[at] + table.missed[at]))
            due = table.rows[at] * shares.weights[part] / shares.total
            examples.append(
                f"{quoted(name)} has {counted(table.counts[at, part], 'row')} in "
                f"{table.names[part]} for {due:,.1f} due"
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

    def absences(self, table: Proportions, absent: list[Absence], total: int) -> None:
        if not total:
            return
        noun = (
            ("label", "labels")
            if table.strata.margins[0].kind == "labels"
            else ("class", "classes")
        )
        lacking = [part for part in table.names if any(part in each.parts for each in absent)]
        where = lacking[0] if len(lacking) == 1 and total == len(absent) else "some part"
        self.warnings.append(
            f"{counted(total, *noun)} {'is' if total == 1 else 'are'} absent from {where}: "
            f"{listed([each.name for each in absent], total, most=10)}."
        )


def excuse_for(data: Dataset, strata: Strata, assignment: Assignment) -> str | None:
    """What may keep this split's counts from their shares, if anything."""
    spec, changes = assignment.spec, assignment.changes
    if spec.method != "balanced":
        return f"method='{spec.method}'"
    if spec.grouping and any(each and each.repeats for each in (data.keys, data.contents)):
        return "keeping groups whole"
    if changes and changes.kept + changes.returned:
        return "known rows keeping their parts"
    return None if strata.only else "balancing several labels or columns at once"


def _crossing(identity: Identity, parts: Ints) -> Ints:
    """The first row of each unit that is in several parts."""
    if not identity.repeats:
        return np.empty(0, np.intp)
    ordered = gather(parts, identity.order)
    turns = np.append(False, ordered[1:] != ordered[:-1])
    turns[identity.starts] = False
    units = np.unique(np.searchsorted(identity.starts, np.flatnonzero(turns), "right") - 1)
    return np.sort(identity.order[identity.starts[units]])
