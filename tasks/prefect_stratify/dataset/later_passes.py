"""What else the pipeline may ask of a source, once it has been loaded."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pyarrow as pa

from ..core import arrow
from ..core.arrays import Hashes, Ints, starts_of
from ..core.parallel import streamed, threads_each
from ..tables import Batch, Shard
from ..tables.hashes import exact_hashes, row_hashes, tagged_hashes
from .dataset import Dataset, Extent
from .first_pass import sample_of
from .identity import Identity
from .keys import key_hashes
from .scan import Columns, scan


def completed(data: Dataset) -> Dataset:
    """Add what a report and a history need, if `load` put that off."""
    if data.sample:
        return data
    found = [scan(extent.source, [], len, sample=True) for extent in data.extents]
    data = replace(data, sample=sample_of(data, [batch for own in found for batch in own]))
    return with_contents(data)


def with_contents(data: Dataset, tags: Mapping[str, str] | None = None) -> Dataset:
    """Add a hash of each row's values: in every column, or in those that have `tags`."""
    usual = {name: name for name in data.columns}
    if (data.keys and not tags) or (data.contents and tags in (None, usual)):
        return data
    hashes = hashes_of(data, partial(content_hashes, tags or usual), list(tags or usual))
    excluded = None if data.kept is None else hashes[~data.kept]
    return replace(data, contents=Identity(data.only(hashes)), excluded=excluded)


def with_key(data: Dataset, key: list[str]) -> Dataset:
    """Give the same rows under another key, or under none."""
    spec = data.spec.model_copy(update={"key": key})
    data = replace(data, spec=spec, keys=None, folded=None, contents=None, excluded=None)
    if not key:
        return data
    found = [
        batch.kept
        for e in data.extents
        for batch in scan(e.source, key, partial(key_hashes, checked=False), shards=e.shards())
    ]
    hashes = np.concatenate([each.hashes for each in found])
    folded = np.concatenate([each.hashes if each.folded is None else each.folded for each in found])
    excluded = None if data.kept is None else hashes[~data.kept]
    return replace(
        data, keys=Identity(data.only(hashes)), folded=data.only(folded), excluded=excluded
    )


def cell_hashes(data: Dataset, rows: Ints | None, names: Sequence[str]) -> Hashes:
    """Hash each cell of some rows, or of all. The result has a row of hashes for each column."""
    if rows is None:
        return np.array(
            [data.only(hashes_of(data, partial(content_hashes, {n: n}), [n])) for n in names]
        )
    tables = [map(arrow.whole, table.columns) for table in fetch(data, rows, names)]
    return np.hstack([[tagged_hashes(*each, loose=True) for each in enumerate(t)] for t in tables])


def content_hashes(tags: Mapping[str, str], columns: Columns) -> Hashes:
    """Hash rows by their values. `tags` gives the name that each column is hashed under."""
    return row_hashes(list(tags.values()), [columns[name] for name in tags], loose=True)


def spelling_hashes(columns: Columns) -> Hashes:
    """Hash rows by their values exactly as they are written."""
    return exact_hashes(pa.StructArray.from_arrays(list(columns.values()), list(columns)))


def hashes_of(data: Dataset, hashing: Callable[[Columns], Hashes], names: Sequence[str]) -> Hashes:
    """Compute a hash for every row of the sources, whether it meets `where` or not."""
    found = [b for e in data.extents for b in scan(e.source, names, hashing, shards=e.shards())]
    return np.concatenate([batch.kept for batch in found])


def fetch(data: Dataset, rows: Ints, names: Sequence[str]) -> list[pa.Table]:
    """Read some rows, given in rising order, as a table for each source that has any."""
    positions, tables = data.positions(rows), []
    for extent in data.extents:
        if len(own := positions[(positions >= 0) & (positions < extent.rows)]):
            tables.append(fetch_from(extent, own, names))
        positions = positions - extent.rows
    return tables


def keys_of(data: Dataset, rows: Ints) -> list[str]:
    """Read some rows' keys as they are written, for a message."""
    found = (row for table in fetch(data, rows, data.spec.key) for row in table.to_pylist())
    return [", ".join(map(str, row.values())) for row in found]


@dataclass
class _Fetching:
    shard: Shard
    wanted: pa.Schema
    rows: Ints  # counted from the shard's first
    threads: int


def fetch_from(extent: Extent, rows: Ints, names: Sequence[str]) -> pa.Table:
    """Read some rows of one source, opening only the readers that hold one of them."""
    source, starts = extent.source, starts_of(extent.counts)
    wanted = source.select(source.names.require_all(names, source.place))
    wanted = pa.schema(map(arrow.without_views, wanted))
    bounds = np.searchsorted(rows, starts)
    shards = extent.shards([source.readers[at] for at in np.flatnonzero(np.diff(bounds))])
    jobs = []
    for shard in shards:
        numbers = [reader.number for reader in shard.readers]
        shifts = starts[numbers] - starts_of(extent.counts[numbers])[:-1]
        own = [
            rows[bounds[at] : bounds[at + 1]] - shift
            for at, shift in zip(numbers, shifts, strict=True)
        ]
        jobs.append(_Fetching(shard, wanted, np.concatenate(own), threads_each(len(shards))))
    tables = [table for own in source.run(fetch_rows, jobs) for table in own]
    return pa.concat_tables(tables).rename_columns(list(names))


def fetch_rows(job: _Fetching) -> list[pa.Table]:
    def holding() -> Iterator[tuple[Batch, Ints]]:
        start = 0
        for batch in job.shard.batches(job.wanted):
            low, high = np.searchsorted(job.rows, [start, start + batch.rows])
            if high > low:
                yield batch, job.rows[low:high] - start
            if high == len(job.rows):
                return
            start += batch.rows

    return list(
        streamed(lambda pair: pair[0].take(pair[1]), holding(), job.shard.threads(job.threads))
    )
