"""Parts for groups, labels and several columns: a random start, and then the search."""

import numpy as np

from ...core.arrays import Ints, Mask, Words, gather, scatter, sort_words, tally
from ...core.hashing import Dice
from ..bin import Strata
from ..load import Identity
from .bands import Bands
from .bulk import in_bulk
from .counts import fair_counts
from .picking import as_draws, by_value, spread
from .search import Search
from .shares import UNSET, Shares
from .units import build, start_order


def balanced_units(
    strata: Strata | None,
    identity: Identity | None,
    fixed: Ints,
    counted: Mask | None,
    draws: Words,
    shares: Shares,
    dice: Dice,
) -> Ints:
    """Each row's part. `fixed` has those that are settled, and `identity` makes rows into units."""
    groups = identity if identity and identity.repeats else None
    combinations = strata.codes() if strata and not strata.only else None
    if strata and combinations is not None and not groups:
        parts = in_bulk(strata, combinations, fixed, counted, draws, shares, dice)
        if parts is not None:
            return parts

    owner, sizes, firsts = _numbered(groups, draws)
    parts = np.full(len(sizes), UNSET, np.uint8)
    settled = np.flatnonzero(fixed != UNSET)
    parts[owner[settled]] = fixed[settled]
    if not (free := parts == UNSET).any():
        return gather(parts, owner)

    units = build(strata, combinations, owner, sizes, counted, draws, shares)
    bands = Bands(sizes, shares) if sizes.max() > sizes.min() else None
    order = start_order(units, bands, _along_values(strata, draws, owner, sizes, firsts))
    order = order[free[order]]
    rows = units.amounts[units.starts[:-1]]
    held = np.bincount(parts[~free], rows[~free], len(shares)).astype(np.int64)[None]
    # Rows are shared out, and the units in the same proportion.
    counts = fair_counts(held, np.array([rows[free].sum()]), shares, None, dice)
    if sizes.max() > 1:
        by_rows = Shares(counts[0], int(counts.sum()), shares.largest)
        counts = fair_counts(held * 0, np.array([len(order)]), by_rows, None, dice)
    counts = _none_empty(counts[0], tally(parts[~free], len(shares)))
    parts[order] = spread(counts[None], dice)
    return gather(Search(units, parts, free, shares, dice, bands).run(), owner)


def _numbered(groups: Identity | None, draws: Words) -> tuple[Ints, Ints, Ints]:
    """Each row's unit, and each unit's size and first row.

    The search breaks ties by a unit's number. Numbers go by draw, so that neither a row's position
    nor its key has a say.
    """
    order = sort_words(draws[groups.first_rows] if groups else draws)[0]
    numbers = scatter(np.arange(len(order), dtype=np.int32), order)
    if groups:
        return groups.to_rows(numbers), groups.sizes[order], groups.first_rows[order]
    return numbers, np.ones(len(order), np.uint8), order


def _along_values(
    strata: Strata | None, draws: Words, owner: Ints, sizes: Ints, firsts: Ints
) -> Words:
    """Words that sort units by mean rank in the first continuous column, or else at random."""
    if strata and (column := strata.continuous):
        ranks = np.zeros(len(sizes), np.int64)
        np.add.at(ranks, gather(owner, by_value(column, draws)), np.arange(len(draws)))
        return as_draws(ranks // sizes, len(draws))
    return gather(draws, firsts)


def _none_empty(counts: Ints, held: Ints) -> Ints:
    for part in np.flatnonzero(counts + held == 0):
        spare = counts - (held == 0)
        if spare.max() > 0:
            counts[spare.argmax()] -= 1
            counts[part] += 1
    return counts
