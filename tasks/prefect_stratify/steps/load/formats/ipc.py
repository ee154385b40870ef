"""Arrow IPC files and streams, Feather included."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import pyarrow as pa

from ....storage import Location
from ..names import check_header
from .base import PIECE_ROWS, Opening, Piece, Segment, TablePiece, parsing


class IpcSegment(Segment):
    def __init__(self, file: Location, size: int) -> None:
        with _opened(file) as (schema, _):
            check_header(schema.names, str(file))
        super().__init__(str(file), schema, size)
        self.file = file

    def pieces(self, wanted: pa.Schema, counts: Sequence[int] = ()) -> Iterator[Piece]:
        with _opened(self.file) as (_, batches):
            for batch in batches:
                for start in range(0, batch.num_rows, PIECE_ROWS):
                    yield self._piece(pa.table(batch.slice(start, PIECE_ROWS)), wanted)

    def _piece(self, rows: pa.Table, wanted: pa.Schema) -> Piece:
        def head(columns: pa.Schema, share: float) -> pa.Table:
            return self.conform(rows.slice(0, int(rows.num_rows * share) + 1), columns)

        return TablePiece(self.conform(rows, wanted), rows.nbytes, head)


@contextmanager
def _opened(file: Location) -> Iterator[tuple[pa.Schema, Iterator[pa.RecordBatch]]]:
    with parsing(str(file), "Arrow"), file.open() as stream:
        seekable = stream.read(6) == b"ARROW1"
        stream.seek(0)
        if seekable:
            reader = pa.ipc.open_file(stream)
            yield reader.schema, map(reader.get_batch, range(reader.num_record_batches))
        else:
            reader = pa.ipc.open_stream(stream)
            yield reader.schema, iter(reader)


def segments(file: Location, size: int, opening: Opening) -> list[Segment]:
    return [IpcSegment(file, size)]
