"""The one optimizer: which descents to try, and when to give up.

It is bounded by steps, never by time, so that it repeats.
"""

import math
from functools import cached_property

import numpy as np

from ...core.arrays import Ints
from .descent import ROUND, Descent

_BUDGET = 100_000_000
_RESTART_BUDGET = 80_000_000


class Search(Descent):
    @cached_property
    def budget(self) -> int:
        entries = len(self.units.counts)
        return _BUDGET + min(200 * entries, _BUDGET + 40 * entries)

    def run(self) -> Ints:
        units, start = self.units, self.parts.copy()
        if not units.required.all():
            self.descend(self.free, self.budget // 3)
            self.active, start = units.required, self.parts.copy()
        # Small groups get the first chance to mend the counts. If they can, the large ones stay
        # where chance put them.
        ranked = np.sort(units.sizes[self.free])
        caps = {int(ranked[len(ranked) * tenths // 10]) for tenths in (5, 8)} - {int(ranked[-1])}
        for cap in sorted(caps):
            before = self.error()
            if self.descend(self.free & (units.sizes <= cap), self.budget // 8):
                return self.parts
            if self.error() < before // 20:  # nearly: a few trades of large groups will do
                break
            self.reset(start)
        if not self.grouped:
            self._insist()
        elif not self.descend(self.free, self.budget) and self._worth_restarting():
            self._restart()
        return self.parts

    def _insist(self) -> None:
        """Whenever the search stalls, the counts that are still off weigh more."""
        best, least, left = self.parts, math.inf, self.budget
        most = 4 * self.units.scales.max() // self.units.scales
        while not self.descend(self.free, left):
            if (error := self.error()) <= least:
                best, least = self.parts.copy(), error
            if (left := left - self.spent - ROUND) <= 0:
                self.reset(best)
                return
            self.urgency = np.minimum(self.urgency + self.missed() * (1 + self.urgency // 4), most)
            self.restarting = True

    def _worth_restarting(self) -> bool:
        beyond = np.maximum(self.low - self.held, self.held - self.high)
        off = (beyond / self.units.totals)[:, self.active].max()
        # Folds differ from seed to seed anyway. A lone test part, pressed for the last fraction
        # of a percent, would get the same few groups from every seed.
        if not self.shares.even:
            return bool(off > 0.02 * self.shares.weights.min() / self.shares.total)
        return bool(off > 1e-7 * len(self.parts))

    def _restart(self) -> None:
        """A local best can be poor where some units are large. Move a few, let the others settle
        around them, and keep the result if it is better.
        """
        self.restarting = True
        free, count = np.flatnonzero(self.free), len(self.shares)
        heft = np.add.reduceat(
            self.units.amounts * self.units.scales[self.units.counts], self.units.starts[:-1]
        )
        free = free[np.argsort(-heft[free], kind="stable")]
        left = min(
            _RESTART_BUDGET // (1 if self.shares.even else 8), ROUND * len(free) ** 2 * count
        )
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
            if self.grouped and (best == shaken[loose[0]]).sum() > 1:
                shaken[loose[0]] = self.dice.below(count, 1)[0]
            self.reset(shaken)
        self.reset(best)
