"""Arrow IPC files and streams, Feather included."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import pyarrow as pa

from ..columns import check_header
from ..file import File
from ..notes import named_range, with_index
from ..readers import BATCH_ROWS, Batch, Opening, Reader, TableBatch, parsing


class IpcReader(Reader):
    def __init__(self, file: File) -> None:
        self._file = file
        with self._opened([]) as (schema, _):
            check_header(schema.names, file.place)
        super().__init__(file.place, schema, file.size)
        if index := named_range(schema):
            with self._opened([0]) as (_, batches):
                if sum(map(len, batches)) == len(index[1]):
                    self.schema, self.index = with_index(schema, index[0]), index[1]

    def batches(self, wanted: pa.Schema, marks: Sequence[Any] = ()) -> Iterator[Batch]:
        done, fields = 0, sorted(map(self.schema.get_field_index, self.own(wanted)))
        with self._opened(fields) as (_, batches):
            for stored in batches:
                for start in range(0, len(stored), BATCH_ROWS):
                    rows = pa.Table.from_batches([stored.slice(start, BATCH_ROWS)])
                    batch = TableBatch(self.conform(rows, wanted, done), [self])
                    batch.weight = rows.nbytes * len(self.schema) / len(fields)
                    done += len(rows)
                    yield batch

    @contextmanager
    def _opened(self, fields: list[int]) -> Iterator[tuple[pa.Schema, Iterator[pa.RecordBatch]]]:
        options = pa.ipc.IpcReadOptions(included_fields=fields, use_threads=False)
        with parsing(self._file.place, "Arrow"), self._file.location.open() as stream:
            seekable = stream.read(6) == b"ARROW1"
            stream.seek(0)
            if seekable:
                reader = pa.ipc.open_file(stream, options=options)
                yield reader.schema, map(reader.get_batch, range(reader.num_record_batches))
            else:
                reader = pa.ipc.open_stream(stream, options=options)
                yield reader.schema, iter(reader)


def open_file(file: File, opening: Opening, last: Reader | None) -> list[Reader]:
    return [IpcReader(file)]
