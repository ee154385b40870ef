"""How many of each stratum's rows each part gets."""

import numpy as np

from ....core.arrays import Hashes, Ints, dense_ranks, sort_hashes, starts_of
from ....core.hashing import Dice
from .shares import Shares
from .transport import round_at_random, round_in_turn, shift_to_totals

_ONE = 1 << 20  # chances are whole numbers out of this, so that every machine agrees
_MOST_CELLS = 400_000  # rounding more than these one by one takes several seconds
_TRICKLE = 10  # with fewer new rows, holding the sizes would skew a row's chance by over 2 points


def best_counts(sizes: Ints, shares: Shares, lots: Hashes, dice: Dice) -> Ints:
    """Solve the counting rules for classes (docs/promises.md) exactly. `lots` break ties.

    Classes of one size are interchangeable, so the table has a row for each size, and one more
    for the parts' own sizes. What is left to choose in a cell is one unit: to round up or not.
    """
    groups, order, heads = dense_ranks(sizes.astype(np.uint64))
    size, members = sizes[order[heads]], np.diff(heads, append=len(sizes))[:, None]
    whole, remainder = shares.expected(size)
    sure, doubt = np.divmod(members * remainder, shares.total)
    part_whole, part_remainder = shares.expected(int(sizes.sum()))

    # Rounding up changes the squared error by `1 - 2 × fraction`. Each earlier rule outweighs
    # all that the later ones can add up to along a chain of moves.
    filled = 8 * shares.total * (len(shares) + 1)
    bonus = np.full(len(shares), filled)
    bonus[shares.largest] += filled * 4 * (len(shares) + 1)
    # In the last row a unit means that the part's size is rounded down.
    cost = np.vstack(
        [shares.total - 2 * remainder - (whole == 0) * bonus, 2 * part_remainder - shares.total]
    )
    room = np.vstack([doubt > 0, part_remainder > 0]).astype(np.int64)
    units = (
        np.append(doubt.sum(axis=1), (shares.total * room[-1] - part_remainder).sum())
        // shares.total
    )

    ties = dice.roll(cost.size).reshape(cost.shape)
    table = (np.lexsort((ties, cost, -room)).argsort(axis=1) < units[:, None]).astype(np.int64)
    totals = part_whole + room[-1] - (members * whole + sure).sum(axis=0)
    shift_to_totals(table, room, cost, totals, dice)
    counts: Ints = whole[groups] + _deal(sure + table[:-1], groups, members, lots)
    return counts


def dealt_counts(codes: Ints, sizes: Ints, folds: int) -> Ints:
    """Deal the classes round the folds in turn, as they first appear, without shuffling."""
    firsts = np.full(len(sizes), len(codes))
    np.minimum.at(firsts, codes, np.arange(len(codes)))
    order = np.argsort(firsts)
    dealt = (starts_of(sizes[order])[:, None] + np.arange(folds)[::-1]) // folds
    counts: Ints = np.diff(dealt, axis=0)[np.argsort(order)]
    return counts


