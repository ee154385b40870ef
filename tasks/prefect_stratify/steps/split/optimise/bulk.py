"""A large table by several columns or labels, nearly as quickly as by one.

Each combination of values is shared out as a class would be. That leaves every column a few rows
off, and a few loose rows of each combination are enough for the search to mend it.
"""

import numpy as np

from ....core.arrays import Hashes, Ints, Mask, cross_tally, gather, sort_hashes, tally
from ....core.hashing import Dice, mix
from ....core.parts import UNSET
from ....dataset import Column
from ...bin import Strata
from ..allocate.counts import fair_counts
from ..allocate.picking import by_draw, by_value, lots_of, spread
from ..allocate.shares import Shares
from .search import Search
from .units import build

_LEAST_ROWS = 100_000
_LOOSE = 4096  # rows that the search may move, besides one for each combination and part


def in_bulk(
    strata: Strata,
    codes: Ints,
    fixed: Ints,
    counted: Mask | None,
    draws: Hashes,
    shares: Shares,
    dice: Dice,
) -> Ints | None:
    """Choose rows' parts by their combinations, or give None if the search needs every row."""
    count, loose_mark = int(codes.max()) + 1, len(shares)
    if len(codes) < max(_LEAST_ROWS, 4 * count * len(shares)):
        return None
    settled = np.flatnonzero(fixed != UNSET)
    if len(settled) == len(fixed):
        return fixed
    free = np.flatnonzero(fixed == UNSET) if len(settled) else slice(None)
    if counted is not None:
        settled = settled[counted[settled]]
    known = cross_tally(codes[settled], count, fixed[settled], len(shares))
    fresh, lots = tally(codes[free], count), lots_of(codes, count, draws)
    counts = fair_counts(known, fresh, shares, lots, dice)
    loose = np.minimum(counts, 1 + counts * _LOOSE // fresh.sum())

    # The loose rows are drawn as one more part.
    parts, table = fixed.copy(), np.column_stack([counts - loose, loose.sum(axis=1)])
    if column := strata.continuous:
        order, turns = _along_values(column, codes, lots, fixed, draws)
        parts[order] = spread(table[turns], dice)
    else:
        parts[free] = by_draw(codes[free], table, draws[free])
    rows = np.flatnonzero(parts == loose_mark)
    order, redrawn = sort_hashes(mix(draws[rows]))
    rows = rows[order]

    # All other rows of one combination and part are one unit, which stays where it is.
    firm = known + counts - loose
    kinds, homes = np.nonzero(firm)
    examples = np.zeros(count, np.intp)
    examples[codes[settled]], examples[codes[rows]] = settled, rows
    members = np.append(rows, examples[kinds])
    units = build(
        Strata([m.take(members, strata.rows) for m in strata.margins], len(members), None, []),
        None,
        np.arange(len(members)),
        np.ones(len(members), np.uint8),
        None,
        np.append(redrawn, lots[kinds]),
        shares,
        copies=np.append(np.ones_like(rows), firm[kinds, homes]),
    )
    start = np.append(by_draw(codes[rows], loose, redrawn), homes).astype(np.uint8)
    search = Search(units, start, np.arange(len(members)) < len(rows), shares, dice, None)
    parts[rows] = search.run()[: len(rows)]
    # Known rows can be so skewed that it takes more than the loose rows to make up for them.
    return None if known.any() and search.missed().any() else parts


def _along_values(
    column: Column, codes: Ints, lots: Hashes, fixed: Ints, draws: Hashes
) -> tuple[Ints, Ints]:
    """Sort the free rows by combination and then by value, and the combinations in that order."""
    order = by_value(column, draws)
    if (fixed != UNSET).any():
        order = order[gather(fixed, order) == UNSET]
    turns = sort_hashes(lots)[0]  # by lot, so that names do not matter
    places = gather(turns.argsort().astype(codes.dtype), gather(codes, order))
    return gather(order, np.argsort(places, kind="stable")), turns
