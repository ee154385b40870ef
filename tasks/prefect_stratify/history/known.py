"""What the history says about today's rows. It is all that the split learns of the past."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from ..core.arrays import Ints, tally
from ..core.parts import LEFT_OUT, by_names
from ..report import Changes

KEPT, RECOGNISED, NEW, RETURNED = range(4)  # a row's status, against the last version


@dataclass(frozen=True, repr=False, eq=False)
class Known:
    """The arrays have a value for each row, and cannot be written to."""

    names: Sequence[str]  # of the parts, as they are numbered here
    parts: Ints  # UNSET for a row that is not known, and LEFT_OUT for a conflict
    disputed: Ints  # for each conflict, a part that the row was said to be in
    status: Ints
    together: Mapping[str, Ints]  # by column, the part that the row's value has been in
    entries: int  # the history's size, which makes each night's draw by position another
    changes: Changes | None  # complete only where `published`
    cuts: Mapping[str, float] = field(default_factory=dict)  # the time that each part began at
    resized: Sequence[str] = ()  # the parts that have not been drawn to their present size
    warnings: Sequence[str] = ()
    notes: Sequence[str] = ()
    digest: str | None = None  # a hash of all the above, for the cache
    published: bool = False  # whether the latest version is this very split already

    def __post_init__(self) -> None:
        for values in (self.parts, self.disputed, self.status, *self.together.values()):
            values.flags.writeable = False

    def changed(self, option: str) -> bool:
        return bool(self.changes and option in self.changes.options and not self.published)

    def moved_rows(self, parts: Ints, names: Sequence[str]) -> Ints:
        """Find the known rows that a split has in another part."""
        rows = np.flatnonzero(by_names(self.parts, self.names, names) != parts)
        moved: Ints = rows[(self.parts[rows] < LEFT_OUT) & (parts[rows] < LEFT_OUT)]
        return moved

    def changes_after(self, parts: Ints, names: Sequence[str]) -> Changes | None:
        """Count what a split keeps, adds and moves. Known rows that it leaves out are gone."""
        if self.published or not self.changes:
            return self.changes
        left_out = tally(self.status[parts == LEFT_OUT], 4)
        counts = (tally(self.status, 4) - left_out).tolist()
        rows = self.moved_rows(parts, names)
        return self.changes.model_copy(
            update={
                "kept": counts[KEPT] + counts[RECOGNISED],
                "recognised": counts[RECOGNISED],
                "new": counts[NEW],
                "returned": counts[RETURNED],
                "gone": self.changes.gone + int(left_out[KEPT] + left_out[RECOGNISED]),
                "moved": len(rows),
                "moves": moves_between(self.names, self.parts[rows], names, parts[rows]),
            }
        )


def moves_between(
    old_names: Sequence[str], old: Ints, names: Sequence[str], new: Ints, rows: Ints | None = None
) -> dict[str, dict[str, int]]:
    """Count moves by the two parts. Each stands for one row, or for so many `rows`."""
    counts = np.bincount(old.astype(np.intp) * len(names) + new, rows)
    moves: dict[str, dict[str, int]] = {}
    for pair in np.flatnonzero(counts).tolist():
        left, entered = divmod(pair, len(names))
        moves.setdefault(old_names[left], {})[names[entered]] = int(counts[pair])
    return moves
