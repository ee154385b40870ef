"""Reading JSON Lines, and JSON arrays of objects."""

from bisect import bisect_left
from collections.abc import Callable, Sequence
from typing import Any, Self, TypeVar

import pyarrow as pa

from ....core import arrow
from ....core.errors import StratifyError, quoted
from ....core.parallel import THREADS, streamed
from ...columns import Names, check_header
from ...file import File
from ...notes import unpacked_schema
from ...output import Stored
from ...readers import Opening, Reader
from ..text.reading import TextBatch, TextReader
from ..text.rows import Grammar
from . import values
from .arrays import Unwrapping

T = TypeVar("T")
_HELD_BYTES = 128 << 20  # by all of a source's files
_UNREADABLE = (pa.ArrowException, ValueError, RecursionError)
_ROUNDED = (
    "holds integers too long for the floats beside them, and converting would round them. "
    "Keep format='jsonl'."
)


class JsonReader(TextReader):
    format, options = "jsonl", ("encoding",)
    wrapped = False  # whether the file is one array
    room = 0  # bytes

    @classmethod
    def stored(cls, file: File, stored: Stored) -> Self:
        reader = cls(file)
        reader.begin(stored.encoding)
        reader.joins, reader._held = None, {}
        if stored.arrow_schema:
            reader.schema = unpacked_schema(stored.arrow_schema)
        else:
            reader.find_columns()
            for name in [name for name in stored.columns if name not in reader.schema.names]:
                reader.schema = reader.schema.append(pa.field(name, pa.null()))
        return reader

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_held": {}}

    def find_columns(self, deciding: Sequence[str] = ()) -> None:
        """Find the columns in a pass of their own, since any row may bring a new one.

        While there is `room`, the `deciding` columns are held, which spares the next pass a parse.
        """
        types: dict[str, pa.DataType] = {}
        long: set[str] = set()
        threads, self.rows = THREADS if self.weight > 1 << 20 else 1, 0
        self._held: dict[tuple[int, int], pa.Table] = {}
        for batch, (own, own_long, table) in streamed(
            self._infer, self.batches(self.schema), threads
        ):
            if table is not None and self.room > 0:
                table = table.select(
                    list(dict.fromkeys(filter(None, map(Names(own).find, deciding))))
                )
                self._held[batch.offset, batch.rows] = table
                self.room -= table.nbytes + 4096
            types |= {
                name: values.united(types.get(name, kind), kind) for name, kind in own.items()
            }
            self.rows, long = self.rows + batch.rows, long | own_long
            check_header(list(types), self.place)
        self.schema = pa.schema(types)
        self.fragile = {name: _ROUNDED for name in sorted(long) if "double" in str(types[name])}
        self.fixed = {name: kind for name, kind in types.items() if kind == values.IRREGULAR}

    def parse(self, batch: TextBatch, rows: pa.Array, wanted: pa.Schema) -> pa.Table:
        # Where another file's values share no type, this one's are kept as JSON text too.
        irregular = {each.name for each in wanted if each.type == values.IRREGULAR}
        own = pa.schema(
            pa.field(name, values.IRREGULAR) if name in irregular else self.schema.field(name)
            for name in self.own(wanted)
        )
        held = self._held.get((batch.offset, len(rows))) if len(rows) == batch.rows else None
        if held and all(each in list(held.schema) for each in own):
            return self._held.pop((batch.offset, batch.rows), held).select(own.names)
        return _explained(lambda some: values.parse(some, own), batch, rows)

    def decoded(self, stream: pa.NativeFile) -> Any:
        text = super().decoded(stream)
        return pa.TransformInputStream(text, Unwrapping(self.place)) if self.wrapped else text

    def line_at(self, offset: int) -> str:
        line = super().line_at(offset)
        return ", item ".join(line.rsplit(", line ", 1)) if self.wrapped else line

    def _infer(self, batch: TextBatch) -> tuple[TextBatch, values.Inferred]:
        if not batch.rows:
            return batch, ({}, set(), None)
        batch.refuse_undecodable()
        try:
            return batch, _explained(_infer_objects, batch, batch.lines())
        except values.Scattered as error:
            raise StratifyError(
                f"{self.place} has {error.args[0]:,} different keys or more, and few in each row: "
                "past the limit for columns that are mostly missing. Nest them under one key."
            ) from None


def open_file(file: File, opening: Opening, last: Reader | None) -> list[Reader]:
    reader = JsonReader(file)
    head = reader.begin(opening.reading.encoding).lstrip()
    reader.joins, reader.used = None, {"encoding": reader.dialect.encoding}
    if head.startswith(b"["):
        reader.wrapped, reader.grammar = True, Grammar(ord("\n"))
        reader.dialect = type(reader.dialect)(reader.dialect.encoding, reader.dialect.bom)
    reader.room = last.room if isinstance(last, JsonReader) else _HELD_BYTES
    reader.find_columns(opening.required)
    reader.sidecar = reader.rows == 1 and file.place.lower().endswith(".json")
    names = Names(reader.schema.names)
    for name in map(names.find, opening.required):
        if name in reader.fixed:
            raise StratifyError(
                f"The values of {quoted(name)} in {file.place} have no one type, such as text or "
                "number, so they cannot decide a split. Give them one."
            )
    return [reader] if reader.rows else []


def _infer_objects(rows: pa.Array) -> values.Inferred:
    # With this, no object goes on past its line.
    data, starts = arrow.bytes_of(rows)
    usual = (data[starts[:-1]] == ord("{")) & (data.take(starts[1:] - 2) == ord("}"))
    if not arrow.matches(arrow.pick(rows, ~usual), r"(?s)\s*\{.*\}\s*").all():
        raise ValueError("it is not one whole object")
    return values.infer(rows)


def _explained(read: Callable[[pa.Array], T], batch: TextBatch, rows: pa.Array) -> T:
    """Read some rows, or name the first that cannot be."""
    reasons = []

    def fails(last: int) -> bool:
        try:
            read(rows[: last + 1])
        except _UNREADABLE as error:
            reasons.append(str(error).removeprefix("JSON parse error: "))
            return True
        return False

    try:
        return read(rows)
    except _UNREADABLE:
        first = min(bisect_left(range(len(rows)), True, key=fails), len(rows) - 1)
    reason = reasons[-1].partition(" in row ")[0].partition(": line ")[0].rstrip(".")
    raise StratifyError(
        f"{batch.line_at(int(batch.starts()[first]))} cannot be read as JSON Lines: {reason}. "
        "Each line must be one object. Mend it, or leave the file out if it is not data."
    )
