"""Parquet files, a few row groups to a segment."""

import math
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, field
from itertools import groupby
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from ....core import arrow
from ....storage import Location
from ..names import check_header
from ..pandas_notes import counted_index
from .base import PIECE_BYTES, PIECE_ROWS, SHARD_BYTES, Opening, Piece, Segment, TablePiece, parsing

_SMALL_BYTES = 4 << 20  # fetched in one request, not column by column
_BUNDLED_FILES, _BUNDLED_BYTES = 64, 1 << 18
_WIDTHS = {"INT32": 4, "FLOAT": 4, "INT64": 8, "DOUBLE": 8}
_CODECS = {"UNCOMPRESSED": "none", "LZ4_RAW": "lz4", "UNKNOWN": "lz4"}


@dataclass
class Storing:
    """How a file stores its columns, where that paid off. Its parts are stored the same way."""

    dictionaries: list[str] = field(default_factory=list)
    codecs: dict[str, str] = field(default_factory=dict)
    batch_rows: int = 1024
    int96: bool = False
    integer_decimals: bool = False


class ParquetSegment(Segment):
    def __init__(
        self,
        file: Location,
        size: int,
        schema: pa.Schema,
        footer: Any,
        groups: list[int],
        unit: str,
    ) -> None:
        sizes = [footer.row_group(group) for group in groups]
        self.rows = sum(group.num_rows for group in sizes)
        schema, index = counted_index(schema, footer.num_rows)
        self.index = index and index[sum(footer.row_group(g).num_rows for g in range(groups[0])) :]
        super().__init__(str(file), schema, size * self.rows / max(1, footer.num_rows))
        self.file, self.size, self.groups, self.int96_unit = file, size, groups, unit
        # Thousands of small files are quicker if each footer is parsed once.
        self.footer = footer if footer.serialized_size < 1 << 13 else None
        self.row_bytes = sum(group.total_byte_size for group in sizes) / max(1, self.rows)
        whole_and_plain = 0 < self.rows == footer.num_rows and not (self.index or _nested(schema))
        largest = max(size, self.rows * max(8, self.row_bytes))
        self.is_small = file.local and whole_and_plain and largest < _BUNDLED_BYTES

    def pieces(self, wanted: pa.Schema, counts: Sequence[int] = ()) -> Iterator[Piece]:
        # Every batch costs a call for each column, so a wide table gets more bytes to a batch.
        budget = max(PIECE_BYTES, len(wanted) << 17)
        rows = max(1, min(PIECE_ROWS, self.rows, int(budget / max(1, self.row_bytes))))
        for at, table in enumerate(self._batches(wanted, rows)):
            weight = self.weight * table.num_rows / self.rows
            yield TablePiece(table, weight, None if at else self._head)

    def opened(self, coded: list[str]) -> AbstractContextManager[pq.ParquetFile]:
        return _opened(
            self.file,
            self.size,
            read_dictionary=coded,
            metadata=self.footer,
            coerce_int96_timestamp_unit=self.int96_unit,
            buffer_size=(1 << 18) if self.file.local else 0,
            pre_buffer=not self.file.local,
        )

    def _head(self, wanted: pa.Schema, share: float) -> pa.Table:
        # A reader holds a page and a dictionary for each column, so take a few columns at a time.
        fields, rows = list(wanted), math.ceil(self.rows * share)
        heads = (
            next(self._batches(pa.schema(fields[at : at + 32]), rows))
            for at in range(0, len(fields), 32)
        )
        return pa.Table.from_arrays(
            [column for head in heads for column in head.columns], schema=wanted
        )

    def _batches(self, wanted: pa.Schema, rows: int) -> Iterator[pa.Table]:
        if not self.rows:
            return
        columns, index = self.own(wanted), self.index
        if index and self.schema.names[-1] in columns:
            columns = [
                name for name in columns if name != self.schema.names[-1]
            ] or self.schema.names[:1]
        with self.opened(_coded(wanted, columns)) as reader:
            # Arrow cannot join two row groups' dictionaries into one batch of a nested column.
            for groups in [[g] for g in self.groups] if _nested(wanted) else [self.groups]:
                for batch in reader.iter_batches(rows, groups, columns, use_threads=False):
                    table = pa.Table.from_batches([batch])
                    if index:
                        own, index = index[: len(table)], index[len(table) :]
                        values = arrow.from_numpy(np.arange(own.start, own.stop, own.step))
                        table = table.append_column(self.schema.names[-1], values)
                    yield self.conform(table, wanted)

    def storing(self) -> Storing:
        with _opened(self.file, self.size) as reader:
            footer = reader.metadata
        storing = Storing(batch_rows=max(64, min(1 << 14, int((4 << 20) / max(1, self.row_bytes)))))
        leaves = [footer.schema.column(at) for at in range(footer.num_columns)]
        # Far dates are safer as the usual timestamps, which no reader overflows.
        storing.int96 = (
            self.int96_unit == "ns"
            and any(leaf.physical_type == "INT96" for leaf in leaves)
            and all(leaf.logical_type.type != "TIMESTAMP" for leaf in leaves)
        )
        storing.integer_decimals = any(
            leaf.logical_type.type == "DECIMAL" and leaf.physical_type.startswith("INT")
            for leaf in leaves
        )
        for at in range(footer.num_columns if self.groups else 0):
            chunk = footer.row_group(self.groups[0]).column(at)
            packed, unpacked = chunk.total_compressed_size, chunk.total_uncompressed_size
            codec = _CODECS.get(chunk.compression, chunk.compression.lower())
            storing.codecs[chunk.path_in_schema] = "none" if packed > 0.97 * unpacked else codec
            if _dictionary_pays(chunk):
                storing.dictionaries.append(chunk.path_in_schema)
        return storing