def fair_counts(known: Ints, fresh: Ints, shares: Shares, lots: Hashes | None, dice: Dice) -> Ints:
    """Choose counts for each stratum's fresh rows, given the parts that its known rows are in.

    Every count comes as near to its share as it can, and is rounded down or up at random, so that
    all rows have the same chance. Strata without `lots` are in order, and are rounded in that
    order, which keeps running totals close too.
    """
    counts = np.zeros_like(known)
    part_whole, part_remainder = shares.expected(int(known.sum() + fresh.sum()))
    part_known, active = known.sum(axis=0), np.flatnonzero(fresh)
    if not len(active):
        return counts
    base, chances = _chances(known[active], fresh[active], shares)
    if lots is None:
        groups = firsts = np.arange(len(active))
    else:
        kinds = (chances.astype(np.uint64) * Dice("chances").roll(len(shares))).sum(axis=1)
        groups, order, heads = dense_ranks(kinds)
        firsts = order[heads]
    members = np.bincount(groups)[:, None]
    sure, doubt = np.divmod(members * chances[firsts], _ONE)
    giant = np.count_nonzero(doubt) > _MOST_CELLS
    ups = sure + (round_in_turn if giant else round_at_random)(doubt, _ONE, dice)

    # Now the parts' own sizes. As above, a unit in the last row rounds a size down.
    room = np.vstack([members * (chances[firsts] > 0), part_remainder > 0])
    totals = part_whole + room[-1] - part_known - base.sum(axis=0)
    spare = totals - ups.sum(axis=0)
    # Rounding a size to the nearest row skews each stratum's chance. Among many, by under 2%.
    off = np.minimum(part_remainder, shares.total - part_remainder)
    nearest = not part_known.any() and (50 * off <= shares.total * (chances > 0).sum(axis=0)).all()
    # In a giant table every shift is slow, so sizes that tie stay as they fell.
    ties = (dice.roll(len(shares)), -spare * giant)
    ranks = np.lexsort((*ties, part_remainder if nearest else -spare, -room[-1]))
    down = (ranks.argsort() < spare.sum()).astype(np.int64)
    table = np.vstack([ups, down])
    if nearest:
        room[-1] = down
    trickle = part_known.any() and fresh.sum() < _TRICKLE and not shares.strict
    surplus = (room[-1] - spare) * shares.total - part_remainder
    # To hold the sizes, a trickle of new rows would have to follow the table's length: at 80/20,
    # every fifth arrival would be tested twice as often as the one before. So sizes get one to two
    # rows of play, drawn anew each time since a fixed limit would have a beat of its own.
    if not trickle or np.abs(surplus).max() > shares.total + dice.below(shares.total, 1)[0]:
        shift_to_totals(table, room, np.zeros_like(table), totals, dice)
    order_lots = np.zeros(len(active), np.uint64) if lots is None else lots[active]
    counts[active] = base + _deal(table[:-1], groups, members, order_lots)
    return counts


def _chances(known: Ints, fresh: Ints, shares: Shares) -> tuple[Ints, Ints]:
    """Compute the fresh rows that each part surely gets, and its chance of one more."""
    total = shares.total
    whole, remainder = shares.expected(known.sum(axis=1) + fresh)
    base = np.maximum(whole - known, 0)
    open_cells = (remainder > 0) & (known <= whole)

    # Think of a count as floor(share + u) for one random u. The known count narrows u down, and
    # drawing from what is left gives each new row the same chance: with one row a day, every
    # weekday is tested alike. A plain draw by the remainder would all but spare every fifth day.
    old_whole, old_remainder = shares.expected(known.sum(axis=1))
    low = np.clip((known - old_whole) * total - old_remainder, 0, total)
    high = np.clip((known - old_whole + 1) * total - old_remainder, 0, total)
    low, high = np.where(low < high, low, 0), np.where(low < high, high, total)
    weights = (high - np.clip(total - remainder, low, high)) * _ONE // (high - low)

    # Where one part already has too many, the others share the shortfall evenly.
    if len(short := np.flatnonzero(base.sum(axis=1) > fresh)):
        needs, level = base[short], np.zeros((len(short), 1), np.int64)
        for bit in reversed(range(int(needs.max()).bit_length())):
            trial = level + (1 << bit)
            too_many = np.maximum(needs - trial, 0).sum(axis=1) > fresh[short]
            level[too_many] = trial[too_many]
        base[short], open_cells[short] = np.maximum(needs - level - 1, 0), needs > level
        weights[short] = remainder[short] * _ONE // total

    weights = np.clip(weights, 8, _ONE - 8) * open_cells
    left = (fresh - base.sum(axis=1))[:, None] * _ONE
    # Scale the chances, or else their complements, down to the rows that are left.
    flip = weights.sum(axis=1, keepdims=True) < left
    weights = np.where(flip, _ONE * open_cells - weights, weights)
    left = np.where(flip, _ONE * open_cells.sum(axis=1, keepdims=True) - left, left)
    running = np.cumsum(weights, axis=1)
    scaled = np.diff(running * left // np.maximum(running[:, -1:], 1), axis=1, prepend=0)
    return base, np.where(flip, _ONE * open_cells - scaled, scaled)


def _deal(ups: Ints, groups: Ints, members: Ints, lots: Hashes) -> Ints:
    """Hand each group's roundings-up to its strata in turn, in the order of their lots."""
    order = sort_hashes(lots)[0]
    order = order[sort_hashes(groups[order].astype(np.uint64))[0]]
    turn = np.empty(len(groups), np.int64)
    turn[order] = np.arange(len(groups)) - starts_of(members[:, 0])[groups[order]]
    before = np.cumsum(ups, axis=1) - ups
    dealt: Ints = (turn[:, None] - before[groups]) % members[groups] < ups[groups]
    return dealt
