"""JSON Lines. Text that looks like a date stays text, and long integers stay exact."""

from bisect import bisect_left
from collections.abc import Callable
from contextlib import suppress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.json

from ....core.arrow import bytes_of, largest_size, leaves, slices
from ....core.errors import StratifyError
from ....core.parallel import THREADS, streamed
from ....storage import Location
from ..names import check_header, unite
from .base import Opening, Segment
from .records import Grammar
from .text import TextPiece, TextSegment

_LONG_INTEGER, _HUGE_INTEGER = r"-?\d{16,}", r"(?:-9\d{18}|-?\d{20,})"


class JsonSegment(TextSegment):
    format = "jsonl"

    def find_columns(self) -> None:
        """Any row may bring a new column, so this takes a pass of its own."""
        if self.head.lstrip().startswith(b"["):
            raise StratifyError(
                f"{self.place} is one JSON array. Save it with an object on each line."
            )
        del self.head
        self.used = {"encoding": self.dialect.encoding}
        found = list(streamed(self._infer, self.pieces(self.schema), THREADS))
        self.schema = unite([(f"{self.place} from byte {at:,}", schema) for at, schema, _ in found])
        # Whether some integer is too long for the column of floats that it stands in.
        self.rounded = sorted({name for *_, names in found for name in names})
        self.rounded = [
            name for name in self.rounded if "double" in str(self.schema.field(name).type)
        ]
        check_header(self.schema.names, self.place)

    def parse(self, block: TextPiece, data: bytearray | pa.Buffer, wanted: pa.Schema) -> pa.Table:
        own = pa.schema([self.schema.field(name) for name in self.own(wanted)])
        return self.conform(self._read(block, data, own), wanted)

    def _infer(self, block: TextPiece) -> tuple[int, pa.Schema, list[str]]:
        rows = block.filled_rows(block.data)[0]
        if not len(rows):
            return block.offset, pa.schema([]), []
        data = pa.py_buffer(bytes_of(rows)[0])
        table = self._read(block, data, None)
        fields = [_retyped(field, _text_for_times) for field in table.schema]
        long = []
        if _may_hold(_LONG_INTEGER, data):
            long = [name for name in table.column_names if _has_long(table[name].combine_chunks())]
        for at, field in enumerate(fields):
            if field.name in long and field.type == pa.float64():
                exact = field.with_type(pa.decimal128(38, 0))
                with suppress(pa.ArrowInvalid):
                    _read(data, pa.schema([exact]))
                    fields[at] = exact
        return block.offset, pa.schema(fields), long

    def _read(self, block: TextPiece, data: pa.Buffer, schema: pa.Schema | None) -> pa.Table:
        try:
            return _read(data, schema)
        except pa.ArrowException as error:
            reason = str(error).removeprefix("JSON parse error: ").partition(" in row ")[0]
        rows, starts, _ = block.filled_rows(block.data)

        def fails(last: int) -> bool:
            with suppress(pa.ArrowException):
                _read(pa.py_buffer(bytes_of(rows[: last + 1])[0]), schema)
                return False
            return True

        first = min(bisect_left(range(len(rows)), True, key=fails), len(rows) - 1)
        raise StratifyError(
            f"{block.line_at(int(starts[first]))} cannot be read as JSON Lines: "
            f"{reason.rstrip('.')}. "
            "Each line must be one object, and each key must keep one type."
        )


def _read(data: pa.Buffer, schema: pa.Schema | None) -> pa.Table:
    # Arrow refuses Python's NaN, and an integer past 64 bits unless it ends like a decimal.
    for value, respelled in (("NaN", "null"), (_HUGE_INTEGER, r"\2.0")):
        if _may_hold(value, data):
            data = _respelled(data, value, respelled)
    return pyarrow.json.read_json(
        pa.BufferReader(data),
        pyarrow.json.ReadOptions(use_threads=False, block_size=len(data) + 1),
        pyarrow.json.ParseOptions(schema, False, "infer" if schema is None else "ignore"),
    )


def _may_hold(value: str, data: pa.Buffer) -> bool:
    whole = slices(data, np.array([0, len(data)])).cast(pa.binary())
    return bool(pc.match_substring_regex(whole, rf"[:,\[]\s*{value}\s*[,}}\]]")[0].as_py())


def _respelled(data: pa.Buffer, value: str, respelled: str) -> pa.Buffer:
    """Replace a value wherever it stands outside quotes."""
    rows = slices(data, Grammar(ord("\n"), None).line_starts(bytearray(data)))
    pattern = rf'^((?:[^"]|"(?:[^"\\]|\\.)*")*?[:,\[]\s*)({value})(\s*[,}}\]])'
    while not rows.equals(
        changed := pc.replace_substring_regex(rows, pattern, rf"\1{respelled}\3")
    ):
        rows = changed
    return pa.py_buffer(bytes_of(rows)[0])


def _text_for_times(kind: pa.DataType) -> pa.DataType:
    return pa.string() if pa.types.is_timestamp(kind) else kind


def _retyped(field: pa.Field, change: Callable[[pa.DataType], pa.DataType]) -> pa.Field:
    if pa.types.is_struct(field.type):
        return field.with_type(pa.struct([_retyped(child, change) for child in field.type]))
    if pa.types.is_list(field.type):
        return field.with_type(pa.list_(_retyped(field.type.value_field, change)))
    return field.with_type(change(field.type))


def _has_long(array: pa.Array) -> bool:
    numbers = (leaf for leaf in leaves(array) if leaf.type in (pa.float64(), pa.int64()))
    return any(largest_size(leaf) >= 2**53 for leaf in numbers)


def segments(file: Location, size: int, opening: Opening) -> list[Segment]:
    segment = JsonSegment(file, size, opening.reading.encoding)
    if not segment.head.strip():
        return []
    segment.find_columns()
    return [segment]
