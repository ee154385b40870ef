"""Decoding a text file, and cutting it into batches of whole rows."""

import codecs
import copy
import io
import math
from abc import abstractmethod
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import chardet
import numpy as np
import pyarrow as pa

from ....core import arrow, limits
from ....core.arrays import Ints, code_type, starts_of
from ....core.errors import StratifyError
from ...file import File
from ...readers import SMALL_BYTES, Batch, Reader, parsing
from .. import refuse_foreign
from .rows import STYLES, Bytes, Grammar, Rows

BATCH_BYTES = 2 << 20
_HEAD_BYTES = 1 << 20
_FETCHED_BYTES = 8 << 20  # from a remote store, in one request
_ENCODINGS = ["ascii", "utf-8", "utf-8-sig", "utf-16", "cp1252"]


@dataclass(frozen=True)
class Dialect:
    """How a text file is written. Its parts are written the same way."""

    encoding: str = "utf-8"
    bom: bool = False
    line_end: str = "\n"
    delimiter: str = ","
    quoting: str = "double"
    trailing: bool = False  # whether every row but the header ends in a delimiter
    header: str | None = None  # as typed; empty if the file has none


class Marks(NamedTuple):
    """A batch's rows, as the first pass found them."""

    lengths: Ints
    empty: Ints


