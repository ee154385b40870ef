"""What fails a split, what only warns, and how each is said."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from ...core.arrays import Ints
from ...core.errors import counted, listed, quoted
from ...options import SplitSpec
from ...report import Absence
from ..bin import Strata
from ..split import Assignment
from .chance import Chance
from .expected import Expected
from .proportions import DEFAULT_TOLERANCE, Proportions


class Excuse(NamedTuple):
    """Why a split's counts may miss their shares."""

    reason: str
    routine: bool = False  # whether a miss that is no worse than chance is only worth a note


@dataclass
class Gate:
    spec: SplitSpec
    chance: Chance
    failures: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def empty_parts(self, names: list[str], sizes: Ints, audit: bool) -> None:
        if empty := [name for name, size in zip(names, sizes, strict=True) if not size]:
            allowed = self.spec.method == "floor" and not audit
            (self.warnings if allowed else self.failures).append(
                f"No row is in {listed(empty)}. Give it a larger share, or bring more rows."
            )

    def missed_shares(
        self, table: Proportions, expected: Expected, excuse: Excuse | None, resized: list[str]
    ) -> int:
        """Report the counts that miss their share, and give how many do."""
        if not (count := int(table.missed.sum() + expected.missed_sizes.sum())):
            return 0
        story, tolerance = _missed(table, expected), self.spec.tolerance
        waiting = expected.missed_sizes[np.isin(table.names, resized)].any()
        if count > 1 and not waiting:
            allowed = DEFAULT_TOLERANCE if tolerance is None else tolerance
            story += f" In all, {count:,} counts are over {allowed * 100:g}% off their share."
        reason = _resizing(table, expected, self.spec) if waiting else excuse and excuse.reason
        if not excuse:
            self.failures.append(f"{story} Make a stratified split, or raise `tolerance`.")
        elif tolerance is not None:
            self.failures.append(f"{story} {reason} Raise `tolerance` to allow it.")
        elif excuse.routine and not waiting and self._by_chance(table, expected):
            self.notes.append(f"{story} {reason} A random split would often be as far off.")
        else:
            self.warnings.append(f"{story} {reason}")
        return count

    def absences(self, table: Proportions, absent: list[Absence], total: int, largest: int) -> None:
        if not total:
            return
        labels = table.strata.margins[0].kind == "labels"
        some = counted(total, "label") if labels else counted(total, "class", "classes")
        lacking = [part for part in table.names if any(part in each.parts for each in absent)]
        where = lacking[0] if len(lacking) == 1 and total == len(absent) else "some part"
        story = (
            f"{some} {'is' if total == 1 else 'are'} absent from {where}: "
            f"{listed([each.name for each in absent], total, most=10)}."
        )
        empty, shares = (
            (table.counts == 0) & table.classes()[:, None],
            table.sizes / table.sizes.sum(),
        )
        if (unseen := empty[:, largest]).any():
            self.warnings.append(
                f"{story} {table.names[largest]} lacks {int(unseen.sum()):,}, which a model then "
                f"never sees. rare={int(table.rows[unseen].max()) + 1} sends such new rows there."
            )
        elif self.chance.covers_counts(np.outer(table.rows, shares), shares, empty):
            they = "It has" if total == 1 else "They have"
            self.notes.append(f"{story} {they} too few rows or groups to be in every part.")
        else:
            self.warnings.append(story)

    def _by_chance(self, table: Proportions, expected: Expected) -> bool:
        shares, chance = expected.weights, self.chance
        return chance.covers_sizes(
            table.sizes - expected.sizes, shares, expected.missed_sizes
        ) and chance.covers_counts(
            expected.counts - np.outer(expected.rows, shares), shares, table.missed
        )


def _missed(table: Proportions, expected: Expected) -> str:
    """Describe the part that is furthest from its size, or else the worst stratum."""
    if expected.missed_sizes.any():
        part = int(np.argmax(np.abs(table.sizes - expected.sizes) * expected.missed_sizes))
        rows = table.sizes.sum()
        return (
            f"The {table.names[part]} part holds {table.sizes[part] / rows:.1%} of the rows, but "
            f"you asked for {expected.sizes[part] / rows:.1%}."
        )
    (at,) = worst = table.worst()[:1]
    part = int(np.argmax((np.abs(table.errors[at]) + 1) * table.missed[at]))
    ((column, name),) = table.named(worst)
    rows = "the label" if column == "labels" else f"{column} ="
    return (
        f"Of the {counted(table.rows[at], 'row')} with {rows} {quoted(name)}, {table.names[part]} "
        f"has {table.counts[at, part]:,}, where its share would be {expected.of(at, part):,.1f}."
    )


def _resizing(table: Proportions, expected: Expected, spec: SplitSpec) -> str:
    surplus = table.sizes - expected.sizes
    giver = table.names[int(surplus.argmax())]
    if spec.redraw == giver:
        return f"`redraw` found no more rows of {giver} that it could move."
    return (
        "Known rows keep their parts, so the sizes will change only as new rows arrive. To resize "
        f'now, set redraw="{giver}": it moves about {counted(round(surplus.max()), "row")} out of '
        f"{giver}."
    )


def excuse_for(strata: Strata, assignment: Assignment) -> Excuse | None:
    """Find what may keep this split's counts from their shares, if anything."""
    spec, changes = assignment.spec, assignment.changes
    known = bool(changes and changes.kept + changes.returned)
    whole = "Groups" if spec.grouping else "Identical rows"
    reasons = {
        f"method='{spec.method}' does not aim at exact shares.": spec.method != "balanced",
        f"{whole} are kept together.": assignment.groups,
        "Known rows keep their parts.": known,
        "Some rows were left out as conflicts.": assignment.left_out.get("conflict"),
        "Pinned rows keep their parts.": spec.pin,
        "Several labels or columns cannot all be balanced exactly.": not strata.only,
    }
    reason = next((reason for reason, holds in reasons.items() if holds), None)
    return Excuse(reason, known or bool(assignment.groups)) if reason else None
