"""A table in memory."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import pyarrow as pa

from ....core.hashing import checksum, fingerprint
from ....core.parallel import on_threads
from ...columns import Names
from ...frames import frame_of
from ...notes import matching
from ...readers import MemoryReader, Opening, Reader
from ...source import Source
from .content import category_terms, row_hashes, schema_terms

_ROWS, _HASHED_ROWS = 1 << 19, 1 << 16


class FrameSource(Source):
    """Columns become Arrow's only when they are asked for, so none has a type before that."""

    immutable = True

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
            batches = table.slice(start, _ROWS // 4).to_batches(_HASHED_ROWS)
            return checksum(b"".join(row_hashes(batch).tobytes() for batch in batches))

        first = table.to_batches()[:1]
        return fingerprint(
            [
                on_threads(hashed, range(0, table.num_rows, _ROWS // 4)),
                schema_terms(self.frame.schema(strict=False)),
                [category_terms(each, unordered_too=self.frame.lists_categories) for each in first],
                self.opening.reading.model_dump(exclude_none=True),
            ]
        )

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