class TextReader(Reader):
    """A whole text file. It is read as UTF-8, whatever it is stored as."""

    quick_bytes = 2 << 20
    grammar: Grammar
    dialect: Dialect
    start: int  # the bytes before the first row
    opening: bytes = b""  # those bytes, if a small file that begins with them is read the same way

    def __init__(self, file: File) -> None:
        super().__init__(file.place, pa.schema([]), file.size)
        self._file = file

    def begin(self, encoding: str | None) -> bytearray:
        """Settle the encoding and the line end. Gives the start of the text."""
        with self._bytes(_HEAD_BYTES) as (stream, _):
            head = stream.read(_HEAD_BYTES)
        refuse_foreign(head, self.place)
        if len(head) == _HEAD_BYTES:  # end on a whole character, in UTF-8 and UTF-16 alike
            end = head.rfind(b"\n")
            head = head[: (end | (b"\0" in head)) + 1] or head
        found = (
            encoding
            or chardet.detect(head, max_bytes=_HEAD_BYTES, include_encodings=_ENCODINGS)["encoding"]
        )
        name = codecs.lookup(found or "utf-8").name.removesuffix("-sig")
        name = "utf-8" if name == "ascii" and not encoding else name
        if name == "utf-16":
            name += "-be" if head.startswith(codecs.BOM_UTF16_BE) else "-le"
        self.dialect = Dialect(name)
        with self._text(_HEAD_BYTES) as (stream, _):
            text = bytearray(stream.read(3 * len(head)))
        bom = text.startswith(codecs.BOM_UTF8)
        self.start = 3 * bom
        del text[: self.start]
        first = text.find(b"\n")
        line_end = "\r" if first < 0 and b"\r" in text else "\n"
        line_end = "\r\n" if text[first - 1 : first + 1] == b"\r\n" else line_end
        self.dialect, self.grammar = Dialect(name, bom, line_end), Grammar(ord(line_end[-1]))
        if _is_small(self._file) and name == "utf-8":
            self.joins = object()
        return text

    def follower(self, file: File) -> Self | None:
        """Make a reader for a small file that begins as this one does.

        Opening thousands is slow.
        """
        if not (self.joins and self.opening and _is_small(file)):
            return None
        data = file.read()
        if not data.startswith(self.opening) or not _is_utf8(data):
            return None
        other = copy.copy(self)
        other._file, other.place, other.weight = file, file.place, file.size
        if file.constants != self._file.constants:
            other.joins = object()
        return other

    @abstractmethod
    def parse(self, batch: "TextBatch", rows: pa.Array, wanted: pa.Schema) -> pa.Table:
        """Parse the cells of a batch's rows, or of the first few."""

    def check(self, batch: "TextBatch", rows: Rows) -> None:
        """Refuse rows that were found but may not be what the file means."""
        if rows.flaw:
            raise StratifyError(f"{batch.line_at(rows.flaw.position)} {rows.flaw.reason}")

    def style(self) -> Dialect:
        return self.dialect

    def batches(self, wanted: pa.Schema, marks: Sequence[Marks] = ()) -> Iterator["TextBatch"]:
        with self._text() as (stream, stored):
            stream.read(self.start)
            offset, read = self.start, 0
            for data, own, rows, last in self._again(stream, marks) if marks else self._cut(stream):
                batch = TextBatch([self], data, [(0, offset)], own, wanted)
                batch.weight, read = stored.tell() - read, stored.tell()
                if rows:
                    batch.last = last
                    self.check(batch, rows)
                offset += len(data)
                yield batch

    def joined(self, readers: Sequence[Any], wanted: pa.Schema) -> Batch:
        bodies = [each._ended(each._file.read()[each.start :]) for each in readers]
        bounds = starts_of(np.array([len(body) for body in bodies]))
        data = b"".join(bodies)
        rows = self.grammar.rows(data)
        origins = [(at, each.start) for at, each in zip(bounds.tolist(), readers, strict=False)]
        batch = TextBatch(readers, data, origins, _marks(rows), wanted)
        batch.weight = len(data)
        if len(open_ends := bounds[~np.isin(bounds, rows.starts)]):
            begun = rows.starts[np.searchsorted(rows.starts, open_ends[0]) - 1]
            raise unclosed(batch.line_at(int(begun)))
        self.check(batch, rows)
        return batch

    def line_at(self, offset: int) -> str:
        """Name the file and line of a byte, for a message."""
        line = 1
        with self._text() as (stream, _):
            for start in range(0, offset, BATCH_BYTES):
                line += stream.read(min(BATCH_BYTES, offset - start)).count(self.grammar.newline)
        return f"{self.place}, line {line},"

    def undecodable(self, place: str) -> StratifyError:
        return StratifyError(
            f"{place} is not {self.dialect.encoding} text. Set `encoding` to the file's own "
            "(cp1252, say), or save it as UTF-8."
        )

    def decoded(self, stream: pa.NativeFile) -> Any:
        return pa.transcoding_input_stream(stream, self.dialect.encoding, "utf-8")

    def _cut(self, stream: Any) -> Iterator[tuple[bytearray, Marks, Rows | None, bool]]:
        # Every batch costs a call for each column, so a wide table gets more bytes to a batch.
        size = min(max(BATCH_BYTES, len(self.schema) ** 2 * 2), 32 << 20)
        offset, rest, ended = self.start, bytearray(), False
        while not ended:
            data = _filled(rest, stream, wanted := len(rest) + max(size, len(rest)))
            if ended := len(data) < wanted:
                data = self._ended(data)
            rows = self.grammar.rows(data)
            end = int(rows.starts[-1])
            rest = data[end:]
            del data[end:]
            if data:
                yield data, _marks(rows), rows, ended
            offset += end
            if ended and rest:
                raise unclosed(self.line_at(offset))
            if len(rest) > limits.RECORD_BYTES:
                raise StratifyError(
                    f"{self.line_at(offset)} begins a row of over {limits.RECORD_BYTES >> 20} MB, "
                    "which is the limit. Look for a quote that never closes and see `quoting`, or "
                    "save the table as Parquet."
                )

    def _again(
        self, stream: Any, marks: Sequence[Marks]
    ) -> Iterator[tuple[bytearray, Marks, None, bool]]:
        for own in marks:
            data = self._ended(_filled(b"", stream, size := int(own.lengths.sum())))
            if len(data) != size:
                raise StratifyError(f"{self.place} changed while it was being read. Run again.")
            yield data, own, None, False

    def _ended(self, data: Any) -> Any:
        open_end = data and data[-1] != self.grammar.newline
        return data + self.dialect.line_end.encode() if open_end else data

    @contextmanager
    def _bytes(self, request: int) -> Iterator[tuple[pa.NativeFile, pa.NativeFile]]:
        file, compression = self._file, self._file.compression
        with parsing(self.place, compression or "text"), file.open() as stored:
            stream = stored if file.near else pa.BufferedInputStream(stored, request)
            yield pa.CompressedInputStream(stream, compression) if compression else stream, stored

    @contextmanager
    def _text(self, request: int = _FETCHED_BYTES) -> Iterator[tuple[Any, pa.NativeFile]]:
        try:
            with self._bytes(request) as (stream, stored):
                yield self.decoded(stream), stored
        except UnicodeError:
            raise self.undecodable(self.place) from None


