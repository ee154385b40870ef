"""Rows that can be read only once. They go to temporary Arrow files, which can be read again."""

import re
from abc import abstractmethod
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pyarrow as pa
import xxhash

from ...core import arrow
from ...core.arrays import Words
from ...core.errors import StratifyError, quoted
from ...core.hashing import fingerprint
from ...core.parallel import streamed
from ...storage import storage_errors
from .. import readers
from ..columns import check_header
from ..formats.ipc import IpcReader
from ..hashes import exact_words
from ..readers import BATCH_BYTES, BATCH_ROWS, Opening, Reader
from ..source import Source
from .listing import Scratch

_UNWRITABLE = re.compile(r"_union<|month_day_nano_interval")


@dataclass
class Spool:
    scratch: Scratch = field(default_factory=Scratch)
    counts: list[int] = field(default_factory=list)  # each file's rows
    types: list[str] = field(default_factory=list)
    in_order: xxhash.xxh3_128 = field(default_factory=xxhash.xxh3_128)
    in_any_order: int = 0


class SpooledSource(Source):
    ordered = True  # whether the same rows in another order are another input

    def __init__(self, place: str, opening: Opening) -> None:
        self.place, self.opening = place, opening

    @abstractmethod
    def batches(self) -> Iterator[pa.RecordBatch]:
        """Every row, in one batch at least."""

    def open(self) -> list[Reader]:
        found: list[Reader] = []
        for at, rows in enumerate(self.spool.counts):
            found.append(reader := IpcReader(self.spool.scratch.file(str(at), self.place)))
            reader.rows, reader.portable = rows, False
        return found

    @cached_property
    def content_hash(self) -> str:
        return self.order_hash if self.ordered else self._hash(self.spool.in_any_order)

    @cached_property
    def order_hash(self) -> str:
        return self._hash(self.spool.in_order.hexdigest())

    @cached_property
    def spool(self) -> Spool:
        return self.spooled(self.batches())

    def spooled(self, batches: Iterator[pa.RecordBatch]) -> Spool:
        spool, size = Spool(), float("inf")
        with storage_errors("write to the temporary folder"), ExitStack() as file:
            for batch, words in streamed(_with_words, self._cut(batches), 1):
                if size > readers.SHARD_BYTES:
                    file.close()
                    path = (spool.scratch.folder / str(len(spool.counts))).path
                    sink = file.enter_context(pa.OSFile(path, "wb"))
                    writer = file.enter_context(pa.ipc.new_stream(sink, batch.schema))
                    spool.counts.append(0)
                    spool.types = [f"{each.name}: {each.type}" for each in batch.schema]
                writer.write(batch)
                size = sink.tell()
                spool.counts[-1] += len(batch)
                spool.in_order.update(words.data)
                spool.in_any_order = (spool.in_any_order + int(words.sum())) % 2**64
        return spool

    def _cut(self, batches: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        schema = None
        for batch in batches:
            if schema is None:
                check_header(batch.schema.names, self.place)
                if odd := [f for f in batch.schema if _UNWRITABLE.search(str(f.type))]:
                    raise StratifyError(
                        f"The column {quoted(odd[0].name)} holds {odd[0].type}, which files "
                        "cannot. Cast it to text or to a number, or leave it out."
                    )
                fields = map(arrow.widened, map(arrow.without_views, batch.schema))
                schema = pa.schema(fields, batch.schema.metadata)
            rows = min(BATCH_ROWS, 1 + len(batch) * BATCH_BYTES // (4 * batch.nbytes + 1))
            for start in range(0, max(1, len(batch)), rows):
                some = batch.slice(start, rows)
                yield some if some.schema.equals(schema) else some.cast(schema)

    def _hash(self, rows: object) -> str:
        reading = self.opening.reading.model_dump(exclude_none=True, exclude={"query"})
        return fingerprint([rows, self.spool.types, reading])


def with_schema(reader: pa.RecordBatchReader) -> Iterator[pa.RecordBatch]:
    """A reader's batches, after an empty one that has its columns even if no other follows."""
    yield pa.record_batch([pa.nulls(0, kind) for kind in reader.schema.types], reader.schema)
    yield from reader


def _with_words(batch: pa.RecordBatch) -> tuple[pa.RecordBatch, Words]:
    return batch, exact_words(batch.to_struct_array()) if len(batch) else np.empty(0, np.uint64)
