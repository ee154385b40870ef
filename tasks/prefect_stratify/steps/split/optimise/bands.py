"""Groups in bands of size, so that each part gets its share of the small and of the large."""

from typing import NamedTuple

import numpy as np

from ....core.arrays import Ints, Mask, cross_tally
from ..allocate.shares import Shares

_LEAST = 20  # groups in a band


class Room(NamedTuple):
    """For each band, how many more groups may go from one part to another than return."""

    forth: Ints
    back: Ints


class Bands:
    """Each size that has enough groups is a band, and scarcer sizes join the next larger ones.

    The largest groups, too few for a band, make a last one that has no limits.
    """

    def __init__(self, sizes: Ints, free: Mask, shares: Shares) -> None:
        distinct, many = np.unique(sizes, return_counts=True)
        running = np.cumsum(many)
        ends, banded = [], 0
        while (end := int(np.searchsorted(running, banded + _LEAST))) < len(distinct):
            ends.append(distinct[end])
            banded = running[end]
        self.count = len(ends) + 1
        self.of_units: Ints = np.searchsorted(ends, sizes).astype(np.int32)
        chances = (shares.weights / shares.total)[:, None]
        self._due = chances * np.bincount(self.of_units, minlength=self.count)
        #: Whether a few groups join many known ones.
        self.trickle = bool(free.sum() < _LEAST < (~free).sum())
        # The play is that of the groups being drawn. A trickle has too little to keep the rows
        # even, and shares the whole band's with the runs before and after it.
        drawn = np.bincount(self.of_units[free | self.trickle], minlength=self.count)
        self._deviation = np.sqrt(drawn * chances * (1 - chances))
        self.allow(1)

    def allow(self, deviations: float) -> None:
        """Let counts stray by so many standard deviations of a random draw, or be rounded.

        Without that play nothing could make up for a large group, and it would never be tested.
        """
        play = np.maximum(self._deviation * deviations, deviations - 1)
        self._low = np.minimum(np.ceil(self._due - play), np.floor(self._due)).astype(np.int64)
        self._high = np.maximum(np.floor(self._due + play), np.ceil(self._due)).astype(np.int64)
        self._low[:, -1], self._high[:, -1] = -len(self.of_units), 2 * len(self.of_units)

    def held(self, parts: Ints) -> Ints:
        """Count each part's groups in each band."""
        return cross_tally(parts, len(self._due), self.of_units, self.count)

    def full(self, held: Ints) -> bool:
        """Tell whether any limit has been reached."""
        return bool(((held <= self._low) | (held >= self._high)).any())

    def room(self, held: Ints, a: int, b: int) -> Room:
        spare, wanted = held[[a, b]] - self._low[[a, b]], self._high[[b, a]] - held[[b, a]]
        return Room(*np.minimum(spare, wanted).clip(min=0))
