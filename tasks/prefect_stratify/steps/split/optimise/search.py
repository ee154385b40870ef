"""The one optimizer: which descents to try, and when to give up.

It is bounded by steps, never by time, so that it repeats.
"""

import math
from functools import cached_property

import numpy as np

from ....core.arrays import Ints
from .blas import one_thread
from .descent import ROUND, Descent

_BUDGET = 100_000_000
_RESTART_BUDGET = 80_000_000
_FEW_GROUPS, _MANY_GROUPS = 100, 10_000
# The play that bands get in turn, in standard deviations, and the part of the budget for each.
_WIDER = ((2, 8), (4, 8), (16, 8), (1 << 20, 1))


class Search(Descent):
    @cached_property
    def budget(self) -> int:
        entries = len(self.units.counts)
        return _BUDGET + min(200 * entries, _BUDGET + 40 * entries)

    @one_thread()
    def run(self) -> Ints:
        units = self.units
        if not units.required.all():
            self.descend(self.free, self.budget // 3)
            self.active = units.required
        if not self.grouped:
            self._insist()
        elif not (self._spare_the_large() or self._settle()) and self._worth_restarting():
            self._restart()
        return self.parts

    def _spare_the_large(self) -> bool:
        """Smaller groups get the first chance to mend the counts. If they can, the large ones stay
        where chance put them.
        """
        sizes, start, before = self.units.sizes, self.parts.copy(), self.error()
        ranked = np.sort(sizes[self.free])[::-1]
        # Among equal parts no move favours a size, and sparing only keeps the seeds apart.
        spared = [len(ranked) // 5] + ([] if self.shares.even else [len(ranked) // 2, 16, 4, 1])
        caps = {int(ranked[many]) for many in spared if 2 * many <= len(ranked)} - {int(ranked[0])}
        for cap in sorted(caps):
            if self.descend(self.free & (sizes <= cap), self.budget // 8, hasty=True):
                return True
            if self._close_enough():
                return True
            if self.error() < before // 20:  # nearly: a few trades of large groups will do
                break
            self.reset(start)
        return False

    def _settle(self) -> bool:
        """Move any group. Rows and strata come first, so bands give way if they must."""
        if not self.bands:
            return self.descend(self.free, self.budget)
        if self.descend(self.free, self.budget // 4):
            return True
        if not self.shares.even and self._worth_widening() and self._evict():
            return True
        for deviations, fraction in _WIDER:
            if not self._worth_widening():
                break
            hindered = self.bands.full(self.banded)
            self.bands.allow(deviations)
            if hindered and self.descend(self.free, self.budget // fraction):
                return True
        return False

    def _evict(self) -> bool:
        """Try a small part without its largest group, which can crowd out the smaller ones."""
        for unit in self._heaviest[:4].tolist():
            best, least = self.parts, self.error()
            if best[unit] == self.shares.largest or self.members[best[unit]] == 1:
                continue
            evicted, movable = best.copy(), self.free.copy()
            evicted[unit], movable[unit] = self.shares.largest, False
            self.reset(evicted)
            if self.descend(movable, self.budget // 8):
                return True
            if self.error() >= least:
                self.reset(best)
        return False

    def _insist(self) -> None:
        """Whenever the search stalls, the counts that are still off weigh more."""
        if self.descend(self.free, self.budget):
            return
        # With known rows, the likely reason for a stall is that the shares are out of reach.
        retries = self._retries if self.free.all() else self._retries // 400
        best, least, left = self.parts, math.inf, min(self.budget - self.spent, retries)
        most = 4 * self.units.scales.max() // self.units.scales
        self.restarting = True
        while True:
            if (error := self.error()) <= least:
                best, least = self.parts.copy(), error
            if left <= ROUND:
                self.reset(best)
                return
            self.urgency = np.minimum(self.urgency + self.missed() * (1 + self.urgency // 4), most)
            if self.descend(self.free, left):
                return
            left -= self.spent + ROUND

    @property
    def _retries(self) -> int:
        """A budget for trying again. Few units have few ways to lie."""
        return ROUND * int(self.free.sum()) ** 2 * len(self.shares)

    @cached_property
    def _heaviest(self) -> Ints:
        """The free units, from the one that weighs most in the errors."""
        units, free = self.units, np.flatnonzero(self.free)
        heft = np.add.reduceat(units.amounts * units.scales[units.counts], units.starts[:-1])
        return free[np.argsort(-heft[free], kind="stable")]

    def _worst_miss(self) -> float:
        """Measure the worst miss, as a fraction of its count."""
        beyond = np.maximum(self.low - self.held, self.held - self.high)
        return float((beyond / self.units.totals)[:, self.active].max())

    @property
    def _smallest_share(self) -> float:
        return float(self.shares.weights.min() / self.shares.total)

    def _close_enough(self) -> bool:
        """Tell whether to stop.

        Among very many groups, a row in 100,000 is not worth another descent.
        """
        return len(self.parts) > _MANY_GROUPS and self._worst_miss() < 1e-5

    def _worth_widening(self) -> bool:
        # Groups that arrive a few at a time always find the counts a little off. If that opened
        # the bands, every small one would go to mend them.
        if self.bands and self.bands.trickle:
            return self._worst_miss() > 0.04 * self._smallest_share
        return not self._close_enough()

    def _worth_restarting(self) -> bool:
        # Folds differ from seed to seed anyway. A lone test part, pressed for the last fraction
        # of a percent, would get the same few groups from every seed.
        bound = 1e-7 * len(self.parts) if self.shares.even else 0.02 * self._smallest_share
        return self._worst_miss() > bound

    def _restart(self) -> None:
        """Leave a local best: move a few units, let the others settle, and keep any gain."""
        self.restarting = True
        free, count = self._heaviest, len(self.shares)
        # A few groups have many traps and cheap rounds, and thousands need long descents. Between
        # the two, long retries bring the least.
        left = max(_RESTART_BUDGET * _FEW_GROUPS // len(free), self._retries // (1000 * count))
        left = min(left, _RESTART_BUDGET // (1 if self.shares.even else 8), self._retries)
        best, least, movable = self.parts, math.inf, self.free
        while True:
            for own, squared in ((movable, True), (self.free, False)):
                if self.descend(own, left, squared=squared):
                    return
                left -= self.spent + ROUND
            if (error := self.error()) <= least:
                best, least = self.parts, error
            if left <= 0 or not self._worth_restarting():
                break
            reach = min(len(free), 4 << self.dice.below(5, 1)[0])
            loose = np.unique(free[self.dice.below(reach, 1 + self.dice.below(4, 1)[0])])
            shaken, movable = best.copy(), self.free.copy()
            shaken[loose], movable[loose] = np.roll(best[loose], 1), False
            if (best == shaken[loose[0]]).sum() > 1:
                shaken[loose[0]] = self.dice.below(count, 1)[0]
            self.reset(shaken)
        self.reset(best)
