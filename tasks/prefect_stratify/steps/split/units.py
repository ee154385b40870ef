"""Groups, labels and several columns as one problem: units that each add to some counts."""

import math
from dataclasses import dataclass

import numpy as np

from ...arrays import (
    Ints,
    Mask,
    Words,
    gather,
    ranges,
    run_heads,
    sort_words,
    starts_of,
    tally,
)
from ..bin import Strata
from .picking import lots_of
from .shares import Shares

_MOST_COMBINATIONS = 20_000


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
    lots: Words

    def entries(self, units: Ints) -> tuple[Ints, Ints]:
        """Some units' entries, and how many each has."""
        lengths = self.starts[units + 1] - self.starts[units]
        return ranges(self.starts[units], lengths), lengths

    def owners(self) -> Ints:
        return np.repeat(np.arange(len(self.sizes), dtype=np.int32), np.diff(self.starts))

    def likeness(self) -> tuple[Ints, Words]:
        """Each unit's most telling stratum, and a word that units with the same strata share."""
        rarity = np.where(self.scored, self.totals.max() * 1024 // self.totals, 0)
        scores = (gather(rarity, self.counts) * self.amounts).clip(max=1 << 35) << 27 | self.counts
        telling = np.maximum.reduceat(scores, self.starts[:-1]) & ((1 << 27) - 1)
        words = gather(self.lots * self.scored, self.counts)
        return telling, np.add.reduceat(words, self.starts[:-1])


def build(
    strata: Strata | None,
    owner: Ints,
    sizes: Ints,
    counted: Mask | None,
    draws: Words,
    shares: Shares,
) -> Units:
    """`owner` is each row's unit. Rows that are not `counted` add to nothing."""
    # Each family is (rows or None for all, their codes, how many codes, role).
    families = [(None, np.zeros(len(owner), np.uint8), 1, "size")]
    for margin in strata.margins if strata else ():
        families.append((margin.rows, margin.codes, len(margin.sizes), "stratum"))
        # Where nearly every row has a label, it is the rows without it that are scarce.
        for label in (
            np.flatnonzero(margin.sizes > len(owner) // 2) if margin.rows is not None else ()
        ):
            without = np.ones(len(owner), bool)
            without[margin.rows[margin.codes == label]] = False  # type: ignore[index]
            families.append(
                (np.flatnonzero(without), np.zeros(without.sum(), np.uint8), 1, "absence")
            )
    if strata and not strata.only:
        combinations = strata.codes()
        if (count := int(combinations.max()) + 1) <= min(
            _MOST_COMBINATIONS, len(owner) // len(shares)
        ):
            families.append((None, combinations, count, "combination"))

    # Counts are numbered by lot, so that neither names nor the order of columns matter.
    lots = np.concatenate(
        [lots_of(c, n, draws if r is None else draws[r]) for r, c, n, _ in families]
    )
    roles = np.repeat([role for *_, role in families], [count for _, _, count, _ in families])
    order = np.lexsort((lots, roles != "size"))
    numbers, bits = order.argsort(), len(order).bit_length()
    keys, first = [], 0
    for rows, codes, count, role in families:
        key = (owner if rows is None else owner[rows]).astype(np.int64) << bits
        key |= gather(numbers[first : first + count], codes)
        stays = counted if rows is None or counted is None else counted[rows]
        keys.append(key if stays is None or role == "size" else key[stays])
        first += count
    merged = np.concatenate(keys)
    del keys
    merged.sort()
    heads = np.flatnonzero(run_heads(merged))
    amounts, merged = np.diff(heads, append=len(merged)).astype(np.int32), merged[heads]
    starts = starts_of(tally(merged >> bits, len(sizes)))
    counts = (merged & ((1 << bits) - 1)).astype(np.int32)
    if counted is not None:
        amounts[starts[:-1]] = tally(owner[counted], len(sizes))

    roles, lots = roles[order], lots[order]
    totals = np.maximum(np.bincount(counts, amounts, len(order)).astype(np.int64), 1)
    units = Units(
        sizes,
        starts,
        counts,
        amounts,
        totals,
        totals,
        roles != "combination",
        roles == "stratum",
        lots,
    )
    units.scales = _scales(units, roles)
    if sizes.max() > 1 and len(set(shares.weights.tolist())) > 1:
        _pool_thin_strata(units, shares)
    return units


def _scales(units: Units, roles: Ints) -> Ints:
    """Errors count in proportion to a stratum's size, so a rare one weighs as much as a common one.

    Scales are whole numbers, and small enough for sums of products to be exact in floating point.
    The search then takes the same steps whatever the processor or linear algebra library.
    """
    unit = max(1 << 14, (1 << 25) // math.isqrt(len(roles)))
    scales: Ints = np.maximum(unit // units.totals, 8)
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
    thin = units.scored & (groups * shares.weights.min() < shares.total)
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


def start_order(units: Units, within: Words) -> Ints:
    """Units side by side with their like, so that spreading the parts along them is a good start."""
    telling, words = units.likeness()
    bits = len(units.totals).bit_length()
    if units.sizes.max() > 1:
        words = units.sizes.clip(max=(1 << 16) - 1).astype(np.uint64) << 48
    keys = (
        telling.astype(np.uint64) << (64 - bits)
        | words >> 48 << (48 - bits)
        | within >> (16 + bits)
    )
    return sort_words(keys)[0]
