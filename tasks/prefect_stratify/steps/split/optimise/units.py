"""Groups, labels and several columns as one problem: units that each add to some counts."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ....core.arrays import (
    Hashes,
    Ints,
    Mask,
    gather,
    ranges,
    run_heads,
    scatter,
    sort_hashes,
    starts_of,
    tally,
)
from ....core.hashing import Dice
from ...bin import Strata
from ..allocate.counts import best_counts
from ..allocate.picking import lots_of
from ..allocate.shares import Shares
from .bands import Bands

_MOST_COMBINATIONS = 20_000
_FEW_STRATA = 64


@dataclass
class Units:
    """A sparse table of units by counts. A count is a stratum's rows, or a sum that matters."""

    sizes: Ints  # rows in each unit
    starts: Ints  # where each unit's entries begin
    counts: Ints  # each entry's count
    amounts: Ints  # the rows that each entry adds to it
    totals: Ints  # each count over all units
    scales: Ints  # what one row of error in each count weighs
    required: Mask  # strata and part sizes, rather than combinations
    scored: Mask  # strata alone
    lots: Hashes
    partitions: list[Ints]  # sets of counts that hold each row once: a column, or the combinations
    covered: bool  # whether strata hold every row, so that balancing them balances sizes too

    def entries(self, units: Ints) -> tuple[Ints, Ints]:
        """Give some units' entries, and how many each has."""
        lengths = self.starts[units + 1] - self.starts[units]
        return ranges(self.starts[units], lengths), lengths

    def steps(self) -> Ints:
        """Find, for each count, the greatest common divisor of what the units add to it."""
        steps = np.zeros(len(self.totals), np.int32)
        steps[self.counts[self.amounts == 1]] = 1
        rest = steps[self.counts] == 0
        np.gcd.at(steps, self.counts[rest], self.amounts[rest])
        return np.maximum(steps, 1)

    def rounded(self, shares: Shares, dice: Dice) -> Iterator[tuple[Ints, Ints]]:
        """Give each partition's counts, and what the parts would get of them if it were alone."""
        for counts in sorted(filter(len, self.partitions), key=lambda counts: counts[0]):
            yield counts, best_counts(self.totals[counts], shares, self.lots[counts], dice)

    def likeness(self) -> tuple[Ints, Hashes]:
        """Give each unit's most telling stratum, and a hash of all its strata."""
        rarity = np.where(self.scored, self.totals.max() * 1024 // self.totals, 0)
        scores = (gather(rarity, self.counts) * self.amounts).clip(max=1 << 35) << 27 | self.counts
        telling = np.maximum.reduceat(scores, self.starts[:-1]) & ((1 << 27) - 1)
        hashes = gather(self.lots * self.scored, self.counts)
        return telling, np.add.reduceat(hashes, self.starts[:-1])


class _Family(NamedTuple):
    """Counts of one kind, and the rows that add to them."""

    role: str
    width: int  # how many counts
    codes: Ints
    rows: Ints | None = None  # None if there is a code for every row

    def of_rows(self, values: Ints) -> Ints:
        return values if self.rows is None else values[self.rows]


def build(
    strata: Strata | None,
    combinations: Ints | None,
    owner: Ints,
    sizes: Ints,
    counted: Mask | None,
    draws: Hashes,
    shares: Shares,
    copies: Ints | None = None,
) -> Units:
    """Build the units. `owner` is each row's unit. Rows that are not `counted` add to nothing.

    With `copies`, each unit stands for so many like it.
    """
    families = _families(strata, combinations, len(owner), len(shares))
    lots = np.concatenate([lots_of(f.codes, f.width, f.of_rows(draws)) for f in families])
    roles = np.repeat([f.role for f in families], [f.width for f in families])
    # Counts are numbered by lot, so that neither names nor the order of columns matter.
    order = np.lexsort((lots, roles != "size"))
    numbers = np.split(order.argsort().astype(np.int32), np.cumsum([f.width for f in families]))
    families = [
        f._replace(codes=gather(own, f.codes)) for f, own in zip(families, numbers, strict=False)
    ]
    starts, counts, amounts = _entries(families, owner, len(sizes), counted)
    if copies is not None:
        amounts *= np.repeat(copies, np.diff(starts))

    roles = roles[order]
    sums = np.bincount(counts, amounts, len(order)).astype(np.int64)
    totals = np.maximum(sums, 1)
    partitions = [
        np.sort(own[sums[own] > 0])
        for f, own in zip(families, numbers, strict=False)
        if f.rows is None and f.role != "size"
    ]
    covered = any(f.role == "stratum" and f.rows is None for f in families)
    required, scored = roles != "combination", roles == "stratum"
    units = Units(
        sizes,
        starts,
        counts,
        amounts,
        totals,
        _scales(totals, roles),
        required,
        scored,
        lots[order],
        partitions,
        covered,
    )
    if sizes.max() > 1 and not shares.even:
        _pool_thin_strata(units, shares)
    return units


def _families(
    strata: Strata | None, combinations: Ints | None, rows: int, parts: int
) -> list[_Family]:
    families = [_Family("size", 1, np.zeros(rows, np.uint8))]
    if strata is None:
        return families
    for margin in strata.margins:
        families.append(_Family("stratum", len(margin.sizes), margin.codes, margin.rows))
        if margin.rows is not None:
            # Where most rows have a label, it is the rows without it that are scarce.
            for label in np.flatnonzero(margin.sizes > rows // 2):
                without = np.delete(np.arange(rows), margin.rows[margin.codes == label])
                families.append(_Family("absence", 1, np.zeros(len(without), np.uint8), without))
    if combinations is not None:
        count = int(combinations.max()) + 1
        if count <= min(_MOST_COMBINATIONS, rows // parts):
            families.append(_Family("combination", count, combinations))
    return families


def _entries(
    families: list[_Family], owner: Ints, units: int, counted: Mask | None
) -> tuple[Ints, Ints, Ints]:
    """Find where each unit's entries start, their counts, and their amounts.

    The size comes first.
    """
    if units == len(owner) and counted is None and all(f.rows is None for f in families):
        counts = np.stack([scatter(f.codes, owner) for f in families], axis=1).ravel()
        return np.arange(0, len(counts) + 1, len(families)), counts, np.ones(len(counts), np.int32)
    keys = []
    for family in families:
        key = family.of_rows(owner).astype(np.int64) << 32 | family.codes
        keys.append(
            key if counted is None or family.role == "size" else key[family.of_rows(counted)]
        )
    merged = np.concatenate(keys)
    del keys
    merged.sort()
    heads = np.flatnonzero(run_heads(merged))
    amounts, merged = np.diff(heads, append=len(merged)).astype(np.int32), merged[heads]
    starts = starts_of(tally(merged >> 32, units))
    if counted is not None:
        amounts[starts[:-1]] = tally(owner[counted], units)
    return starts, merged.astype(np.int32), amounts


def _scales(totals: Ints, roles: Ints) -> Ints:
    """Weigh the counts.

    Errors count in proportion to a stratum's size, so a rare one weighs as much as a common one.
    Scales are whole numbers, and small enough for sums of products to be exact in floating point.
    The search then takes the same steps whatever the processor or linear algebra library.
    """
    unit = max(1 << 14, (1 << 25) // math.isqrt(len(roles)))
    scales: Ints = np.maximum(unit // totals, 8)
    combinations = roles == "combination"
    scales[combinations] = max(1, scales[~combinations].min() // 2)
    return scales


def _pool_thin_strata(units: Units, shares: Shares) -> None:
    """Add the sum of the strata that have too few groups to reach the smallest part.

    Taken alone, each is nearest to its shares in the largest part, and a long tail of them would
    never be tested.
    """
    squares = np.bincount(units.counts, units.amounts.astype(float) ** 2, len(units.totals))
    groups = units.totals.astype(float) ** 2 / np.maximum(squares, 1)
    thin = units.scored & (squares > 0) & (groups * shares.weights.min() < shares.total)
    if (many := int(thin.sum())) < 3:
        return
    amounts = np.add.reduceat(units.amounts * thin[units.counts], units.starts[:-1])
    holders = np.flatnonzero(amounts)
    units.counts = np.insert(units.counts, units.starts[holders + 1], len(units.totals))
    units.amounts = np.insert(units.amounts, units.starts[holders + 1], amounts[holders])
    units.starts = units.starts + starts_of(amounts > 0)
    total = int(amounts.sum())
    typical = int((units.scales * units.totals)[thin].min())
    scale = max(8, typical * math.isqrt(many * min(many, 100)) // total)
    units.totals, units.scales = np.append(units.totals, total), np.append(units.scales, scale)
    units.required, units.scored = np.append(units.required, True), np.append(units.scored, False)
    units.lots = np.append(units.lots, np.uint64(0))


def start_order(units: Units, bands: Bands | None, within: Hashes) -> Ints:
    """Put like units side by side, so that spreading the parts along them is a good start."""
    telling, hashes = units.likeness()
    bits = len(units.totals).bit_length()
    kinds = units.sizes.clip(max=(1 << 16) - 1) if units.sizes.max() > 1 else hashes >> 48
    keys: Hashes = telling.astype(np.uint64)
    keys <<= 16
    keys |= kinds.astype(np.uint64)
    keys <<= 48 - bits
    keys |= within >> (16 + bits)
    order = sort_hashes(keys)[0]
    # The search mends strata and only guards bands, so bands lead, unless strata are too many.
    if bands and units.scored.sum() <= _FEW_STRATA:
        return order[sort_hashes(bands.of_units[order].astype(np.uint64))[0]]
    return order
