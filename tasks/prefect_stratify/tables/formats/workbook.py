"""One sheet of an Excel or OpenDocument workbook, held in memory."""

import io
import re
import zipfile
from datetime import date, datetime, time
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from python_calamine import CalamineError, CalamineWorkbook

from ...core import limits
from ...core.arrays import Mask
from ...core.errors import StratifyError, counted, listed
from ..columns import check_header, named
from ..file import File
from ..readers import MemoryReader, Opening, Reader
from .header import (
    SEARCHED_ROWS,
    Candidate,
    choose_header,
    is_total,
    refuse_second_table,
    refuse_total,
    row_numbers,
)

_TO_TEXT = np.frompyfunc(str, 1, 1)
_TYPE_OF = np.frompyfunc(type, 1, 1)


def open_file(file: File, opening: Opening, last: Reader | None) -> list[Reader]:
    try:
        sheet, rows, merged = _sheet(file, opening)
    except (CalamineError, zipfile.BadZipFile) as error:
        raise StratifyError(
            f"{file.place} cannot be read as a workbook: {error}. "
            "Save it again, without a password."
        ) from None
    if not rows:
        return []
    place = f"{file.place} (sheet {sheet!r})"
    cells = np.array(rows, dtype=object)
    header = choose_header([_candidate(rows)], opening, place)[1]
    # A cell that is merged down a column shows its value for all those rows.
    for (top, left), (bottom, _) in merged:
        if header <= top < len(cells) and left < cells.shape[1]:
            cells[top : bottom + 1, left] = cells[top, left]
    filled: Mask = np.not_equal(cells, "")
    # A table need not begin in the first column.
    used = filled[max(0, header - 1) :].any(axis=0)
    cells, filled = cells[:, used], filled[:, used]
    names = named(_texts(cells[header - 1]) if header else [""] * cells.shape[1])
    check_header(names, f"{place}, line {header},")

    lines = header + np.flatnonzero(filled[header:].any(axis=1))
    notes = _footnotes(lines, filled)
    lines = lines[: len(lines) - notes]
    if header and len(again := lines[(cells[lines] == cells[header - 1]).all(axis=1)]):
        refuse_second_table(f"{place}, line {again[0] + 1},")
    if len(lines) > 1 and is_total(*map(_texts, cells[lines[-2:]])):
        refuse_total(f"{place}, line {lines[-1] + 1},")
    columns = [_column(cells[lines, at], filled[lines, at]) for at in range(len(names))]
    table = pa.table(columns, names=names)

    reader = MemoryReader(file.place, table.schema, range(len(lines)), table.select)
    reader.used, reader.options = {"sheet": sheet, "header": header}, ("sheet", "header")
    if header and row_numbers(_texts(cells[header - 1]), _texts(cells[lines[:SEARCHED_ROWS], 0])):
        reader.row_numbers = names[:1]
    if notes:
        reader.warnings = [
            f"Left out {counted(notes, 'note')} below the table in "
            f"{file.place.rpartition('/')[2]}: rows of one cell each, after an empty row."
        ]
    return [reader]


def _sheet(file: File, opening: Opening) -> tuple[str, list[list[Any]], list[Any]]:
    """Read the sheet's name, its rows, and the corners of its merged cells."""
    if file.size > limits.WORKBOOK_BYTES:
        raise _too_large(file)
    data = io.BytesIO(file.location.read())
    _refuse_large(file, data)
    data.seek(0)
    book = CalamineWorkbook.from_filelike(data)
    asked = opening.reading.sheet
    if asked is not None and asked not in book.sheet_names:
        raise StratifyError(
            f"{file.place} has no sheet {asked!r}. Set `sheet` to {listed(book.sheet_names)}."
        )
    merging = not file.place.lower().endswith(".ods")  # for which calamine has no merged cells
    sheets = {
        name: book.get_sheet_by_name(name, load_merged_cells=merging)
        for name in book.sheet_names
        if asked in (None, name)
    }
    heads = {n: s.to_python(skip_empty_area=False, nrows=SEARCHED_ROWS) for n, s in sheets.items()}
    filled = [name for name, head in heads.items() if head] or list(sheets)[:1]
    holding = [name for name in filled if _candidate(heads[name]).naming(opening.heading)] or filled
    if len(holding) > 1:
        raise StratifyError(
            f"{file.place} has tables on the sheets {listed(holding)}. Choose one with `sheet`."
        )
    sheet = sheets[holding[0]]
    return holding[0], sheet.to_python(skip_empty_area=False), sheet.merged_cell_ranges or []


def _refuse_large(file: File, data: io.BytesIO) -> None:
    """Refuse a large workbook before the parser allocates every cell up to the furthest one."""
    if not zipfile.is_zipfile(data):
        return
    with zipfile.ZipFile(data) as archive:
        if sum(entry.file_size for entry in archive.infolist()) > limits.WORKBOOK_BYTES:
            raise _too_large(file)
        for name in archive.namelist():
            with archive.open(name) as entry:
                extent = re.search(rb'<dimension ref="(?:\w+:)?([A-Z]+)(\d+)"', entry.read(4096))
            if extent:
                width = sum((letter - 64) * 26**at for at, letter in enumerate(extent[1][::-1]))
                if width * int(extent[2]) > limits.WORKBOOK_CELLS:
                    raise _too_large(file)


def _too_large(file: File) -> StratifyError:
    return StratifyError(
        f"{file.place} is past the limit for workbooks: "
        f"{limits.WORKBOOK_BYTES >> 20:,} MB unpacked, and "
        f"{limits.WORKBOOK_CELLS:,} cells to a sheet's furthest. Delete stray "
        "cells, or save as CSV."
    )


def _candidate(rows: list[list[Any]]) -> Candidate:
    head = [_texts(row) for row in rows[:SEARCHED_ROWS]]
    widths = [sum(bool(cell) for cell in row) for row in head]
    return Candidate(
        "", list(range(1, len(head) + 1)), widths, head.__getitem__, lambda row: " ".join(head[row])
    )


def _footnotes(lines: Any, filled: Mask) -> int:
    """Count the last rows that are lone texts in the first column, below an empty row."""
    if filled.shape[1] < 3 or not len(wide := np.flatnonzero(filled[lines, 1:].any(axis=1))):
        return 0
    gaps = np.flatnonzero(np.diff(lines[wide[-1] :]) > 1)
    return int(len(lines) - wide[-1] - gaps[0] - 1) if len(gaps) else 0


def _texts(cells: Any) -> list[str]:
    return [
        str(cell).removesuffix(".0") if isinstance(cell, float) else str(cell) for cell in cells
    ]


def _column(cells: Any, filled: Mask) -> pa.Array:
    """Build a column. It keeps the type of its cells, or becomes text if they are mixed."""
    types = _TYPE_OF(cells)
    kinds = set(types[filled])
    cells = np.where(filled, cells, np.array(None))
    if kinds and kinds <= {int, float}:
        numbers = np.where(filled, cells, 0).astype(float)
        whole = (numbers == np.floor(numbers)).all() and abs(numbers).max() <= 2**53
        return pa.array(numbers.astype(np.int64) if whole else numbers, mask=~filled)
    if kinds == {date, datetime}:
        return pa.array(cells.astype("datetime64[us]"), mask=~filled)
    if len(kinds) == 1 and kinds <= {str, bool, date, datetime, time}:
        return pa.array(cells)
    written = pa.array(_TO_TEXT(cells), pa.string(), mask=~filled)
    trimmed = pc.replace_substring_regex(written, r"\.0$", "")
    return pc.if_else(np.equal(types, np.array(float)), trimmed, written)
