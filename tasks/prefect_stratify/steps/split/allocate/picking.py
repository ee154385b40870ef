"""Which rows make up each count."""

import numpy as np

from ....core.arrays import (
    Hashes,
    Ints,
    Mask,
    code_type,
    gather,
    ranges,
    scatter,
    sort_hashes,
    starts_of,
    tally,
)
from ....core.hashing import Dice, mix
from ....core.parallel import BLOCK, over_blocks
from ....core.parts import UNSET
from ....dataset import Column


def lots_of(codes: Ints, count: int, draws: Hashes) -> Hashes:
    """Make a random hash for each stratum, that depends on its rows and not on its name."""

    def summed(rows: slice) -> Hashes:
        sums = np.zeros(count, np.uint64)
        np.add.at(sums, codes[rows].astype(np.intp), draws[rows])
        return sums

    sums = over_blocks(summed, len(codes), max(BLOCK, 16 * count))
    return mix(np.add.reduce(sums) if len(sums) > 1 else sums[0])


def as_draws(ranks: Ints, count: int) -> Hashes:
    """Turn ranks below `count` into hashes that sort like them by their first bits."""
    draws: Hashes = ranks.astype(np.uint64)
    draws <<= 64 - count.bit_length()
    return draws


def by_draw(codes: Ints, counts: Ints, draws: Hashes) -> Ints:
    """Give each stratum's lowest draws to the first part, the next to the second, and so on."""
    strata, parts = counts.shape
    labels, ends = np.tile(np.arange(parts, dtype=np.uint8), strata), np.cumsum(counts)
    bits = max(16, (counts.size * 32).bit_length())
    if len(codes) < 4 << bits:
        return scatter(
            np.repeat(labels, counts.ravel()), sort_hashes(_keys(codes, strata, draws))[0]
        )

    # Count rows by their key's first bits. Only the few cells that a boundary cuts need sorting.
    cells = np.empty(len(codes), code_type(1 << bits))

    def place(rows: slice) -> None:
        cells[rows] = _keys(codes[rows], strata, draws[rows]) >> (64 - bits)

    over_blocks(place, len(codes))
    sizes = tally(cells, 1 << bits)
    starts = starts_of(sizes)
    first, last = (np.searchsorted(ends, rank, "right") for rank in (starts[:-1], starts[1:] - 1))
    cut = first < last
    chosen = gather(np.where(cut, np.uint8(UNSET), labels.take(first, mode="clip")), cells)
    rows = np.flatnonzero(chosen == UNSET)
    rows = rows[sort_hashes(_keys(codes[rows], strata, draws[rows]))[0]]
    chosen[rows] = labels[np.searchsorted(ends, ranges(starts[:-1][cut], sizes[cut]), "right")]
    return chosen


def _keys(codes: Ints, count: int, draws: Hashes) -> Hashes:
    """Make hashes that sort by code and then by draw."""
    if not (bits := (count - 1).bit_length()):
        return draws
    keys: Hashes = codes.astype(np.uint64)
    keys <<= 64 - bits
    keys |= draws >> bits
    return keys


def by_value(column: Column, draws: Hashes) -> Ints:
    """Put the rows in the order of their values, with ties in the order of their draws."""
    tied = column.counts > 1
    order = column.order
    if order is None:
        order = sort_hashes(column.codes.astype(np.uint64))[0]
    if not tied.any():
        return order
    places = np.flatnonzero(np.repeat(tied, column.counts))
    rows, ties = order[places], int(tied.sum())
    keys = _keys(np.repeat(np.arange(ties), column.counts[tied]), ties, draws[rows])
    order = order.copy()
    order[places] = rows[sort_hashes(keys)[0]]
    return order


def spread(counts: Ints, dice: Dice) -> Ints:
    """Spread the parts along each stratum, given rows that are sorted by stratum."""
    if counts.shape[1] == 1:
        return np.zeros(counts.sum(), np.uint8)
    half = counts.shape[1] // 2
    former = _evenly(counts.sum(axis=1), counts[:, :half].sum(axis=1), dice)
    parts: Ints = np.logical_not(former).view(np.uint8)
    if counts.shape[1] > 2:
        parts[former] = spread(counts[:, :half], dice)
        parts[~former] = spread(counts[:, half:], dice) + np.uint8(half)
    return parts


def _evenly(sizes: Ints, wanted: Ints, dice: Dice) -> Mask:
    """Choose so many of each run's rows, one at random from each of as many equal blocks.

    A block's length is a fraction, so two blocks can share a row. The later one makes up for what
    the earlier one did with it (Deville's method), and every row has exactly the same chance.
    """
    inverted = 2 * wanted > sizes
    wanted = np.where(inverted, sizes - wanted, wanted)
    points = int(wanted.sum())
    size, count = np.repeat(sizes, wanted), np.repeat(wanted, wanted)
    # A row is `count` long and a block is `size` long.
    begin, before = np.divmod(ranges(np.zeros_like(wanted), wanted) * size, count)
    length, after = np.divmod(before + size, count)
    shared = before > 0
    takes_last = dice.below(size, points) < after
    takes_first = dice.below((size - before) * (size - after), points) < (count - before) * size
    takes_first &= shared & ~np.roll(takes_last, 1)
    inner = shared + dice.below(length - shared, points)
    rows = begin + np.where(takes_last, length, np.where(takes_first, 0, inner))
    chosen: Mask = np.repeat(inverted, sizes)
    chosen[rows + np.repeat(starts_of(sizes)[:-1], wanted)] ^= True
    return chosen
