"""A few groups among many single rows: draw all as single, then make each group whole.

Every row that must change part trades with its nearest single neighbour in the stratum. So the
counts hold, and so does the spread along a bin's values.
"""

import numpy as np

from ....core.arrays import Hashes, Ints, Mask, dense_ranks, scatter, tally
from ....core.hashing import Dice
from .counts import fair_counts
from .picking import spread
from .shares import Shares


def mended(
    drawn: Ints,
    order: Ints,
    codes: Ints,
    single: Mask,
    rows: Ints,
    draws: Hashes,
    shares: Shares,
    dice: Dice,
) -> tuple[Ints, bool]:
    """Make the groups whole by trading rows. Give the parts, and whether every trade could be made.

    `order` sorts the rows by stratum, and `single` are those that may trade. `rows` are in groups,
    and equal `draws` tell which.
    """
    owners, by_group, heads = dense_ranks(draws[rows])
    sizes, firsts = np.diff(heads, append=len(rows)), rows[by_group[heads]]
    places = scatter(np.arange(len(order), dtype=np.int32), order)
    # Along their sizes and places, so that each part gets its share of every kind of group.
    counts = fair_counts(
        np.zeros((1, len(shares)), np.int64), np.array([len(sizes)]), shares, None, dice
    )
    wanted = scatter(spread(counts, dice), np.lexsort((places[firsts], sizes)))
    parts, stuck = _traded(drawn, order, places, codes, single, rows, wanted[owners])
    if stuck.any():  # such a group goes where most of it was drawn
        votes = tally(owners.astype(np.int64) * len(shares) + drawn[rows], len(sizes) * len(shares))
        usual = (
            2 * votes.reshape(len(sizes), -1) + (np.arange(len(shares)) == shares.largest)
        ).argmax(axis=1)
        thin = np.unique(owners[np.isin(codes[rows], codes[rows[stuck]])])
        wanted[thin] = usual[thin]
        parts, stuck = _traded(drawn, order, places, codes, single, rows, wanted[owners])
    return parts, not stuck.any()


def _traded(
    drawn: Ints, order: Ints, places: Ints, codes: Ints, single: Mask, rows: Ints, wanted: Ints
) -> tuple[Ints, Mask]:
    parts, stuck = drawn.copy(), np.zeros(len(rows), bool)
    parts[rows] = wanted
    offers = np.where(single, drawn, np.uint8(255))[order]
    for part in np.unique(wanted[wanted != drawn[rows]]):
        moving = np.flatnonzero((wanted == part) & (drawn[rows] != part))
        moving = moving[np.argsort(places[rows[moving]])]
        own, offered = rows[moving], np.flatnonzero(offers == part)
        if not len(offered):
            stuck[moving] = True
            continue
        strata = codes[order[offered]]
        low, high = (np.searchsorted(strata, codes[own], side) for side in ("left", "right"))
        after = np.searchsorted(offered, places[own])
        gaps = [np.abs(offered.take(at, mode="clip") - places[own]) for at in (after - 1, after)]
        chosen = np.maximum(after - (gaps[0] < gaps[1]), low)
        # No two take the same one: push them apart, up to the stratum's end and back from it.
        steps = np.arange(len(own))
        chosen = np.maximum.accumulate(chosen - steps) + steps
        chosen = np.minimum.accumulate((np.minimum(chosen, high - 1) - steps)[::-1])[::-1] + steps
        stuck[moving] = missed = chosen < low
        parts[order[offered[chosen[~missed]]]] = drawn[own[~missed]]
    return parts, stuck
