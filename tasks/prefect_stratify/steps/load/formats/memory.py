"""Rows that are already in memory."""

from collections.abc import Callable, Iterator, Sequence

import pyarrow as pa

from .base import PIECE_ROWS, Piece, Segment, TablePiece


class MemorySegment(Segment):
    sample_bytes = 1 << 62

    def __init__(
        self, place: str, schema: pa.Schema, rows: range, read: Callable[[list[str]], pa.Table]
    ) -> None:
        super().__init__(place, schema, len(rows))
        self._rows, self._read = rows, read

    def pieces(self, wanted: pa.Schema, counts: Sequence[int] = ()) -> Iterator[Piece]:
        table = self._table(wanted)
        for start in range(0, table.num_rows, 2 * PIECE_ROWS):
            rows = table.slice(start, 2 * PIECE_ROWS)
            yield TablePiece(rows, rows.num_rows, None if start else self._table)

    def _table(self, wanted: pa.Schema, share: float = 1) -> pa.Table:
        table = self._read(self.own(wanted)).slice(self._rows.start, len(self._rows))
        return self.conform(table, wanted)
