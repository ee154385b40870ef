"""The form that parts take: their format, and what of the source's form they keep."""

from dataclasses import dataclass, field, replace
from typing import Any, Literal

import pyarrow as pa

from ...core import arrow
from ...core.errors import StratifyError
from ...storage import storage_errors
from ..load import Source
from ..load.formats import Piece, Segment
from ..load.formats.text import Dialect, TextSegment
from .lines import csv_lines, json_lines, refuse_unwritable
from .retyping import Kinds, kinds_in, retyped, types_of

Format = Literal["parquet", "csv", "jsonl"]


def format_of(source: Source) -> Format:
    formats = {segment.format for segment in source.segments}
    return formats.pop() if len(formats) == 1 else "parquet"


@dataclass
class Output:
    format: Format
    read: pa.Schema  # how the source's columns are read
    schema: pa.Schema  # what readers of the parts see
    types: dict[str, pa.DataType] = field(default_factory=dict)  # for columns that were text
    dialect: Dialect = field(default_factory=Dialect)
    storing: Any = None

    @classmethod
    def of(cls, source: Source, format: Format | None) -> "Output":
        schema, segments = source.schema(), source.segments
        read = pa.schema(map(arrow.without_views, source.select(schema.names)))
        output = cls(format or format_of(source), read, schema, storing=source.storing)
        if output.format != "csv" and format_of(source) == "csv":
            hive = {name for segment in segments for name in segment.constants}
            own = pa.schema(each for each in read if each.name not in hive)
            output.types = types_of(
                source.runner(kinds_of_shard, [(s, own) for s in source.shards])
            )
            output.schema = retyped(pa.Table.from_batches([], schema), output.types).schema
        if output.format != "parquet":
            refuse_unwritable(schema, output.format)
            output.dialect = output._dialect(segments)
        for segment in segments:
            if (rounded := getattr(segment, "rounded", None)) and not output.copies(segment):
                raise StratifyError(
                    f"The column {rounded[0]!r} in {segment.place} holds integers too long for the "
                    "floats beside them, and converting would round them. Keep format='jsonl'."
                )
        return output

    @property
    def suffix(self) -> str:
        return "tsv" if self.format == "csv" and self.dialect.delimiter == "\t" else self.format

    def copies(self, segment: Segment) -> bool:
        """Whether a file's lines can go to the parts as they are."""
        if (
            not isinstance(segment, TextSegment)
            or segment.format != self.format
            or segment.constants
        ):
            return False
        theirs, ours = segment.dialect, self.dialect
        same_marks = (theirs.delimiter, theirs.line_end) == (ours.delimiter, ours.line_end)
        return self.format == "jsonl" or (same_marks and segment.schema.names == self.schema.names)

    def rows(self, segment: Segment, piece: Piece) -> pa.Table | pa.Array:
        """A piece as a table for Parquet, or as lines for text."""
        if self.copies(segment):
            return piece.lines()
        table = retyped(piece.table(), self.types)
        if self.format == "parquet":
            return table
        columns = [arrow.whole(column) for column in table.columns]
        if self.format == "csv":
            return csv_lines(columns, self.dialect)
        return json_lines(table.column_names, columns, self.dialect)

    def _dialect(self, segments: list[Segment]) -> Dialect:
        """The first like file's. Files that differ in encoding give UTF-8, which holds them all."""
        texts = [s for s in segments if isinstance(s, TextSegment) and s.format == self.format]
        dialect = self.dialect = texts[0].dialect if texts else Dialect()
        foreign = len(texts) < len(segments) or any(each.constants for each in segments)
        if len({each.dialect.encoding for each in texts}) > 1 or (
            foreign and "16" not in dialect.encoding
        ):
            dialect = replace(dialect, encoding="utf-8")
        if self.format == "csv" and not (texts and self.copies(texts[0])):
            header = csv_lines([arrow.texts([name]) for name in self.schema.names], dialect)
            dialect = replace(dialect, header=header[0].as_py())
        return dialect


def kinds_of_shard(job: tuple[list[Segment], pa.Schema]) -> Kinds:
    shard, wanted = job
    with storage_errors(f"read {shard[0].place}"):
        return kinds_in(piece.table() for segment in shard for piece in segment.pieces(wanted))
