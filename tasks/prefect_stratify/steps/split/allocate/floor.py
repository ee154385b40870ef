"""The textbook rule: each class gives floor(n × share) rows to test."""

import numpy as np

from ....core.arrays import Ints, ranges, scatter, sort_hashes, starts_of
from .shares import Shares


def floor_order(codes: Ints, seed: int) -> Ints:
    """Order the rows by class, and permute each with RandomState, whose stream never changes."""
    order = sort_hashes(codes.astype(np.uint64))[0]
    sizes, state = np.bincount(codes), np.random.RandomState(seed)
    starts = starts_of(sizes)
    for stratum in np.flatnonzero(sizes > 1):
        state.shuffle(order[starts[stratum] : starts[stratum + 1]])
    return order


def floor_parts(
    codes: Ints, known: Ints, fresh: Ints, shares: Shares, test: int, seed: int
) -> Ints:
    expected = shares.expected(known.sum(axis=1) + fresh)[0][:, test]
    tested = np.clip(expected - known[:, test], 0, fresh)
    parts = np.full(len(codes), 1 - test, np.uint8)
    parts[ranges(starts_of(fresh)[:-1], tested)] = test
    return scatter(parts, floor_order(codes, seed))
