"""CSV and its kin. Every cell is read as text, so that nothing is retyped."""

from dataclasses import replace
from itertools import pairwise
from typing import NoReturn

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from ....core.arrow import matches, text, where_true, whole
from ....core.arrow import slices as text_slices
from ....core.errors import StratifyError, counted
from ....storage import Location
from ..names import check_header, named
from .base import Opening, Segment
from .header import (
    SEARCHED_ROWS,
    Candidate,
    choose_header,
    is_total,
    refuse_second_table,
    refuse_total,
)
from .records import Grammar
from .text import TextPiece, TextSegment

_DELIMITERS = ",;\t|"


class DelimitedSegment(TextSegment):
    format = "csv"

    def find_header(self, opening: Opening) -> None:
        """Settle the separator, the header and where the rows begin."""
        newline, reading = self.grammar.newline, opening.reading
        head = self.head + self.dialect.line_end.encode()
        del self.head
        starts = self.grammar.line_starts(head)
        del head[starts[: SEARCHED_ROWS + (reading.header or 0) + 1][-1] :]
        try:
            if head.count(0) * 10 > len(head):
                raise self.undecodable(self.place)
            candidates = [
                _candidate(head, Grammar(newline, ord(mark)))
                for mark in reading.delimiter or _DELIMITERS
            ]
            if not any(candidates[0].widths):
                raise self._endless(self.start, ended=True)
            chosen, line = choose_header(candidates, opening, self.place)
            row = chosen.lines.index(line) if line else 0
            self._header = chosen.cells(row) if line else [""] * chosen.usual_width()
        except UnicodeError:
            raise self.undecodable(self.place) from None
        self.grammar = Grammar(newline, ord(chosen.delimiter))
        starts = self.grammar.row_starts(head)
        typed = head[starts[row] : starts[row + 1]].decode() if line else ""
        self.start += len(head[: starts[row + 1]]) if line else 0
        names = named(self._header)
        check_header(names, f"{self.place}, line {line},")
        self.schema = pa.schema([(name, pa.string()) for name in names])
        self.dialect = replace(self.dialect, delimiter=chosen.delimiter, header=typed)
        self.used = {
            "encoding": self.dialect.encoding,
            "delimiter": chosen.delimiter,
            "header": line,
        }

    def check_end(self, block: TextPiece) -> None:
        start = block.data.rfind(self.grammar.newline, 0, max(0, len(block.data) - 4096)) + 1
        tail = _candidate(block.data[start:], self.grammar)
        rows = [row for row, width in enumerate(tail.widths) if width][-2:]
        if len(rows) == 2 and is_total(*map(tail.cells, rows)):
            refuse_total(
                block.line_at(start + int(self.grammar.row_starts(block.data[start:])[rows[1]]))
            )

    def parse(self, block: TextPiece, data: bytearray | pa.Buffer, wanted: pa.Schema) -> pa.Table:
        columns = self.own(wanted)
        try:
            table = pyarrow.csv.read_csv(
                pa.BufferReader(data),
                pyarrow.csv.ReadOptions(
                    use_threads=False, block_size=len(data) + 1, column_names=self.schema.names
                ),
                pyarrow.csv.ParseOptions(delimiter=self.dialect.delimiter),
                pyarrow.csv.ConvertOptions(
                    check_utf8=False,
                    column_types=dict.fromkeys(columns, pa.string()),
                    include_columns=columns,
                    null_values=[""],
                    strings_can_be_null=True,
                    quoted_strings_can_be_null=False,
                ),
            )
        except pa.ArrowInvalid:
            self._refuse_bad_row(block)
        # A cell that spells its column's name may be a second header.
        if self.dialect.header and where_true(pc.equal(whole(table[0]), text(columns[0]))).any():
            self._refuse_second_header(block, len(block.data))
        return self.conform(table, wanted)

    def _refuse_bad_row(self, block: TextPiece) -> NoReturn:
        _, starts, _ = block.filled_rows(block.data)
        every = self.grammar.row_starts(block.data)
        widths = np.diff(np.searchsorted(self.grammar.cell_breaks(block.data), every)) + 1
        widths = widths[np.searchsorted(every, starts)]
        ragged = np.flatnonzero(widths != len(self.schema))
        if not len(ragged):
            lone = block.data.replace(b"\r\n", b"  ").find(b"\r")
            raise StratifyError(
                f"{block.line_at(max(0, lone))} has a stray line end. Save the file with one kind."
            )
        start, width = int(starts[ragged[0]]), int(widths[ragged[0]])
        self._refuse_second_header(block, start)
        raise StratifyError(
            f"{block.line_at(start)} has {counted(width, 'cell')} where the table has "
            f"{len(self.schema)}. Mend that row; or remove it, if it is a note or "
            "begins a second table."
        )

    def _refuse_second_header(self, block: TextPiece, before: int) -> None:
        rows, starts, _ = block.filled_rows(block.data)
        bare = pc.replace_substring_regex(rows, '["\\s\ufeff]', "")
        header = "".join((self.dialect.header or "").replace('"', "").split())
        again = starts[where_true(pc.equal(bare, text(header)))]
        if header and len(self.schema) > 1 and len(again) and again[0] < before:
            refuse_second_table(block.line_at(int(again[0])))


def _candidate(head: bytearray, grammar: Grammar) -> Candidate:
    starts, breaks = grammar.row_starts(head), grammar.cell_breaks(head)
    first_break = np.searchsorted(breaks, starts)
    delimiter = chr(grammar.delimiter or 0)
    empty = matches(text_slices(head, starts).cast(pa.binary()), rf"[\s\x{ord(delimiter):02x}]*")

    def cells(row: int) -> list[str]:
        inner = breaks[first_break[row] : first_break[row + 1]].tolist()
        bounds = pairwise([starts[row] - 1, *inner, starts[row + 1]])
        typed = [head[a + 1 : b].decode(errors="replace").rstrip("\r\n") for a, b in bounds]
        return [c[1:-1].replace('""', '"') if c[:1] == c[-1:] == '"' else c for c in typed]

    lines = np.searchsorted(grammar.line_starts(head), starts[:-1]) + 1
    widths = np.where(empty, 0, np.diff(first_break) + 1)
    return Candidate(delimiter, lines.tolist(), widths.tolist(), cells)


def segments(file: Location, size: int, opening: Opening) -> list[Segment]:
    segment = DelimitedSegment(file, size, opening.reading.encoding)
    if not segment.head.strip(b" \r\n" + _DELIMITERS.encode()):
        return []
    segment.find_header(opening)
    return [segment]
