"""Moves and swaps between two parts at a time, that lower the errors of the counts."""

import math
from functools import cached_property
from itertools import combinations

import numpy as np

from ....core.arrays import Floats, Ints, Mask, ranges, run_heads, sort_hashes, starts_of, tally
from ....core.hashing import Dice
from ..allocate.shares import Shares
from .bands import Bands
from .trades import absolute_costs, best_trades, squared_costs, within_bands
from .units import Units

ROUND = 20_000  # what any round costs, in the budget's unit: about one entry read
_POOL = 2048  # units of a part that a round looks at
_WIDTH = 96  # of those, the units whose swaps it weighs


class Descent:
    """Each unit's part and the counts that follow, and the way downhill from there."""

    def __init__(
        self, units: Units, parts: Ints, free: Mask, shares: Shares, dice: Dice, bands: Bands | None
    ) -> None:
        self.units, self.free, self.shares, self.dice = units, free, shares, dice
        self.bands = bands
        self.grouped = bool(units.sizes.max() > 1)  # single rows only swap, and part sizes hold
        self.low, remainder = (expected.T for expected in shares.expected(units.totals))
        self.expected = self.low * units.scales + remainder * units.scales // shares.total
        if not self.grouped and not shares.even:
            # A class of one row is nearest to its shares in train. If each aimed there, none of
            # them would ever be tested.
            for counts, aims in units.rounded(shares, dice):
                self.expected[:, counts] = aims.T * units.scales[counts]
        # With groups of 24 rows each, a count can come no nearer than a multiple of 24.
        steps = units.steps() if self.grouped else 1
        self.high = -(-(self.low + (remainder > 0)) // steps) * steps
        self.low = self.low // steps * steps
        self.active = np.ones(len(units.totals), bool)
        self.restarting, self.urgency = False, np.ones(len(units.totals), np.int64)
        # In absolute errors, the parts' sizes only break ties, unless no stratum does their job.
        self._weights = np.full(len(units.totals), 64)
        self._weights[0] = 1 if units.covered else 64
        self.reset(parts)

    def reset(self, parts: Ints) -> None:
        units, count = self.units, len(self.shares)
        self.parts, self.members = parts.copy(), tally(parts, count)
        cells = np.repeat(parts.astype(np.int64) * len(units.totals), np.diff(units.starts))
        sums = np.bincount(cells + units.counts, units.amounts, count * len(units.totals))
        self.held = sums.astype(np.int64).reshape(count, -1)
        if self.bands:
            self.banded = self.bands.held(parts)

    def missed(self, parts: list[int] | slice = slice(None)) -> Mask:
        held = self.held[parts]
        missed: Mask = ((held < self.low[parts]) | (held > self.high[parts])).any(axis=0)
        return missed & self.active

    def error(self) -> int:
        distance = np.abs(self.held * self.units.scales - self.expected).sum(axis=0)
        return int((distance * self._weights)[self.active].sum())

    def descend(
        self, movable: Mask, budget: int, *, squared: bool = True, hasty: bool = False
    ) -> bool:
        """Improve until every count is within a row, which is returned, or nothing helps."""
        pairs = list(combinations(range(len(self.shares)), 2))
        exhaustive = movable.sum() <= _WIDTH
        patience = 1 if exhaustive or self.restarting else 2 + (2 if hasty else 12) // len(pairs)
        changed, seen = [0] * len(self.shares), dict.fromkeys(pairs, -1)
        clock = idle = 0
        self.spent = 0
        while self.missed().any():
            idle += 1
            if idle > patience:
                return False
            for at in np.argsort(self.dice.roll(len(pairs)), kind="stable").tolist():
                a, b = pair = pairs[at]
                if self.spent > budget:
                    return False
                if exhaustive and seen[pair] > max(changed[a], changed[b]):
                    continue
                clock += 1
                seen[pair] = clock
                if self._round(a, b, movable, squared):
                    changed[a] = changed[b] = clock
                    idle = 0 if self.grouped or not self.restarting else idle
        return True

    def _round(self, a: int, b: int, movable: Mask, squared: bool) -> bool:
        """Trade units between two parts. Returns whether the error fell."""
        units = self.units
        self.spent += len(units.totals)
        if not (missed := self.missed([a, b])).any():
            return False
        factors = self.active * self.urgency
        scales = units.scales * factors
        errors = (self.held[[a, b]] * scales - self.expected[[a, b]] * factors).astype(np.float64)
        gap, slack = errors[0] - errors[1], np.abs(errors[0] + errors[1])
        pull = gap if squared else gap * (np.abs(gap) > slack)
        width = self._width if squared else max(4, min(_WIDTH // 3, 256 // math.isqrt(len(gap))))
        pool = self._pool(a, b, movable, (np.abs(pull) + 1) * missed)
        room = self.bands.room(self.banded, a, b) if self.bands else None
        sides = [
            self._shortlist(pool[self.parts[pool] == part], sign * pull, scales, width, own)
            for part, sign, own in zip((a, b), (1, -1), room or (None, None), strict=True)
        ]
        chosen, split = np.concatenate(sides), len(sides[0])
        if not len(chosen):
            return False

        entries, lengths = units.entries(chosen)
        counts = units.counts[entries]
        touched = np.zeros(len(scales), bool)
        touched[counts] = True
        rows = np.repeat(np.arange(len(chosen)), lengths)
        table = np.zeros((len(chosen), touched.sum()))
        table[rows, starts_of(touched)[counts]] = units.amounts[entries]
        table[split:] *= -1
        vectors = table * scales[touched].astype(np.float64)
        spare = (self.members[a] - 1, self.members[b] - 1) if self.grouped else None
        if squared:
            costs = squared_costs(vectors, gap[touched], split)
            self.spent += table.size * (16 + len(chosen)) // 256
        else:
            costs = absolute_costs(
                vectors, gap[touched], slack[touched], self._weights[touched], split
            )
        if self.bands and room:
            costs = within_bands(costs, self.bands.of_units[chosen], room, split)
        moved, gain, steps = best_trades(costs, split, len(chosen), spare, level=squared)
        self.spent += ROUND + steps * (
            1000 + len(chosen) ** 2 * (1 if squared else 2 * touched.sum()) // 64
        )

        flow = table[moved].sum(axis=0).astype(np.int64)
        self.held[a, touched] -= flow
        self.held[b, touched] += flow
        self.parts[chosen[moved]] = np.where(moved < split, b, a)
        if self.bands:
            ways = np.where(moved < split, 1, -1)
            bands = self.bands.of_units[chosen[moved]]
            shifted = np.bincount(bands, ways, self.bands.count).astype(np.int64)
            self.banded[a] -= shifted
            self.banded[b] += shifted
        net = 2 * int((moved < split).sum()) - len(moved)
        self.members[[a, b]] += [-net, net]
        return gain > 0

    def _pool(self, a: int, b: int, movable: Mask, urgency: Floats) -> Ints:
        """Pick all units, or else some at random and some that bear on the worst counts."""
        many, count = len(self.parts), len(self.shares)
        if many <= _POOL * count:
            return np.flatnonzero(movable & ((self.parts == a) | (self.parts == b)))
        starts, holders = self._holders
        worst = np.flatnonzero(urgency)
        jitter = self.dice.below(1024, len(worst)) + 256
        worst = worst[np.argsort(-urgency[worst] * jitter, kind="stable")[:128]]
        sizes = starts[worst + 1] - starts[worst]
        taken = np.minimum(sizes, _POOL * min(count, 16) // (2 * len(worst)))
        first = starts[worst] + self.dice.below(sizes - taken + 1, len(worst))
        free = self._free_units
        anywhere = free[self.dice.below(len(free), _POOL * min(count, 16) // 2)]
        pool = np.concatenate([holders[ranges(first, taken)], anywhere])
        sides = self.parts[pool]
        pool = np.sort(pool[((sides == a) | (sides == b)) & movable[pool]])
        self.spent += 2 * len(sides)
        distinct: Ints = pool[run_heads(pool)]
        return distinct

    @cached_property
    def _free_units(self) -> Ints:
        return np.flatnonzero(self.free)

    @cached_property
    def _holders(self) -> tuple[Ints, Ints]:
        """The free units that hold each count, in a random order."""
        units = self.units
        shuffled = self._free_units[sort_hashes(self.dice.roll(len(self._free_units)))[0]]
        entries, lengths = units.entries(shuffled[: 1 << 21])
        counts = units.counts[entries]
        owners = np.repeat(shuffled[: 1 << 21], lengths)[sort_hashes(counts.astype(np.uint64))[0]]
        return starts_of(tally(counts, len(units.totals))), owners

    def _shortlist(
        self, pool: Ints, gap: Floats, scales: Ints, width: int, room: Ints | None
    ) -> Ints:
        """Pick the units whose leaving would help most, and some at random."""
        units = self.units
        if len(pool) <= width:
            return pool
        entries, lengths = units.entries(pool)
        counts = units.counts[entries]
        amounts = units.amounts[entries] * scales[counts]
        change = np.add.reduceat(amounts * (amounts - gap[counts]), starts_of(lengths)[:-1])
        self.spent += len(entries)
        if self.bands and room is not None:
            change[room[self.bands.of_units[pool]] == 0] = np.inf
        rolls = self.dice.roll(len(pool))
        change[rolls < np.uint64(2**64 // 3 * width // len(pool))] = -np.inf
        cutoff = np.partition(change, width)[width]
        close = np.flatnonzero(change <= cutoff)
        best: Ints = pool[close[np.lexsort((rolls[close], change[close]))[:width]]]
        return best

    @cached_property
    def _width(self) -> int:
        """Fewer where each unit adds to very many counts."""
        touched = min(
            len(self.units.totals), _WIDTH * math.ceil(len(self.units.counts) / len(self.parts))
        )
        return min(_WIDTH, max(16, (1 << 22) // touched))
