"""A few hundred rows' hashes, which stand in for the last version where its rows are not kept."""

from typing import NamedTuple

import numpy as np

from ..core.arrays import Hashes, Ints, Mask, ranges, run_heads, starts_of
from ..core.hashing import mix
from ..dataset import Dataset, Extent
from .comparison import fetched, spread
from .matching import summed
from .model import SAMPLE, History, Index

_SLOTS, COLUMNS = 512, 8
SPOTS, _SPOT_ROWS = 12, 1 << 13


class Keyed(NamedTuple):
    """Rows as their folded keys and their cells."""

    keys: Hashes
    cells: Ints
    runs: Hashes | None = None  # a hash of each row with the 15 that follow it in the table


def keyed(data: Dataset, rows: Ints, cells: Ints) -> Keyed:
    return Keyed(data.folded_keys()[rows], cells)


def read_keyed(data: Dataset, rows: Ints, columns: list[str]) -> Keyed:
    cells = fetched(data.extents[0], None, data.positions(rows), columns).cells
    runs = summed(cells)
    for step in (1, 2, 4, 8):
        runs = mix(runs.copy()) + np.roll(runs, -step)
    return keyed(data, rows, cells)._replace(runs=runs)


def sample_of(data: Dataset, placed: Mask) -> tuple[list[str], Index]:
    """Choose some columns, and a row for each slot by its hash, so that few slots ever change."""
    names = data.source.names
    key = set(map(names.find, data.spec.key))
    columns = spread([n for n in data.columns if names.find(n) not in key], COLUMNS, data)
    rows = kept_spots(data, list(range(len(data.extents[0].counts))), whole=False)
    if not (columns and len(rows := rows[placed[rows]])):
        return [], Index()
    found = read_keyed(data, rows, columns)
    assert found.runs is not None
    hashes = mix(found.keys + summed(found.cells))
    order = np.argsort(hashes)
    slots = (hashes[order] // np.uint64(2**64 // _SLOTS)).astype(np.intp)
    chosen, slots = order[run_heads(slots)], slots[run_heads(slots)]

    def in_slots(values: Ints) -> Ints:
        column = np.zeros(_SLOTS, values.dtype)
        column[slots] = values[chosen]
        return column

    stored: dict[str, Ints] = {"key": found.keys, "run": found.runs}
    stored["rows"] = np.ones(len(rows), np.uint8)
    stored |= {f"cell{at}": cells for at, cells in enumerate(found.cells)}
    index = Index(np.arange(_SLOTS, dtype=np.uint64), {n: in_slots(v) for n, v in stored.items()})
    return columns, index


def stored_sample(history: History, data: Dataset) -> tuple[list[str], Keyed]:
    """Get the history's sample, in those of its columns that today's table still has."""
    index = history.index(SAMPLE).take(history.index(SAMPLE)["rows"] > 0)
    shared = {name: at for at, name in enumerate(history.sampled) if data.source.names.find(name)}
    cells = np.array([index[f"cell{at}"] for at in shared.values()], np.uint32)
    return list(shared), Keyed(index["key"], cells, index["run"])


def kept_spots(data: Dataset, readers: list[int], whole: bool) -> Ints:
    """Find the rows of `spots` that meet `where`, as positions among those that do."""
    rows = spots(data.extents[0], readers, whole)
    return rows if data.kept is None else starts_of(data.kept)[rows[data.kept[rows]]]


def spots(extent: Extent, readers: list[int], whole: bool, count: int = SPOTS) -> Ints:
    """Pick some readers' rows: all, or so many runs that are spread evenly over them."""
    starts, counts = starts_of(extent.counts)[readers], extent.counts[readers]
    ends = starts_of(counts)
    if whole or ends[-1] <= count * _SPOT_ROWS:
        return ranges(starts, counts)
    firsts = (np.arange(count) + 0.5) * ends[-1] // count - _SPOT_ROWS // 2
    # A reader's first rows are the quickest to reach, and will do where readers are short.
    owners = np.searchsorted(ends, firsts, "right") - 1
    firsts = np.where(counts[owners] <= ends[-1] / count, ends[owners], firsts).astype(np.int64)
    wanted = np.unique(ranges(firsts, np.minimum(_SPOT_ROWS, ends[-1] - firsts)))
    owners = np.searchsorted(ends, wanted, "right") - 1
    rows: Ints = starts[owners] + wanted - ends[owners]
    return rows
