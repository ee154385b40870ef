"""Where parts that are cut by time begin. Equal times never straddle a cut."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from ....core.arrays import Ints
from ....core.errors import StratifyError, quoted
from ....dataset import Times
from ....options.timing import Size, is_date
from ..allocate.shares import Shares

_STRAY_SHARE, _STRAY_LENGTHS = 100, 10


def by_share(values: Ints, sizes: Mapping[str, Size]) -> list[Any]:
    """Find the first time of each part but the earliest, at the boundaries nearest their shares."""
    shares, rows = Shares.of(sizes, len(values)), len(values)
    targets = np.cumsum(shares.weights)[:-1] * rows / shares.total
    places = np.minimum(targets.astype(int), rows - 1)
    starts, taken = [], 0
    for expected, value in zip(targets, np.partition(values, places)[places], strict=True):
        before, through = (
            int(np.count_nonzero(test(values, value))) for test in (np.less, np.less_equal)
        )
        # No part is left empty, if the other boundary can help it.
        later = before <= taken or (through - expected < expected - before and through < rows)
        if later and through < rows:
            value, before = values.min(where=values > value, initial=values.max()), through
        starts.append(value.item())
        taken = before
    return starts


def by_span(times: Times, sizes: Mapping[str, Size]) -> list[Any]:
    """Find the first time of each part.

    A duration counts back from the next part, or the newest row.
    """
    starts: list[Any] = []
    for size in map(str, reversed(list(sizes.values()))):
        if is_date(size):
            starts.append(times.moment(size, "sizes"))
            continue
        length = times.length(size, "sizes")
        starts.append((starts[-1] if starts else end_of(times, length)) - length)
    return starts[::-1]


def end_of(times: Times, length: int) -> int:
    """Just after the newest row, unless that is a stray date far beyond the others."""
    values, newest = times.values, int(times.values.max())
    near = int(np.count_nonzero(values >= max(newest - _STRAY_LENGTHS * length, -(2**63))))
    if near <= -(-len(values) // _STRAY_SHARE) < len(values):
        others = values.max(where=values < newest - _STRAY_LENGTHS * length, initial=values.min())
        raise StratifyError(
            f"The newest time in {quoted(times.column)} is {times.spell(newest)}, but all but "
            f"{near:,} of the rows end by {times.spell(others)}, so it looks like a stray date. "
            "Mend it, leave it out with `where`, or give the cut as a date."
        )
    return newest + 1