class TextBatch(Batch):
    marks: Marks
    readers: Sequence[TextReader]
    last = True  # whether its files end with it

    def __init__(
        self,
        readers: Sequence[TextReader],
        data: Bytes,
        origins: list[tuple[int, int]],
        marks: Marks,
        wanted: pa.Schema,
    ) -> None:
        """Hold some text. `origins` say where each reader's bytes begin: here, and in its file."""
        self.readers, self.data, self.marks = readers, data, marks
        self._origins, self._wanted, self.empty_rows = origins, wanted, len(marks.empty)
        self.offset = origins[0][1]
        self.counts = [len(marks.lengths) - self.empty_rows]
        if len(readers) > 1:
            bounds = [*(start for start, _ in origins), len(data)]
            self.counts = np.diff(np.searchsorted(self.starts(), bounds)).tolist()

    def starts(self) -> Ints:
        """Find where each row that is not empty begins."""
        return np.delete(starts_of(self.marks.lengths)[:-1], self.marks.empty)

    def lines(self) -> pa.Array:
        rows = arrow.slices(self.data, starts_of(self.marks.lengths))
        if not self.empty_rows:
            return rows
        return arrow.pick(rows, np.delete(np.arange(len(rows)), self.marks.empty))

    def table(self) -> pa.Table:
        self.refuse_undecodable()
        return self._parsed(self.lines(), self._wanted)

    def take(self, rows: Ints) -> pa.Table:
        return self._parsed(arrow.pick(self.lines(), rows), self._wanted)

    def sample(self, wanted: pa.Schema, share: float) -> tuple[pa.Table, float]:
        return self._parsed(self.lines()[: math.ceil(self.rows * share)], wanted), self.weight

    def _parsed(self, rows: pa.Array, wanted: pa.Schema) -> pa.Table:
        reader = self.readers[0]
        if not len(rows):
            return pa.Table.from_batches([], wanted)
        table = reader.parse(self, rows, wanted)
        if table.num_rows != len(rows):
            raise StratifyError(
                f"{self.line_at(0)} or a later line holds more than one row. Save the file with "
                "one kind of line end, and one row to a line."
            )
        return reader.conform(table, wanted)

    def refuse_undecodable(self) -> None:
        if not _is_utf8(self.data):
            valid = len(self.data.decode(errors="replace").partition("\ufffd")[0].encode())
            raise self.readers[0].undecodable(self.line_at(valid))

    def line_at(self, position: int) -> str:
        at = bisect_right([start for start, _ in self._origins], position) - 1
        start, offset = self._origins[at]
        return self.readers[at].line_at(offset + position - start)


def _marks(rows: Rows) -> Marks:
    lengths = np.diff(rows.starts)
    return Marks(lengths.astype(code_type(int(lengths.max(initial=0)) + 1)), rows.empty)


def _is_small(file: File) -> bool:
    return file.size < SMALL_BYTES and file.near and not file.compression


def _is_utf8(data: Bytes) -> bool:
    try:
        return data.isascii() or data.decode() is not None
    except UnicodeError:
        return False


def unclosed(line: str) -> StratifyError:
    return StratifyError(f"{line} opens a quote that never closes. Close it if it should. {STYLES}")


def _filled(start: Bytes, stream: io.RawIOBase, size: int) -> bytearray:
    """Read so many bytes: `start`, and what follows it unless the file ends."""
    held, data = len(start), bytearray(size)
    data[:held] = start
    while held < size and (count := stream.readinto(memoryview(data)[held:])):
        held += count
    del data[held:]
    return data
