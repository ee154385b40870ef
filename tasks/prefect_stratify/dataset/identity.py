"""What tells one row from another: the hash of its key, or of its values."""

from functools import cached_property

import numpy as np

from ..core.arrays import Ints, Mask, Words, run_heads, scatter, sort_words
from ..core.hashing import GOLDEN, mix


class Identity:
    """A word for each row. Rows with equal words make one unit; units are in the words' order."""

    def __init__(self, words: Words) -> None:
        self.words = words

    @cached_property
    def _sorted(self) -> tuple[Ints, Words, Mask | None]:
        order, ranked = sort_words(self.words)
        heads = run_heads(ranked)
        return (order, ranked, None) if heads.all() else (order, ranked[heads], heads)

    @property
    def order(self) -> Ints:
        """The rows, unit by unit."""
        return self._sorted[0]

    @property
    def units(self) -> Words:
        """The distinct words, sorted."""
        return self._sorted[1]

    @property
    def repeats(self) -> bool:
        return self._sorted[2] is not None

    @cached_property
    def starts(self) -> Ints:
        """Where each unit begins in `order`."""
        heads = self._sorted[2]
        return np.arange(len(self.words)) if heads is None else np.flatnonzero(heads)

    @property
    def sizes(self) -> Ints:
        if not self.repeats:
            return np.ones(len(self.words), np.uint8)
        return np.diff(self.starts, append=len(self.words))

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
        """The same, but with equal words told apart as the first, the second and so on."""
        if not self.repeats:
            return self
        occurrence = np.arange(len(self.words)) - np.repeat(self.starts, self.sizes)
        return Identity(occurring(self.words, scatter(occurrence, self.order)))

    def twins(self, most: float = np.inf) -> tuple[Ints, Words] | None:
        """The rows that share their word with others, up to so many, and their words."""
        if not self.repeats or not (chosen := (self.sizes > 1) & (self.sizes <= most)).any():
            return None
        rows = self.rows_of(chosen)
        return rows, self.words[rows]


def occurring(words: Words, occurrence: Ints) -> Words:
    """Each word as its first, second or later occurrence is known, counting from 0."""
    words, later = words.copy(), np.flatnonzero(occurrence)
    words[later] = mix(words[later] + occurrence[later].astype(np.uint64) * GOLDEN)
    return words
