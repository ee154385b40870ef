"""Reading Parquet, a few row groups to a reader."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from ....core import arrow
from ....core.parallel import packed
from ... import readers
from ...columns import check_header
from ...file import File
from ...notes import named_range, unpacked_schema, with_index
from ...readers import (
    BATCH_BYTES,
    BATCH_ROWS,
    SMALL_BYTES,
    Batch,
    Opening,
    Reader,
    TableBatch,
    parsing,
)
from .storing import Storing, storing_of

_WHOLE_BYTES = 1 << 16  # under this, reading a file whole is quicker than seeking its footer
_UNWRITABLE = re.compile(r"^ +\w+ \S+ field_id=\S+ (.+) \((Interval|Variant)\b", re.MULTILINE)


@dataclass
class _Columns:
    """What a footer says of the columns. Files that agree in it share one."""

    stored: Any
    notes: dict[bytes, bytes] | None
    schema: pa.Schema
    int96: list[str]
    fragile: dict[str, str]
    categorical: list[str]
    nested: bool

    @classmethod
    def of(cls, opened: pq.ParquetFile, place: str) -> "_Columns":
        stored, schema = opened.metadata.schema, opened.schema_arrow
        check_header(schema.names, place)
        printed = str(stored)
        leaves = map(stored.column, range(len(stored) if " int96 " in printed else 0))
        fragile = {
            name: f"is of Parquet's type {kind.upper()}, which Arrow cannot write again. "
            "Cast it to text or to a number, or use format='assignment'."
            for name, kind in _UNWRITABLE.findall(printed)
        }
        int96 = [leaf.path for leaf in leaves if leaf.physical_type == "INT96"]
        # Arrow gives only categories of text back as a dictionary.
        noted = unpacked_schema((opened.metadata.metadata or {}).get(b"ARROW:schema", b""))
        categorical = [each.name for each in noted if pa.types.is_dictionary(each.type)]
        nested = any(each.type.num_fields for each in schema)
        return cls(stored, opened.metadata.metadata, schema, int96, fragile, categorical, nested)


class ParquetReader(Reader):
    int96_unit = "ns"

    def __init__(self, file: File, columns: _Columns, footer: Any, groups: list[int]) -> None:
        sizes = [footer.row_group(group) for group in groups]
        self.rows: int = sum(group.num_rows for group in sizes)
        super().__init__(
            file.place, columns.schema, file.size * self.rows / max(1, footer.num_rows)
        )
        self._file, self._groups = file, groups
        self._nested, self.fragile = columns.nested, columns.fragile
        self.categorical = columns.categorical
        self.columns: _Columns | None = columns
        self._footer = footer
        self._row_bytes = sum(group.total_byte_size for group in sizes) / max(1, self.rows)
        largest = max(file.size, self.rows * max(8, self._row_bytes))
        if 0 < self.rows == footer.num_rows and largest < SMALL_BYTES and not columns.nested:
            self.joins = "parquet" if file.near else None

    def __getstate__(self) -> dict[str, Any]:
        """Pickle without the footer, which can be too large to send with each reader."""
        return {**vars(self), "_footer": None, "columns": None}

    def batches(self, wanted: pa.Schema, marks: Sequence[Any] = ()) -> Iterator[Batch]:
        # Every batch costs a call for each column, so a wide table gets more bytes to a batch.
        budget = max(BATCH_BYTES, min(len(wanted) << 17, 64 << 20), len(wanted) << 15)
        narrow = all(pa.types.is_primitive(t) or pa.types.is_dictionary(t) for t in wanted.types)
        row_bytes = 8 * len(wanted) if narrow else max(1, self._row_bytes)
        for table in self._tables(wanted, min(BATCH_ROWS, int(budget / row_bytes))):
            yield TableBatch(table, [self])

    def joined(self, readers: Sequence[Any], wanted: pa.Schema) -> Batch:
        tables, schema, own, coded = [], None, [], []
        for each in readers:
            if each.schema is not schema:
                schema, own = each.schema, each.own(wanted)
                coded = _coded(wanted, own)
            with each._opened(coded, whole=True) as opened:
                tables.append(each.conform(opened.read(own, use_threads=False), wanted))
        table = pa.concat_tables(tables).unify_dictionaries().combine_chunks()
        return TableBatch(table, readers, [each.rows for each in readers])

    def head(self, wanted: pa.Schema, rows: int) -> pa.Table:
        return next(self._tables(wanted, rows), None) or pa.Table.from_batches([], wanted)

    def style(self) -> Storing:
        return self._storing

    def coded(self) -> Sequence[str]:
        return self._storing.dictionaries

    @cached_property
    def _storing(self) -> Storing:
        with self._opened([]) as opened:
            return storing_of(opened.metadata, self._groups, self._row_bytes, self.int96_unit)

    def _tables(self, wanted: pa.Schema, rows: int) -> Iterator[pa.Table]:
        if not self.rows:
            return
        done, own, rows = 0, self.own(wanted), max(1, min(rows, self.rows))
        with self._opened(_coded(wanted, own), whole=2 * len(own) > len(self.schema)) as opened:
            # Arrow cannot join two row groups' dictionaries into one batch of a nested column.
            for groups in [[g] for g in self._groups] if self._nested else [self._groups]:
                for batch in opened.iter_batches(rows, groups, own, use_threads=False):
                    yield self.conform(pa.Table.from_batches([batch]), wanted, done)
                    done += len(batch)

    def _opened(self, coded: list[str], whole: bool = False) -> Any:
        local = self._file.near
        return _opened(
            self._file,
            whole and self._file.size < (SMALL_BYTES if local else 4 << 20),
            read_dictionary=coded,
            metadata=self._footer,
            coerce_int96_timestamp_unit=self.int96_unit,
            buffer_size=(1 << 18) if local else 0,
            pre_buffer=not local,
        )


def open_file(file: File, opening: Opening, last: Any) -> list[Reader]:
    with _opened(file, file.near and file.size < _WHOLE_BYTES) as opened:
        footer, columns = opened.metadata, last and last.columns
        if not (
            columns and columns.stored.equals(footer.schema) and columns.notes == footer.metadata
        ):
            columns = _Columns.of(opened, file.place)
    sizes = map(footer.row_group, range(footer.num_row_groups))
    weights = [max(group.total_byte_size, 8 * group.num_rows) for group in sizes]
    runs = packed(range(len(weights)), weights.__getitem__, 1.5 * readers.SHARD_BYTES) or [[]]
    found = [ParquetReader(file, columns, footer, groups) for groups in runs]
    schema, fixed = columns.schema, {}
    if far := bool(columns.int96) and _has_far_dates(file, columns.int96):
        with _opened(file, coerce_int96_timestamp_unit="us") as opened:
            schema = opened.schema_arrow
        fixed = {each.name: each.type for each in schema if each not in list(columns.schema)}
    index, start = named_range(schema), 0
    for reader in found:
        reader.schema, reader.fixed, reader.int96_unit = schema, fixed, "us" if far else "ns"
        if index and len(index[1]) == footer.num_rows:
            reader.schema, reader.index = with_index(schema, index[0]), index[1][start:]
        start += reader.rows
    return list(found)


def _coded(wanted: pa.Schema, columns: list[str]) -> list[str]:
    coded = {each.name for each in wanted if pa.types.is_dictionary(each.type)}
    return [name for name in columns if name in coded]


@contextmanager
def _opened(file: File, whole: bool = False, **options: Any) -> Iterator[pq.ParquetFile]:
    with (
        parsing(file.place, "Parquet"),
        pa.BufferReader(file.read()) if whole else file.open() as stream,
    ):
        yield pq.ParquetFile(stream, **options)


def _has_far_dates(file: File, paths: list[str]) -> bool:
    """Tell whether a date such as 9999-12-31 would overflow nanoseconds, without a word."""
    with _opened(file, coerce_int96_timestamp_unit="ms") as opened:
        return any(
            arrow.largest_size(leaf.cast(pa.int64())) > 2**63 // 10**6
            for batch in opened.iter_batches(BATCH_ROWS, columns=paths)
            for column in batch.columns
            for leaf in arrow.leaves(column)
            if arrow.is_moment(leaf.type)
        )
