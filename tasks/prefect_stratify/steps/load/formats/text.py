"""What delimited files and JSON Lines share: decoding, and blocks of whole rows."""

import codecs
import math
from abc import abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from itertools import chain, repeat

import charset_normalizer
import numpy as np
import pyarrow as pa

from ....core import limits
from ....core.arrays import Ints
from ....core.arrow import bytes_of, matches, pick, slices, whole
from ....core.errors import StratifyError
from ....storage import Location
from .base import Piece, Segment, parsing
from .records import Grammar

BLOCK_BYTES = 2 << 20
_HEAD_BYTES = 1 << 20
_COMPRESSIONS = {"gz": "gzip", "zst": "zstd", "zstd": "zstd"}


@dataclass(frozen=True)
class Dialect:
    """How a text file is written. Its parts are written the same way."""

    encoding: str = "utf-8"
    bom: bool = False
    line_end: str = "\n"
    delimiter: str = ","
    header: str | None = None  # as typed; empty if the file has none


class TextSegment(Segment):
    """A whole text file. It is read as UTF-8, whatever it is stored as."""

    sample_bytes = 2 << 20
    grammar: Grammar
    dialect: Dialect
    start: int  # the bytes before the first row

    def __init__(self, file: Location, size: int, encoding: str | None) -> None:
        super().__init__(str(file), pa.schema([]), size)
        self.file = file
        with self._bytes() as (stream, _):
            head = stream.read(_HEAD_BYTES)
        if len(head) == _HEAD_BYTES:  # end on a whole character, in UTF-8 and UTF-16 alike
            head = (
                head[: (head.rfind(b"\n") | 1) + 1 if b"\0" in head else head.rfind(b"\n") + 1]
                or head
            )
        encoding = codecs.lookup(encoding or self._detect(head)).name.removesuffix("-sig")
        if encoding == "utf-16":
            encoding += "-be" if head.startswith(codecs.BOM_UTF16_BE) else "-le"
        self.dialect = Dialect(encoding)
        with self._text() as (stream, _):
            self.head = bytearray(stream.read(3 * len(head)))
        bom = self.head.startswith(codecs.BOM_UTF8)
        self.start = 3 * bom
        del self.head[: self.start]
        first = self.head.find(b"\n")
        line_end = "\r" if first < 0 and b"\r" in self.head else "\n"
        line_end = "\r\n" if self.head[first - 1 : first + 1] == b"\r\n" else line_end
        self.dialect = Dialect(encoding, bom, line_end)
        self.grammar = Grammar(ord(line_end[-1]), None)

    def _detect(self, head: bytes) -> str:
        found = charset_normalizer.from_bytes(
            head,
            cp_isolation=["utf_8", "utf_16", "cp1252"],
            threshold=1,
            preemptive_behaviour=False,
        ).best()
        if found is None:
            raise self.undecodable(self.place)
        return found.encoding

    @abstractmethod
    def parse(self, block: "TextPiece", data: bytearray | pa.Buffer, wanted: pa.Schema) -> pa.Table:
        """Parse some whole rows of a block, none of them empty."""

    def check_end(self, block: "TextPiece") -> None:
        """Refuse a last row that is not data."""

    def pieces(self, wanted: pa.Schema, counts: Sequence[int] = ()) -> Iterator["TextPiece"]:
        expected = chain(counts, repeat(-1))
        with self._text() as (stream, stored):
            stream.read(self.start)
            offset, read, rest = self.start, 0, bytearray()
            while True:
                data, ended = _refill(rest, stream)
                if ended and data and data[-1] != self.grammar.newline:
                    data += self.dialect.line_end.encode()
                end = self.grammar.last_row_end(data)
                rest = data[end:]
                del data[end:]
                if data:
                    weight, read = stored.tell() - read, stored.tell()
                    yield TextPiece(self, data, offset, wanted, next(expected), weight, ended)
                offset += end
                if len(rest) > limits.RECORD_BYTES or (ended and rest):
                    raise self._endless(offset, ended)
                if ended:
                    return

    def line_at(self, offset: int) -> str:
        """The file and line of a byte, for a message."""
        line = 1
        with self._text() as (stream, _):
            for start in range(0, offset, BLOCK_BYTES):
                line += stream.read(min(BLOCK_BYTES, offset - start)).count(self.grammar.newline)
        return f"{self.place}, line {line},"

    def undecodable(self, place: str) -> StratifyError:
        used = self.dialect.encoding if hasattr(self, "dialect") else "UTF-8, UTF-16 or cp1252"
        return StratifyError(
            f"{place} is not {used} text. Set `encoding` to the file's own (cp1252, say), "
            "or save it as UTF-8."
        )

    def _endless(self, offset: int, ended: bool) -> StratifyError:
        if ended:
            return StratifyError(
                f"{self.line_at(offset)} opens a quote that never closes. Close it."
            )
        return StratifyError(
            f"{self.line_at(offset)} begins a row of over {limits.RECORD_BYTES >> 20} MB, which is "
            "the limit. Look for a quote that never closes, or save the table as Parquet."
        )

    @contextmanager
    def _bytes(self) -> Iterator[tuple[pa.NativeFile, pa.NativeFile]]:
        compression = _COMPRESSIONS.get(self.file.name.lower().rpartition(".")[2])
        with parsing(self.place, compression or "text"), self.file.open() as stored:
            if compression is None:
                yield stored, stored
            else:
                yield pa.CompressedInputStream(stored, compression), stored

    @contextmanager
    def _text(self) -> Iterator[tuple[pa.NativeFile, pa.NativeFile]]:
        try:
            with self._bytes() as (stream, stored):
                yield pa.transcoding_input_stream(stream, self.dialect.encoding, "utf-8"), stored
        except UnicodeError:
            raise self.undecodable(self.place) from None


