"""`method="ordered"`: each class gets the counts that `balanced` would, taken in time order."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from ....core.arrays import Hashes, Ints, Mask, gather, ranges, scatter, sort_hashes, tally
from ....core.errors import StratifyError
from ....core.parallel import over_blocks
from ....core.parts import UNSET
from ....options.timing import Size
from ..allocate.counts import best_counts
from ..allocate.picking import lots_of
from ..allocate.shares import Shares, standard_rank
from ..draw import Draw


def ordered_zones(
    draw: Draw, times: Ints, sizes: Mapping[str, Size], known: Ints | None, gap: Any
) -> tuple[Ints, Mask | None]:
    """Give each row's place among `sizes`, no later than `known`, and the rows in a gap."""
    if any(margin.kind == "labels" for margin in draw.strata.margins):
        raise StratifyError(
            "method='ordered' takes classes, not labels. Name a column such as a user's id."
        )
    codes = draw.strata.codes()
    counts = _counts(draw, codes, sizes)
    zones = _in_order(codes, counts, times, known, draw.draws)
    limits = np.iinfo(np.int64) if times.dtype.kind == "i" else np.finfo(times.dtype)
    in_gap = None if gap is None else np.zeros(len(codes), bool)
    for zone in range(len(sizes) - 1, 0, -1):
        if known is not None:  # whatever is older than a row that was trained on goes there too
            latest = np.full(len(counts), limits.min, times.dtype)
            np.maximum.at(latest, codes[known < zone], times[known < zone])
            zones[(zones >= zone) & ((known < zone) | (times < latest[codes]))] = zone - 1
    for zone in range(1, len(sizes)):
        if in_gap is not None:
            first = np.full(len(counts), limits.max, times.dtype)
            np.minimum.at(first, codes[zones >= zone], times[zones >= zone])
            in_gap |= (zones < zone) & (times >= first[codes] - gap)
    return zones, in_gap


def _counts(draw: Draw, codes: Ints, sizes: Mapping[str, Size]) -> Ints:
    rows = draw.strata.only.sizes if draw.strata.only else tally(codes, int(codes.max()) + 1)
    rare = (
        np.zeros_like(rows)
        if draw.strata.rare is None
        else tally(codes[draw.strata.rare], len(rows))
    )
    names = sorted(sizes, key=standard_rank)
    shares = Shares.of({name: sizes[name] for name in names}, len(codes), int(rare.sum()))
    counts = best_counts(rows - rare, shares, lots_of(codes, len(rows), draw.draws), draw.dice)
    counts[:, shares.largest] += rare
    ordered: Ints = counts[:, [names.index(name) for name in sizes]]
    return ordered


def _in_order(codes: Ints, counts: Ints, times: Ints, known: Ints | None, draws: Hashes) -> Ints:
    """Sort roughly, by hashes that leave room for a position. Only ties at a cut need more."""
    low, span = times.min(), float(times.max()) - float(times.min())
    bits = max(1, 64 - len(codes).bit_length() - len(counts).bit_length())
    scale, hashes = (2 ** min(bits, 52) - 1) / (span or 1), np.empty(len(codes), np.uint64)

    def pack(rows: slice) -> None:
        hashes[rows] = (times[rows] - float(low)) * scale
        hashes[rows] |= codes[rows].astype(np.uint64) << np.uint64(bits)

    over_blocks(pack, len(codes))
    order, ranked = sort_hashes(hashes)
    cuts = np.cumsum(counts)[:-1]
    cuts = cuts[(cuts > 0) & (cuts < len(codes))]
    if len(tied := np.unique(ranked[cuts[ranked[cuts] == ranked[cuts - 1]]])):
        firsts = np.searchsorted(ranked, tied)
        places = ranges(firsts, np.searchsorted(ranked, tied, "right") - firsts)
        rows = order[places]
        earlier = np.full(len(rows), UNSET) if known is None else gather(known, rows)
        order[places] = rows[np.lexsort((draws[rows], earlier, times[rows], ranked[places]))]
    zones = np.tile(np.arange(counts.shape[1], dtype=np.uint8), len(counts))
    return scatter(np.repeat(zones, counts.ravel()), order)
