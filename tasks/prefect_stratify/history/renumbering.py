"""Whether known keys still carry their own rows. A key that is a row number does not."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from ..core.arrays import Ints, Mask, Sieve, dense_ranks, ranges, starts_of
from ..core.hashing import mix
from ..core.parts import LEFT_OUT
from ..dataset import Dataset, Extent
from .comparison import Comparison, spread
from .last_version import Rows
from .matching import match, summed

_SPOTS, _SPOT_ROWS, _SPOT_COLUMNS, _COLUMNS = 3, 1 << 15, 8, 40
_TRIED_ROWS = 3000
_SHARE = 0.1


@dataclass
class Carrying:
    """Of a sample of today's rows whose keys the last version had."""

    unchanged: float  # the share that are as they were
    own: int  # those that are plainly their key's row, changed or not
    other: int  # and those that are plainly another key's
    recognised: int = 0  # of the own rows, the changed ones

    @property
    def renumbered(self) -> bool:
        return self.other >= 3 and self.other > _SHARE * (self.own + self.other)

    @property
    def same_keys(self) -> bool:
        return self.own > 9 * self.other and (self.unchanged >= 0.99 or self.recognised > 2)


def carrying(
    data: Dataset, known: Mask, readers: Ints, compared: Callable[[], Comparison | None]
) -> Carrying | None:
    """Compare the `known` rows of the changed `readers`. Give None if there are none."""
    assert data.keys
    extent = data.extents[0]
    kept_before = None if data.kept is None else starts_of(data.kept)
    bounds = starts_of(extent.counts)
    bounds = bounds if kept_before is None else kept_before[bounds]
    changed = [at for at in readers.tolist() if known[bounds[at] : bounds[at + 1]].any()]
    if not changed or not (comparison := compared()):
        return None
    whole = comparison.is_small
    columns = spread(comparison.columns, _COLUMNS if whole else _SPOT_COLUMNS)
    rows = _spots(extent, changed, whole)
    if kept_before is not None and data.kept is not None:
        rows = kept_before[rows[data.kept[rows]]]
    rows, olds = rows[known[rows]], _old_spots(comparison.last, whole)
    if not (columns and len(rows) and len(olds)):
        return None
    _, _, theirs, old = comparison.old(olds, columns)
    ours = (data.keys.hashes if data.folded is None else data.folded)[rows]
    new = comparison.new(rows, columns)
    old_sums, new_sums = summed(old), summed(new)
    same = Sieve(mix(theirs + old_sums)).found_in(mix(ours + new_sums))
    unchanged = len(same) / max(1, len(Sieve(theirs).found_in(ours)))
    if unchanged >= 1 - _SHARE / 10:
        return Carrying(unchanged, len(same), 0)
    # In a coarse table no one row can be told, but the same rows under other keys still show.
    if whole and len(columns) > 1 and np.array_equal(np.sort(old_sums), np.sort(new_sums)):
        return Carrying(unchanged, len(same), len(rows) - len(same))
    step = len(rows) // _TRIED_ROWS + 1
    tried, labels = np.delete(np.arange(len(rows)), same)[::step], dense_ranks(theirs)[0]
    found = match(old, labels, labels, new[:, tried], old[:, :0], max(1, len(tried) // 50))
    other = int((theirs[found] != ours[tried])[found >= 0].sum())
    own = int((found >= 0).sum()) - other
    return Carrying(unchanged, len(same) // step + own, other, own)


def _old_spots(before: Rows, whole: bool) -> Ints:
    if whole:
        return np.flatnonzero(before.parts != LEFT_OUT)
    # Each part's files go through the source from start to end, as a table in memory does.
    readers = before.extent.source.readers
    firsts = before.parts.take(starts_of(before.extent.counts)[:-1], mode="clip")
    firsts = firsts if readers[0].portable else np.zeros_like(firsts)
    runs = [np.flatnonzero(firsts == part).tolist() for part in np.unique(firsts)[:8]]
    rows = np.unique(np.concatenate([_spots(before.extent, run, whole) for run in runs]))
    placed: Ints = rows[before.parts[rows] != LEFT_OUT]
    return placed


def _spots(extent: Extent, readers: list[int], whole: bool) -> Ints:
    """Some readers' rows: all, or runs at their start, in their middle and near their end."""
    starts, counts = starts_of(extent.counts)[readers], extent.counts[readers]
    if whole:
        return ranges(starts, counts)
    ends, rows = starts_of(counts), []
    for spot in np.arange(_SPOTS) * ends[-1] * 5 // (6 * (_SPOTS - 1)):
        at = min(int(np.searchsorted(ends, spot, "right")), len(readers)) - 1
        first = spot if extent.source.readers[readers[at]].seeks else ends[at]
        wanted = np.arange(first, min(first + _SPOT_ROWS, ends[-1]))
        owners = np.searchsorted(ends, wanted, "right") - 1
        rows.append(starts[owners] + wanted - ends[owners])
    return np.unique(np.concatenate(rows))
