"""Reading CSV and its kin. Every cell is read as text, so that nothing is retyped."""

import codecs
from dataclasses import replace
from itertools import pairwise
from typing import Any, NoReturn, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from ....core import arrow
from ....core.arrays import Ints, starts_of
from ....core.errors import StratifyError, counted
from ...columns import check_header, named
from ...file import File
from ...output import Stored
from ...readers import Opening, Reader
from ..header import (
    SEARCHED_ROWS,
    TOTAL,
    Candidate,
    choose_header,
    is_total,
    refuse_second_table,
    refuse_total,
    row_numbers,
)
from ..text.reading import TextBatch, TextReader, unclosed
from ..text.rows import STYLES, Bytes, Grammar, Rows, positions

_DELIMITERS = ",;\t|"
_BEYOND = "\0"  # the name of the nothing that follows a trailing delimiter


class CsvReader(TextReader):
    format, typed = "csv", False
    options = ("delimiter", "encoding", "header", "quoting")
    published = False  # whether we wrote it, so that every row is data
    _quotes_hold = False  # whether the file has shown that its quotes enclose cells

    @classmethod
    def stored(cls, file: File, stored: Stored) -> Self:
        reader = cls(file)
        head = reader.begin(stored.encoding)
        # The first line break may be inside the header's quotes.
        grammar = Grammar(ord("\n"), ord(stored.delimiter), stored.quoting)
        if len(grammar.rows(head).starts) == 1 and b"\r" in head:
            grammar = replace(grammar, newline=ord("\r"))
        reader.grammar, reader.published, reader.joins = grammar, True, None
        reader.start += int(grammar.rows(head).starts[:2][-1]) if stored.header else 0
        reader.schema = pa.schema([(name, pa.string()) for name in stored.columns])
        reader.dialect = replace(reader.dialect, quoting=stored.quoting, trailing=stored.trailing)
        return reader

    def find_header(self, head: bytearray, opening: Opening) -> None:
        """Settle the separator, the header and where the rows begin."""
        newline, reading = self.grammar.newline, opening.reading
        if len(head) < 1 << 20 or newline not in head:
            head += self.dialect.line_end.encode()
        del head[positions(head, newline)[: SEARCHED_ROWS + (reading.header or 0)][-1] + 1 :]
        if head.count(0) * 10 > len(head):
            raise self.undecodable(self.place)
        grammars = [
            Grammar(newline, ord(m), reading.quoting) for m in reading.delimiter or _DELIMITERS
        ]
        candidates = [each for each in (_candidate(head, g) for g in grammars) if any(each.widths)]
        if not candidates:
            raise unclosed(self.line_at(self.start))
        chosen, line = choose_header(candidates, opening, self.place)
        self.grammar = Grammar(newline, ord(chosen.delimiter), reading.quoting)
        row = chosen.lines.index(line) if line else -1
        starts = self.grammar.rows(head).starts
        cells = chosen.cells(row) if line else [""] * chosen.usual_width()
        below = [at for at in range(row + 1, len(chosen.widths)) if chosen.widths[at]]
        try:
            typed = head[starts[row] : starts[row + 1]].decode() if line else ""
        except UnicodeError:
            raise self.undecodable(self.place) from None

        names = named(cells)
        check_header(names, f"{self.place}, line {line},")
        self.schema = pa.schema([(name, pa.string()) for name in names])
        trailing = bool(below) and all(
            chosen.widths[at] == len(cells) + 1 and not chosen.cells(at)[-1] for at in below[:3]
        )
        self.dialect = replace(
            self.dialect,
            delimiter=chosen.delimiter,
            quoting=reading.quoting or "double",
            trailing=trailing,
            header=typed,
        )
        self.used = {
            "encoding": self.dialect.encoding,
            "delimiter": chosen.delimiter,
            "header": line,
        }
        if line and row_numbers(cells, (chosen.cells(at)[0] for at in below)):
            self.row_numbers = names[:1]
        above = head[: starts[row + 1]]
        self.start += len(above)
        self.opening = codecs.BOM_UTF8 * self.dialect.bom + above if line and below else b""
        self._quotes_hold = '"' in typed or not self._fits_unquoted(head[len(above) :])

    def check(self, batch: TextBatch, rows: Rows) -> None:
        if self.published:
            return
        super().check(batch, rows)
        doubtful = rows.spanning and not (self.grammar.quoting or self._quotes_hold)
        if doubtful and self._fits_unquoted(batch.data):
            inner = np.setdiff1d(positions(batch.data, self.grammar.newline) + 1, rows.starts)
            raise StratifyError(
                f"{batch.line_at(int(inner[0]) - 1)} opens a quote that takes in the next lines, "
                f"though each looks like a row of its own. {STYLES}"
            )
        if batch.last and batch.rows:
            self._refuse_totals(batch)

    def parse(self, batch: TextBatch, rows: pa.Array, wanted: pa.Schema) -> pa.Table:
        beyond, quoting = [_BEYOND] * self.dialect.trailing, self.dialect.quoting
        columns, data = self.own(wanted) + beyond, arrow.bytes_of(rows)[0]
        if data[:3].tobytes() == codecs.BOM_UTF8:  # which Arrow would take from the first cell
            data = np.insert(data, 0, ord("\n"))
        try:
            table = pyarrow.csv.read_csv(
                pa.BufferReader(pa.py_buffer(data)),
                pyarrow.csv.ReadOptions(
                    use_threads=False,
                    block_size=len(data) + 1,
                    column_names=self.schema.names + beyond,
                ),
                pyarrow.csv.ParseOptions(
                    delimiter=chr(self.grammar.delimiter or 0),
                    quote_char=quoting != "none" and '"',
                    escape_char=quoting == "backslash" and "\\",
                ),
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
            self._refuse_ragged(batch)
        if beyond and len(
            filled := np.flatnonzero(arrow.to_numpy(arrow.whole(table[_BEYOND]).is_valid()))
        ):
            self._refuse_width(batch, int(filled[0]), len(self.schema) + 1)
        # A cell that spells its column's name may be a second header.
        first = arrow.whole(table[0])
        if self.dialect.header and arrow.where_true(pc.equal(first, arrow.text(columns[0]))).any():
            self._refuse_second_header(batch, batch.rows)
        return table.drop_columns(beyond)

    def _fits_unquoted(self, data: Bytes) -> bool:
        """Tell whether every line has the table's width if quotes are plain text."""
        grammar = replace(self.grammar, quoting="none")
        lines = grammar.rows(data)
        widths = np.delete(_widths(data, grammar, lines.starts), lines.empty)
        return len(self.schema) > 1 and bool(
            (widths == len(self.schema) + self.dialect.trailing).all()
        )

    def _refuse_totals(self, batch: TextBatch) -> None:
        counts, lines = np.array(batch.counts), batch.lines()
        lasts = starts_of(counts)[1:][counts > 1] - 1
        likely = arrow.matches(
            arrow.pick(lines, lasts).cast(pa.binary()), rf'(?is)[" ]*({TOTAL}).*'
        )
        for row in lasts[likely].tolist():
            pair = _candidate(arrow.bytes_of(lines[row - 1 : row + 1])[0].tobytes(), self.grammar)
            if is_total(pair.cells(0), pair.cells(1)):
                refuse_total(batch.line_at(int(batch.starts()[row])))

    def _refuse_ragged(self, batch: TextBatch) -> NoReturn:
        every = _widths(batch.data, self.grammar, starts_of(batch.marks.lengths))
        widths = np.delete(every, batch.marks.empty)
        row = int((widths != len(self.schema) + self.dialect.trailing).argmax())
        self._refuse_second_header(batch, row)
        self._refuse_width(batch, row, int(widths[row]))

    def _refuse_width(self, batch: TextBatch, row: int, width: int) -> NoReturn:
        line = batch.line_at(int(batch.starts()[row]))
        if width == len(self.schema):
            raise StratifyError(f"{line} lacks the delimiter that ends the other rows. Add it.")
        styles = f" {STYLES}" if '"' in batch.lines()[row].as_py() else ""
        raise StratifyError(
            f"{line} has {counted(width, 'cell')} where the table has {len(self.schema)}. "
            f"Mend that row; or remove it, if it is a note or begins a second table.{styles}"
        )

    def _refuse_second_header(self, batch: TextBatch, before: int) -> None:
        bare = pc.replace_substring_regex(batch.lines()[:before], '["\\s\ufeff]', "")
        header = "".join((self.dialect.header or "").replace('"', "").split())
        again = np.flatnonzero(arrow.where_true(pc.equal(bare, arrow.text(header))))
        if header and len(self.schema) > 1 and len(again):
            refuse_second_table(batch.line_at(int(batch.starts()[again[0]])))


def open_file(file: File, opening: Opening, last: Any) -> list[Reader]:
    if last and (follower := last.follower(file)):
        return [follower]
    reader = CsvReader(file)
    head = reader.begin(opening.reading.encoding)
    if not head.strip(b" \r\n" + _DELIMITERS.encode()):
        return []
    reader.find_header(head, opening)
    return [reader]


def _widths(data: Bytes, grammar: Grammar, starts: Ints) -> Ints:
    widths: Ints = np.diff(np.searchsorted(grammar.cell_breaks(data), starts)) + 1
    return widths


def _candidate(head: Bytes, grammar: Grammar) -> Candidate:
    rows, breaks = grammar.rows(head), grammar.cell_breaks(head)
    starts, quote = rows.starts, "" if grammar.quoting == "none" else '"'
    first_break = np.searchsorted(breaks, starts)

    def text(start: int, end: int) -> str:
        return head[start:end].decode(errors="replace").rstrip("\r\n")

    def unquoted(cell: str) -> str:
        if len(cell) < 2 or not cell[0] == cell[-1] == quote:
            return cell
        return cell[1:-1].replace('\\"' if grammar.quoting == "backslash" else '""', '"')

    def cells(row: int) -> list[str]:
        inner = breaks[first_break[row] : first_break[row + 1]].tolist()
        return [
            unquoted(text(a + 1, b))
            for a, b in pairwise([starts[row] - 1, *inner, starts[row + 1]])
        ]

    widths = np.diff(first_break) + 1
    widths[rows.empty] = 0
    lines = np.searchsorted(positions(head, grammar.newline), starts[:-1]) + 1
    return Candidate(
        chr(grammar.delimiter or 0),
        lines.tolist(),
        widths.tolist(),
        cells,
        lambda row: text(starts[row], starts[row + 1]),
    )