class ParquetBundle(Segment):
    """Small files that are alike, read as one, so that work on their rows is not done per file."""

    def __init__(self, members: list[ParquetSegment]) -> None:
        first = members[0]
        super().__init__(first.place, first.schema, sum(member.weight for member in members))
        self.members, self.constants = members, first.constants

    def pieces(self, wanted: pa.Schema, counts: Sequence[int] = ()) -> Iterator[Piece]:
        yield TablePiece(self._head(wanted, 1), self.weight, self._head)

    def files(self, rows: int) -> list[tuple[str, int]]:
        return [(member.place, member.rows) for member in self.members]

    def _head(self, wanted: pa.Schema, share: float) -> pa.Table:
        columns, tables = self.own(wanted), []
        coded = _coded(wanted, columns)
        for member in self.members[: math.ceil(share * len(self.members))]:
            with member.opened(coded) as reader:
                tables.append(reader.read(columns, use_threads=False))
        return self.conform(pa.concat_tables(tables).unify_dictionaries().combine_chunks(), wanted)


def bundled(segments: list[Segment]) -> list[Segment]:
    """The same rows, with runs of small local files in bundles."""

    def kind(segment: Segment) -> object:
        small = isinstance(segment, ParquetSegment) and segment.is_small
        return (segment.schema, segment.constants) if small else segment

    joined: list[Segment] = []
    for _, group in groupby(segments, kind):
        alike: list[Any] = list(group)
        runs = (alike[at : at + _BUNDLED_FILES] for at in range(0, len(alike), _BUNDLED_FILES))
        joined += [ParquetBundle(run) if run[1:] else run[0] for run in runs]
    return joined


def _coded(wanted: pa.Schema, columns: list[str]) -> list[str]:
    coded = {each.name for each in wanted if pa.types.is_dictionary(each.type)}
    return [name for name in columns if name in coded]


def _nested(schema: pa.Schema) -> bool:
    return any(each.type.num_fields for each in schema)


def _dictionary_pays(chunk: Any) -> bool:
    """Writers try a dictionary on every column, and give up when it is full."""
    if not chunk.has_dictionary_page:
        return any("DICTIONARY" in encoding for encoding in chunk.encodings)
    dictionary = chunk.data_page_offset - chunk.dictionary_page_offset
    rest = chunk.total_compressed_size - dictionary
    squeeze = chunk.total_uncompressed_size / max(1, chunk.total_compressed_size)
    indexed = rest <= 2.5 * chunk.num_values + 256  # no value has fallen back to plain
    width = _WIDTHS.get(chunk.physical_type, 16)
    return bool(indexed and dictionary * squeeze < min(1 << 20, width * chunk.num_values / 4 + 64))


@contextmanager
def _opened(file: Location, size: int, **options: Any) -> Iterator[pq.ParquetFile]:
    with (
        parsing(str(file), "Parquet"),
        pa.BufferReader(file.read()) if size < _SMALL_BYTES else file.open() as stream,
    ):
        yield pq.ParquetFile(stream, **options)


def segments(file: Location, size: int, opening: Opening) -> list[Segment]:
    with _opened(file, size) as reader:
        footer, schema = reader.metadata, reader.schema_arrow
    check_header(schema.names, str(file))
    if (unit := _int96_unit(file, size, footer)) != "ns":
        with _opened(file, size, coerce_int96_timestamp_unit=unit) as reader:
            schema = reader.schema_arrow
    runs: list[list[int]] = [[]]
    held = 0
    for group in range(footer.num_row_groups):
        if held >= SHARD_BYTES:
            runs.append([])
            held = 0
        runs[-1].append(group)
        held += max(footer.row_group(group).total_byte_size, 8 * footer.row_group(group).num_rows)
    return [ParquetSegment(file, size, schema, footer, groups, unit) for groups in runs]


def _int96_unit(file: Location, size: int, footer: Any) -> str:
    """Nanoseconds, unless a date such as 9999-12-31 would overflow them without a word."""
    leaves = (footer.schema.column(at) for at in range(footer.num_columns))
    if not (paths := [leaf.path for leaf in leaves if leaf.physical_type == "INT96"]):
        return "ns"
    with _opened(file, size, coerce_int96_timestamp_unit="ms") as reader:
        for batch in reader.iter_batches(PIECE_ROWS, columns=paths):
            times = (
                leaf
                for column in batch.columns
                for leaf in arrow.leaves(column)
                if arrow.is_moment(leaf.type)
            )
            if any(arrow.largest_size(leaf.cast(pa.int64())) > 2**63 // 10**6 for leaf in times):
                return "us"
    return "ns"
