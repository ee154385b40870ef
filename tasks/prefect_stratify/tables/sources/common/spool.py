"""Rows that can be read only once. They go to temporary Arrow files, which can be read again."""

from abc import abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from functools import cached_property

import pyarrow as pa
import xxhash

from ....core import arrow
from ....core.hashing import fingerprint
from ....storage import storage_errors
from ... import readers
from ...columns import check_header, refuse_unwritable
from ...formats.ipc import IpcReader
from ...readers import BATCH_BYTES, BATCH_ROWS, Opening, Reader
from ...source import Source
from .content import category_terms, row_hashes, schema_terms
from .scratch import Scratch


@dataclass
class Spool:
    scratch: Scratch
    counts: list[int]  # each file's rows
    types: str  # a hash of the columns' types and metadata
    in_order: str  # a hash of the rows
    in_any_order: int


class SpooledSource(Source):
    ordered = True  # whether the same rows in another order are another input
    type_names: Sequence[str] = ()  # the source's own, which may tell more than Arrow's

    def __init__(self, place: str, opening: Opening) -> None:
        self.place, self.opening = place, opening

    @abstractmethod
    def batches(self) -> Iterator[pa.RecordBatch]:
        """Give every row, in one batch at least. Later batches may have other types."""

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
        return self._hash(self.spool.in_order)

    @cached_property
    def spool(self) -> Spool:
        return self.spooled(self.batches())

    def spooled(self, batches: Iterator[pa.RecordBatch]) -> Spool:
        """Write the batches down, starting a new file when one is full or the types change."""
        counts: list[int] = []
        types, in_order, in_any_order = {}, xxhash.xxh3_128(), 0
        schema, size = None, 0
        with storage_errors("write to the temporary folder"), ExitStack() as file:
            scratch = Scratch()
            for batch in self._cut(batches):
                if size > readers.SHARD_BYTES or not _same(batch.schema, schema):
                    file.close()
                    schema, path = batch.schema, (scratch.folder / str(len(counts))).path
                    sink = file.enter_context(pa.OSFile(path, "wb"))
                    writer = file.enter_context(pa.ipc.new_stream(sink, schema))
                    counts.append(0)
                    types[fingerprint(schema_terms(schema))] = True
                writer.write(batch)
                size, hashes = sink.tell(), row_hashes(batch)
                counts[-1] += len(batch)
                types |= dict.fromkeys(category_terms(batch), True)
                in_order.update(hashes.data)
                in_any_order = (in_any_order + int(hashes.sum())) % 2**64
        return Spool(scratch, counts, fingerprint([*types]), in_order.hexdigest(), in_any_order)

    def _cut(self, batches: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        given = schema = None
        for batch in batches:
            if not _same(batch.schema, given):
                given, schema = batch.schema, self._storable(batch.schema)
            rows = min(BATCH_ROWS, 1 + len(batch) * BATCH_BYTES // (4 * batch.nbytes + 1))
            for start in range(0, max(1, len(batch)), rows):
                some = batch.slice(start, rows)
                yield some if some.schema.equals(schema) else some.cast(schema)

    def _storable(self, schema: pa.Schema) -> pa.Schema:
        check_header(schema.names, self.place)
        refuse_unwritable(schema)
        return pa.schema(map(arrow.widened, map(arrow.without_views, schema)), schema.metadata)

    def _hash(self, rows: object) -> str:
        reading = self.opening.reading.model_dump(exclude_none=True, exclude={"query"})
        return fingerprint([rows, self.spool.types, list(self.type_names), reading])


def _same(schema: pa.Schema, other: pa.Schema | None) -> bool:
    return other is not None and bool(schema.equals(other, check_metadata=True))
