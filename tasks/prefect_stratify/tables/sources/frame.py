"""A table in memory."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import pyarrow as pa

from ...core.hashing import checksum, fingerprint
from ...core.parallel import on_threads
from ..columns import Names
from ..frames import frame_of, is_frame
from ..notes import matching
from ..readers import MemoryReader, Opening, Reader
from ..source import Source

_ROWS = 1 << 19


class FrameSource(Source):
    """Columns become Arrow's only when they are asked for, so none has a type before that."""

    steadfast = True

    def __init__(self, table: Any, opening: Opening) -> None:
        self.frame, self.opening, self.place = frame_of(table), opening, "the table"

    def open(self) -> list[Reader]:
        return self._readers(matching(self.frame.schema(strict=False), ()))

    @cached_property
    def readers(self) -> list[Reader]:
        return self._readers(pa.schema([(name, pa.null()) for name in self.frame.names]))

    @cached_property
    def names(self) -> Names:
        return Names(self.frame.names)

    def declared(self, names: Sequence[str]) -> pa.Schema:
        return self.frame.arrow(list(names)).schema

    def schema(self) -> pa.Schema:
        return matching(self.frame.schema(), ())

    @cached_property
    def content_hash(self) -> str:
        table = self.frame.arrow(self.frame.names)

        def hashed(start: int) -> str:
            rows = table.slice(start, _ROWS // 4).unify_dictionaries().combine_chunks()
            sink = pa.BufferOutputStream()
            with pa.ipc.new_stream(sink, rows.schema) as writer:
                writer.write(rows)
            return checksum(sink.getvalue())

        hashes = on_threads(hashed, range(0, table.num_rows, _ROWS // 4))
        return fingerprint([hashes, self.opening.reading.model_dump(exclude_none=True)])

    def _readers(self, schema: pa.Schema) -> list[Reader]:
        rows, found = range(len(self.frame)), []
        unnamed = self.frame.names[:1] == ["Unnamed: 0"]  # as pandas reads its saved row numbers
        numbered = unnamed and pa.types.is_integer(self.declared(self.frame.names[:1]).types[0])
        for number, start in enumerate(range(0, max(1, len(rows)), _ROWS)):
            reader = MemoryReader(self.place, schema, rows[start : start + _ROWS], self.frame.arrow)
            reader.number, reader.row_numbers = number, self.frame.names[:numbered]
            reader.categorical = self.frame.categorical
            found.append(reader)
        return list(found)


def open_source(given: Any, opening: Opening) -> Source | None:
    return FrameSource(given, opening) if is_frame(given) else None