def _none_blank(table: pa.Table) -> bool:
    """Whether some column shows that no row is empty."""

    def filled(cells: pa.Array) -> bool:
        if cells.null_count or cells.type != pa.string():
            return not cells.null_count
        data, starts = bytes_of(cells)
        return bool(np.diff(starts).all() and (data.take(starts[:-1]) > ord(" ")).all())

    return any(filled(whole(column)) for column in table.columns)


def _refill(rest: bytearray, stream: pa.NativeFile) -> tuple[bytearray, bool]:
    """What was left over, and the next block after it; and whether the file ends there."""
    held = len(rest)
    data = bytearray(held + max(BLOCK_BYTES, held))
    data[:held] = rest
    while held < len(data) and (count := stream.readinto(memoryview(data)[held:])):
        held += count
    ended = held < len(data)
    del data[held:]
    return data, ended


@dataclass
class TextPiece(Piece):
    segment: TextSegment
    data: bytearray
    offset: int
    wanted: pa.Schema
    rows: int
    weight: float
    last: bool
    empty_rows: int = field(default=0, init=False)

    def table(self) -> pa.Table:
        try:
            slices(self.data, np.array([0, len(self.data)])).validate(full=True)
        except pa.ArrowInvalid:
            valid = len(self.data.decode(errors="replace").partition("\ufffd")[0].encode())
            raise self.segment.undecodable(self.line_at(valid)) from None
        table = self._parse(self.data, self.wanted)
        if self.last:
            self.segment.check_end(self)
        return table

    def sample(self, wanted: pa.Schema, share: float) -> pa.Table | None:
        head = self.data[: math.ceil(len(self.data) * share)]
        head = head[: self.segment.grammar.last_row_end(head)]
        return self._parse(head, wanted) if head else None

    def lines(self) -> pa.Array:
        starts = self.segment.grammar.line_starts(self.data)
        if len(starts) - 1 == self.rows:  # so no row is empty, and none spans lines
            return slices(self.data, starts)
        return self.filled_rows(self.data)[0]

    def line_at(self, position: int) -> str:
        return self.segment.line_at(self.offset + position)

    def filled_rows(self, data: bytearray) -> tuple[pa.Array, Ints, int]:
        """The rows that are not empty, where they start, and how many others there are."""
        starts = self.segment.grammar.row_starts(data)
        rows = slices(data, starts)
        empty = self._empty(data, starts)
        if not len(empty):
            return rows, starts[:-1], 0
        kept = np.delete(np.arange(len(rows)), empty)
        return pick(rows, kept), starts[kept], len(empty)

    def _parse(self, data: bytearray, wanted: pa.Schema) -> pa.Table:
        # Most blocks have a row to a line and none empty, and then need no closer look.
        with suppress(StratifyError):
            table = self.segment.parse(self, data, wanted)
            # A hive folder's value is filled in an empty row too, and so shows nothing.
            filled = not self.segment.constants and _none_blank(table)
            if filled and table.num_rows == self.segment.grammar.count_lines(data):
                return table
        rows, _, empty = self.filled_rows(data)
        self.empty_rows = max(self.empty_rows, empty)
        if not len(rows):
            return pa.Table.from_batches([], wanted)
        table = self.segment.parse(self, pa.py_buffer(bytes_of(rows)[0]), wanted)
        if table.num_rows != len(rows):
            raise StratifyError(
                f"{self.line_at(0)} or a later line holds more than one row. Save the file with "
                "one kind of line end, and one row to a line."
            )
        return table

    def _empty(self, data: bytearray, starts: Ints) -> Ints:
        """The rows with nothing in any cell."""
        delimiter = self.segment.grammar.delimiter or ord(" ")
        blank = np.zeros(256, bool)
        blank[[delimiter, *b' \t\r\n"']] = True
        octets = np.frombuffer(data, np.uint8)
        rows = np.flatnonzero(blank[octets[starts[:-1]]])
        rows = rows[blank[octets[np.minimum(starts[rows] + 1, starts[rows + 1] - 1)]]]
        # A lone "" is how writers tell a row of one empty cell from an empty line.
        gap = f"\\x{delimiter:02x}"
        pattern = rf'[\s{gap}]*|(""{gap})+""\s*'
        empty: Ints = (
            rows[matches(pick(slices(data, starts), rows), pattern)] if len(rows) else rows
        )
        return empty
