"""One pass over a source, that keeps of each batch only what is asked for."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

import pyarrow as pa

from ..core import arrow
from ..core.arrays import Ints
from ..core.parallel import advance, streamed, threads_each
from ..tables import Batch, Shard, Source
from .sample import Sampling

T = TypeVar("T")
Columns = dict[str, pa.Array]


@dataclass
class Found(Generic[T]):
    """What one batch holds."""

    counts: dict[int, int]  # rows, by their reader's number
    empty_rows: int
    marks: Any
    kept: T
    sample: tuple[Ints, pa.Table] | None

    @property
    def rows(self) -> int:
        return sum(self.counts.values())


@dataclass
class Job(Generic[T]):
    shard: Shard
    wanted: pa.Schema
    names: Mapping[str, str]
    keep: Callable[[Columns], T]
    sampling: Sampling | None
    total: float
    threads: int


def scan(
    source: Source,
    names: Sequence[str],
    keep: Callable[[Columns], T],
    *,
    sample: bool = False,
    shards: Sequence[Shard] | None = None,
) -> list[Found[T]]:
    """Make one pass over a source.

    `keep` gets the columns under these names, however the source spells them.
    """
    own = dict(zip(names, source.names.require_all(names, source.place), strict=True))
    wanted = source.select(list(dict.fromkeys(own.values())) or source.names.all[:1])
    shards = source.shards() if shards is None else shards
    total, threads = sum(shard.weight for shard in shards) or 1, threads_each(len(shards))
    sampling = Sampling.of(source) if sample else None
    jobs = [Job(shard, wanted, own, keep, sampling, total, threads) for shard in shards]
    return [found for shard in source.run(scan_shard, jobs) for found in shard]


def scan_shard(job: Job[T]) -> list[Found[T]]:
    def scanned(batch: Batch) -> Found[T]:
        table = batch.table()
        held = dict(zip(table.column_names, map(arrow.whole, table.columns), strict=True))
        kept = job.keep({name: held[own] for name, own in job.names.items()})
        counts = {each.number: n for each, n in zip(batch.readers, batch.counts, strict=True)}
        advance("Reading", batch.weight / job.total)
        sample = job.sampling.take(batch) if job.sampling else None
        return Found(counts, batch.empty_rows, batch.marks, kept, sample)

    threads = job.shard.threads(job.threads)
    return list(streamed(scanned, job.shard.batches(job.wanted), threads))
