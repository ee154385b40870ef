"""The one optimizer: moves and swaps between two parts at a time, that lower the squared errors.

It is bounded by steps, never by time, so that it repeats.
"""

import math
from functools import cached_property
from itertools import combinations

import numpy as np

from ...arrays import Floats, Ints, Mask, ranges, run_heads, sort_words, starts_of, tally
from ...hashing import Dice
from .shares import Shares
from .units import Units

_POOL = 2048  # units of a part that a round looks at
_WIDTH = 96  # of those, the units whose swaps it weighs
_PATIENCE = 3  # uphill swaps in a row, before a round goes back to its best
_FEW_UNITS = 400
_ROUND = 20_000  # what any round costs, in the budget's unit: about one entry read
_BUDGET = 120_000_000
_RESTART_BUDGET = 30_000_000


class Search:
    def __init__(self, units: Units, parts: Ints, free: Mask, shares: Shares, dice: Dice) -> None:
        self.units, self.free, self.shares, self.dice = units, free, shares, dice
        self.grouped = bool(units.sizes.max() > 1)  # single rows only swap, and part sizes hold
        self.low, remainder = (due.T for due in shares.due(units.totals))
        self.high = self.low + (remainder > 0)
        self.due = self.low * units.scales + remainder * units.scales // shares.total
        self.active = np.ones(len(units.totals), bool)
        self.budget = _BUDGET + 40 * len(units.counts)
        self._reset(parts)

    def run(self) -> Ints:
        units, start = self.units, self.parts.copy()
        if not units.required.all():
            self._descend(self.free, self.budget // 3)
            self.active, start = units.required, self.parts.copy()
        # Small groups get the first chance to mend the counts. If they can, the large ones stay
        # where chance put them.
        ranked = np.sort(units.sizes[self.free])
        caps = {int(ranked[len(ranked) * tenths // 10]) for tenths in (5, 8)} - {int(ranked[-1])}
        for cap in sorted(caps):
            if self._descend(self.free & (units.sizes <= cap), self.budget // 8):
                return self.parts
            self._reset(start)
        if not self._descend(self.free, self.budget) and len(ranked) <= _FEW_UNITS:
            self._restart()
        return self.parts

    def _reset(self, parts: Ints) -> None:
        units, count = self.units, len(self.shares)
        self.parts, self.members = parts.copy(), tally(parts, count)
        cells = np.repeat(parts.astype(np.int64) * len(units.totals), np.diff(units.starts))
        sums = np.bincount(cells + units.counts, units.amounts, count * len(units.totals))
        self.held = sums.astype(np.int64).reshape(count, -1)

    def _missed(self, parts: list[int] | slice = slice(None)) -> Mask:
        held = self.held[parts]
        missed: Mask = ((held < self.low[parts]) | (held > self.high[parts])).any(axis=0)
        return missed & self.active

    def _error(self) -> int:
        """The strata's summed distance from their shares, with the other counts as tie-breakers."""
        distance = np.abs(self.held * self.units.scales - self.due).sum(axis=0) * self.active
        return int(np.where(self.units.scored, 16 * distance, distance).sum())

    def _descend(self, movable: Mask, budget: int) -> bool:
        """Improve until every count is within a row, which is returned, or nothing helps."""
        pairs = list(combinations(range(len(self.shares)), 2))
        exhaustive = movable.sum() <= _WIDTH
        changed, seen = [0] * len(self.shares), dict.fromkeys(pairs, -1)
        clock = idle = 0
        self.spent = 0
        while self._missed().any():
            idle += 1
            if idle > (1 if exhaustive else 2 + 12 // len(pairs)):
                return False
            for at in np.argsort(self.dice.roll(len(pairs)), kind="stable").tolist():
                a, b = pair = pairs[at]
                if self.spent > budget:
                    return False
                if exhaustive and seen[pair] > max(changed[a], changed[b]):
                    continue
                clock += 1
                seen[pair] = clock
                if self._round(a, b, movable):
                    changed[a] = changed[b] = clock
                    idle = 0
        return True

    def _restart(self) -> None:
        """With few units a local best can be poor: shake some loose, descend, and keep the best."""
        best, least = self.parts.copy(), self._error()
        free, spent = np.flatnonzero(self.free), 0
        while spent < min(_RESTART_BUDGET, _ROUND * len(free) ** 2 * len(self.shares)):
            loose = free[np.argsort(self.dice.roll(len(free)), kind="stable")]
            loose = loose[: 2 + self.dice.below(min(len(free), 12), 1)[0]]
            shaken = best.copy()
            shaken[loose] = np.roll(best[loose], 1)
            self._reset(shaken)
            if self._descend(self.free, _RESTART_BUDGET):
                return
            spent += self.spent + _ROUND
            if (error := self._error()) <= least:
                best, least = self.parts.copy(), error
        self._reset(best)

    def _round(self, a: int, b: int, movable: Mask) -> bool:
        """Trade units between two parts. Returns whether the error fell."""
        units = self.units
        self.spent += len(units.totals)
        if not (missed := self._missed([a, b])).any():
            return False
        scales = units.scales * self.active
        gap = (self.held[a] - self.held[b]) * scales - (self.due[a] - self.due[b]) * self.active
        gap = gap.astype(np.float64)
        pool = self._pool(a, b, movable, np.abs(gap) * missed)
        sides = [
            self._shortlist(pool[self.parts[pool] == p], s * gap, scales)
            for p, s in ((a, 1), (b, -1))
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
        vectors = table * scales[touched]
        spare = (self.members[a] - 1, self.members[b] - 1) if self.grouped else None
        moved, gain = _trades(vectors, gap[touched], split, spare)
        self.spent += (
            _ROUND + table.size * (16 + len(chosen)) // 256 + len(moved) * len(chosen) ** 2 // 128
        )

        flow = table[moved].sum(axis=0).astype(np.int64)
        self.held[a, touched] -= flow
        self.held[b, touched] += flow
        self.parts[chosen[moved]] = np.where(moved < split, b, a)
        net = 2 * int((moved < split).sum()) - len(moved)
        self.members[[a, b]] += [-net, net]
        return gain > 0

    def _pool(self, a: int, b: int, movable: Mask, urgency: Floats) -> Ints:
        """All units, or else some at random and some that hold the counts that are most off."""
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
        shuffled = self._free_units[sort_words(self.dice.roll(len(self._free_units)))[0]]
        entries, lengths = units.entries(shuffled[: 1 << 21])
        counts = units.counts[entries]
        owners = np.repeat(shuffled[: 1 << 21], lengths)[sort_words(counts.astype(np.uint64))[0]]
        return starts_of(tally(counts, len(units.totals))), owners

    def _shortlist(self, pool: Ints, gap: Floats, scales: Ints) -> Ints:
        """The units whose leaving would help most, and some at random."""
        units = self.units
        width = min(_WIDTH, max(16, (1 << 22) // min(len(scales), _WIDTH * self._breadth)))
        if len(pool) <= width:
            return pool
        entries, lengths = units.entries(pool)
        counts = units.counts[entries]
        amounts = units.amounts[entries] * scales[counts]
        change = np.add.reduceat(amounts * (amounts - gap[counts]), starts_of(lengths)[:-1])
        self.spent += len(entries)
        rolls = self.dice.roll(len(pool))
        change[rolls < np.uint64(2**64 // 3 * width // len(pool))] = -np.inf
        cutoff = np.partition(change, width)[width]
        close = np.flatnonzero(change <= cutoff)
        best: Ints = pool[close[np.lexsort((rolls[close], change[close]))[:width]]]
        return best

    @cached_property
    def _breadth(self) -> int:
        return math.ceil(len(self.units.counts) / len(self.parts))


def _trades(
    vectors: Floats, gap: Floats, split: int, spare: tuple[int, int] | None
) -> tuple[Ints, float]:
    """The units to trade, and the gain: the best run of greedy swaps (Kernighan and Lin).

    Units before `split` leave one part, and the others leave the other. With `spare`, a unit may
    also move alone, and so many may leave each part without emptying it.
    """
    products = vectors @ vectors.T
    change = products.diagonal() - vectors @ gap
    products *= 2
    # The last row and column stand for no unit.
    crossed = np.zeros((split + 1, len(change) - split + 1))
    crossed[:-1, :-1], crossed[-1, -1] = products[:split, split:], np.inf
    leaving, coming, both = np.zeros(split + 1), np.zeros(crossed.shape[1]), np.empty_like(crossed)
    moved: list[int] = []
    total = best = 0.0
    kept = uphill = net = 0
    while uphill < _PATIENCE:
        leaving[:-1], coming[:-1] = change[:split], change[split:]
        leaving[-1] = 0 if spare and -net < spare[1] else np.inf
        coming[-1] = 0 if spare and net < spare[0] else np.inf
        np.add(crossed, leaving[:, None], out=both)
        both += coming
        out, back = divmod(int(both.argmin()), len(coming))
        if (step := both[out, back]) == np.inf:
            break
        for unit in [out] * (out < split) + [split + back] * (back < len(coming) - 1):
            change += products[unit]
            change[unit] = np.inf
            moved.append(unit)
            net += 1 if unit < split else -1
        total += step
        uphill = 0 if total < best else uphill + 1
        if total <= best:  # level moves are kept too: they lead off plateaus
            best, kept = total, len(moved)
    return np.array(moved[:kept], np.intp), -best
