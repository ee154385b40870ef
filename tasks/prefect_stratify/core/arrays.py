"""Whole-array operations on NumPy arrays, in bounded extra memory."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from .parallel import BLOCK, over_blocks

Ints: TypeAlias = NDArray[Any]  # of whatever width holds them
Hashes: TypeAlias = NDArray[np.uint64]
Floats: TypeAlias = NDArray[np.float64]
Mask: TypeAlias = NDArray[np.bool_]


def code_type(count: int) -> type[np.integer[Any]]:
    """Choose the narrowest type for codes below `count`."""
    return np.uint8 if count <= 1 << 8 else np.uint16 if count <= 1 << 16 else np.int32


def gather(values: NDArray[Any], index: Ints) -> NDArray[Any]:
    """Take values by an index that may point past them, without a wide copy of the whole index."""
    out = np.zeros(len(index), values.dtype)
    for start in range(0, len(index) if len(values) else 0, BLOCK):
        values.take(index[start : start + BLOCK], out=out[start : start + BLOCK], mode="clip")
    return out


def scatter(values: NDArray[Any], order: Ints) -> NDArray[Any]:
    """Undo `gather(..., order)`, where `order` is a permutation."""
    out = np.empty_like(values)
    out[order] = values
    return out


def tally(codes: Ints, count: int) -> Ints:
    """Count how often each code below `count` occurs, without a wide copy of all the codes."""
    if len(codes) > BLOCK and codes.itemsize == 1 and (used := int(codes.max()) + 1) <= 6:
        # Comparing is quicker than counting into bins.
        return np.array([np.count_nonzero(codes == c) if c < used else 0 for c in range(count)])
    counts, step = np.zeros(count, np.int64), max(BLOCK, 16 * count)
    for start in range(0, len(codes), step):
        counts += np.bincount(codes[start : start + step], minlength=count)
    return counts


def cross_tally(codes: Ints, count: int, others: Ints, other_count: int) -> Ints:
    """Count how often each pair of codes occurs, as a `count` × `other_count` table."""
    cells = count * other_count
    kind = code_type(cells + 1)
    pairs = codes.astype(kind)
    pairs *= kind(other_count)
    np.add(pairs, others, out=pairs, casting="unsafe")
    return tally(pairs, cells).reshape(count, other_count)


def starts_of(lengths: Ints) -> Ints:
    """Compute where each of some consecutive runs begins, and where the last one ends."""
    starts = np.zeros(len(lengths) + 1, np.int64)
    np.cumsum(lengths, out=starts[1:])
    return starts


def ranges(starts: Ints, lengths: Ints) -> Ints:
    """Join the ranges that begin at `starts`, one after another."""
    ends = np.cumsum(lengths)
    joined: Ints = np.repeat(starts - ends + lengths, lengths)
    joined += np.arange(len(joined))
    return joined


def run_heads(ranked: NDArray[Any]) -> Mask:
    """Tell whether each value differs from the one before it."""
    heads = np.ones(len(ranked), bool)
    np.not_equal(ranked[1:], ranked[:-1], out=heads[1:])
    return heads


def sort_hashes(hashes: Hashes) -> tuple[Ints, Hashes]:
    """Give a stable argsort and the sorted hashes.

    NumPy sorts values several times faster than it argsorts them. So each hash's position
    takes the place of its low bits, and the few hashes that those bits told apart are mended.
    """
    rows = len(hashes)
    if rows < 256:
        order = np.argsort(hashes, kind="stable")
        return order, hashes[order]
    low = hashes.min()
    span, bits = hashes.max() - low, (rows - 1).bit_length()
    dropped = max(0, int(span).bit_length() + bits - 64)
    ranked, order = np.empty(rows, np.uint64), np.empty(rows, np.int32)

    def pack(block: slice) -> None:
        packed = np.subtract(hashes[block], low, out=ranked[block])
        packed >>= dropped
        packed <<= bits
        packed |= np.arange(block.start, block.stop, dtype=np.uint64)

    def unpack(block: slice) -> None:
        positions = ranked[block].view(np.int64) & ((1 << bits) - 1)
        order[block] = positions
        hashes.take(positions, out=ranked[block], mode="clip")

    over_blocks(pack, rows)
    ranked.sort()
    over_blocks(unpack, rows)
    if dropped and len(descents := np.flatnonzero(ranked[1:] < ranked[:-1])):
        floors = (ranked[descents] - low) >> dropped << dropped
        floors = floors[run_heads(floors)]
        ceilings = np.minimum(floors | np.uint64((1 << dropped) - 1), span)
        first = np.searchsorted(ranked, floors + low)
        muddled = ranges(first, np.searchsorted(ranked, ceilings + low, "right") - first)
        mended = muddled[np.argsort(ranked[muddled], kind="stable")]
        order[muddled], ranked[muddled] = order[mended], ranked[mended]
    return order, ranked


def dense_ranks(hashes: Hashes) -> tuple[Ints, Ints, Ints]:
    """Give each hash's rank among distinct ones, a stable argsort, and each rank's start in it."""
    order, ranked = sort_hashes(hashes)
    heads = run_heads(ranked)
    ranks = np.cumsum(heads, dtype=np.int32)
    ranks -= 1
    return scatter(ranks, order), order, np.flatnonzero(heads)


def find(sought: Hashes, held: Hashes) -> tuple[Ints, Mask]:
    """Find where some sorted hashes are or would go among others, and whether each is there."""
    places, found = np.zeros(len(sought), np.int32), np.zeros(len(sought), bool)

    def look(block: slice) -> None:
        some = sought[block]
        low, high = np.searchsorted(held, some[[0, -1]])
        at = np.searchsorted(held[low : high + 1], some) + low
        places[block], found[block] = at, held.take(at, mode="clip") == some

    if len(sought) and len(held):
        over_blocks(look, len(sought), 1 << 14)
    return places, found


def places_among(sought: Hashes, held: Hashes) -> tuple[Ints, Ints]:
    """Find which of some hashes, in any order, are among sorted ones, and where."""
    order, ranked = sort_hashes(sought)
    places, found = find(ranked, held)
    return order[found], places[found]


class Sieve:
    """Some hashes, to be found among very many others in no order."""

    def __init__(self, hashes: Hashes) -> None:
        self.hashes = np.sort(hashes)
        self._shift = 64 - min(26, max(8, (32 * len(hashes)).bit_length()))
        self._maybe = np.zeros(1 << 64 - self._shift, bool)
        self._maybe[self.hashes >> self._shift] = True

    def found_in(self, hashes: Hashes) -> Ints:
        """Find the positions of those of `hashes` that are among these."""
        rows = np.flatnonzero(self._maybe.take((hashes >> self._shift).view(np.int64)))
        return np.sort(rows[places_among(hashes[rows], self.hashes)[0]])
