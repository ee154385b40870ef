"""What tells one row from another: the hash of its key, or of its values."""

from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..core.arrays import Hashes, Ints, Mask, find, gather, run_heads, scatter, sort_hashes
from ..core.hashing import GOLDEN, mix
from ..core.parts import LEFT_OUT


class Identity:
    """A hash for each row. Rows with equal hashes make one unit; units are in the hashes' order."""

    def __init__(self, hashes: Hashes) -> None:
        self.hashes = hashes

    @cached_property
    def _sorted(self) -> tuple[Ints, Hashes, Mask | None]:
        order, ranked = sort_hashes(self.hashes)
        heads = run_heads(ranked)
        return (order, ranked, None) if heads.all() else (order, ranked[heads], heads)

    @property
    def order(self) -> Ints:
        """The rows, unit by unit."""
        return self._sorted[0]

    @property
    def units(self) -> Hashes:
        """The distinct hashes, sorted."""
        return self._sorted[1]

    @property
    def repeats(self) -> bool:
        return self._sorted[2] is not None

    @cached_property
    def starts(self) -> Ints:
        """Where each unit begins in `order`."""
        heads = self._sorted[2]
        return np.arange(len(self.hashes)) if heads is None else np.flatnonzero(heads)

    @property
    def sizes(self) -> Ints:
        if not self.repeats:
            return np.ones(len(self.hashes), np.uint8)
        return np.diff(self.starts, append=len(self.hashes))

    @property
    def first_rows(self) -> Ints:
        return self.order[self.starts] if self.repeats else self.order

    def rows_of(self, units: Mask) -> Ints:
        return np.sort(self.order[np.repeat(units, self.sizes) if self.repeats else units])

    def units_of(self, rows: Ints) -> Ints:
        """Find the position of some rows' units among all the units."""
        order, ranked = sort_hashes(self.hashes[rows])
        return scatter(find(ranked, self.units)[0], order)

    def total(self, values: NDArray[Any]) -> Ints:
        """Add up a value of each row, unit by unit."""
        kind = np.uint64 if values.dtype == np.uint64 else np.int64
        return np.add.reduceat(gather(values, self.order), self.starts, dtype=kind)

    def part_range(self, parts: Ints, count: int = LEFT_OUT) -> tuple[Ints, Ints]:
        """Find the first and last of `count` parts that each unit has rows in.

        A unit is in several parts exactly where the first is less than the last.
        """
        ordered = gather(parts, self.order)
        first = np.minimum.reduceat(ordered, self.starts)
        return first, np.maximum.reduceat(ordered * (ordered < count), self.starts)

    def to_rows(self, of_units: Ints) -> Ints:
        """Give each row its unit's value."""
        return scatter(np.repeat(of_units, self.sizes) if self.repeats else of_units, self.order)

    @cached_property
    def by_occurrence(self) -> "Identity":
        """The same, but with equal hashes told apart as the first, the second and so on."""
        if not self.repeats:
            return self
        occurrence = np.arange(len(self.hashes)) - np.repeat(self.starts, self.sizes)
        return Identity(occurring(self.hashes, scatter(occurrence, self.order)))

    def twins(self, most: float = np.inf) -> tuple[Ints, Hashes] | None:
        """Find the rows that share their hash with others, up to so many, and their hashes."""
        if not self.repeats or not (chosen := (self.sizes > 1) & (self.sizes <= most)).any():
            return None
        rows = self.rows_of(chosen)
        return rows, self.hashes[rows]


def occurring(hashes: Hashes, occurrence: Ints) -> Hashes:
    """Turn each hash into that of its first, second or later occurrence, counting from 0."""
    hashes, later = hashes.copy(), np.flatnonzero(occurrence)
    hashes[later] = mix(hashes[later] + occurrence[later].astype(np.uint64) * GOLDEN)
    return hashes
