"""What tells one row from another: the hash of its key, or of its values."""

from functools import cached_property

import numpy as np

from ..core.arrays import Hashes, Ints, Mask, run_heads, scatter, sort_hashes
from ..core.hashing import GOLDEN, mix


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
        """The rows that share their hash with others, up to so many, and their hashes."""
        if not self.repeats or not (chosen := (self.sizes > 1) & (self.sizes <= most)).any():
            return None
        rows = self.rows_of(chosen)
        return rows, self.hashes[rows]


def occurring(hashes: Hashes, occurrence: Ints) -> Hashes:
    """Each hash as its first, second or later occurrence is known, counting from 0."""
    hashes, later = hashes.copy(), np.flatnonzero(occurrence)
    hashes[later] = mix(hashes[later] + occurrence[later].astype(np.uint64) * GOLDEN)
    return hashes
