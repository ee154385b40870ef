"""Parts for groups, labels and several columns: a random start, and then the search."""

import numpy as np

from ....core.arrays import Hashes, Ints, Mask, cross_tally, gather, scatter, sort_hashes, tally
from ....core.hashing import Dice
from ....core.parts import UNSET
from ....dataset import Identity
from ...bin import Strata
from ..allocate.counts import fair_counts
from ..allocate.picking import as_draws, by_value, spread
from ..allocate.shares import Shares
from .bands import Bands
from .bulk import in_bulk
from .search import Search
from .units import Units, build, start_order


def balanced_units(
    strata: Strata | None,
    identity: Identity | None,
    fixed: Ints,
    counted: Mask | None,
    draws: Hashes,
    shares: Shares,
    dice: Dice,
) -> Ints:
    """Choose each row's part.

    `fixed` has those that are settled, and `identity` makes rows into units.
    """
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
    bands = Bands(sizes, free, shares) if sizes.max() > sizes.min() else None
    order = start_order(units, bands, _along_values(strata, draws, owner, sizes, firsts))
    order = order[free[order]]
    counts = _first_counts(units, bands, parts, shares, dice)
    parts[order] = spread(counts[None], dice)
    return gather(Search(units, parts, free, shares, dice, bands).run(), owner)


def _numbered(groups: Identity | None, draws: Hashes) -> tuple[Ints, Ints, Ints]:
    """Find each row's unit, and each unit's size and first row.

    The search breaks ties by a unit's number. Numbers go by draw, so that neither a row's position
    nor its key has a say.
    """
    order = sort_hashes(draws[groups.first_rows] if groups else draws)[0]
    numbers = scatter(np.arange(len(order), dtype=np.int32), order)
    if groups:
        return groups.to_rows(numbers), groups.sizes[order], groups.first_rows[order]
    return numbers, np.ones(len(order), np.uint8), order


def _along_values(
    strata: Strata | None, draws: Hashes, owner: Ints, sizes: Ints, firsts: Ints
) -> Hashes:
    """Make hashes that sort units by the first continuous column, or else at random."""
    if strata and (column := strata.continuous):
        ranks = np.zeros(len(sizes), np.int64)
        np.add.at(ranks, gather(owner, by_value(column, draws)), np.arange(len(draws)))
        return as_draws(ranks // sizes, len(draws))
    return gather(draws, firsts)


def _first_counts(
    units: Units, bands: Bands | None, parts: Ints, shares: Shares, dice: Dice
) -> Ints:
    """Count each part's free units at the start: its share of each band, less its known ones."""
    free = parts == UNSET
    known = ~free & (units.amounts[units.starts[:-1]] > 0)  # rare rows count for nothing
    codes, count = np.zeros(len(parts), np.uint8), 1
    if bands and known.any():
        codes, count = bands.of_units, bands.count
    held = cross_tally(codes[known], count, parts[known], len(shares))
    counts = fair_counts(held, tally(codes[free], count), shares, None, dice)
    return _none_empty(counts.sum(axis=0), tally(parts[~free], len(shares)))


def _none_empty(counts: Ints, held: Ints) -> Ints:
    for part in np.flatnonzero(counts + held == 0):
        spare = counts - (held == 0)
        if spare.max() > 0:
            counts[spare.argmax()] -= 1
            counts[part] += 1
    return counts
