"""Types for columns of text, chosen so that no digit is lost."""

from collections import defaultdict
from collections.abc import Iterable

import pyarrow as pa
import pyarrow.compute as pc

from ... import arrow
from ..load.spelling import spells_missing

Kinds = dict[str, set[str]]
_INTEGER = r"0|-?[1-9]\d*"
# An exponent needs a sign or a point: `12e4` is more likely a code than a number.
_DECIMAL = r"-?((0|[1-9]\d*)?\.\d+([eE][-+]?\d\d?)?|[1-9][eE][-+]\d\d?|inf|0|[1-9]\d{0,14})"


def kinds_in(tables: Iterable[pa.Table | pa.RecordBatch]) -> Kinds:
    """The types that each column's cells rule out."""
    ruled_out: Kinds = defaultdict(set)
    for table in map(pa.table, tables):
        for name in table.column_names:
            if len(ruled_out[name] & {"integer", "float"}) < 2:
                ruled_out[name] |= _ruled_out(arrow.whole(table[name]))
    return dict(ruled_out)


def _ruled_out(cells: pa.Array) -> set[str]:
    if not arrow.is_text(cells.type):
        return {"integer", "float"}
    cells = _blanked(cells).drop_null()
    if not len(cells):
        return set()
    out = {"empty"}
    if not arrow.matches(cells, _INTEGER).all() or not _fits(cells):
        out.add("integer")
    if not arrow.matches(cells, _DECIMAL).all() or not _survives(cells):
        out.add("float")
    return out


def _fits(cells: pa.Array) -> bool:
    try:
        cells.cast(pa.int64())
    except pa.ArrowInvalid:
        return False
    return True


def _survives(cells: pa.Array) -> bool:
    """Whether floats hold every digit. They always do up to fifteen."""
    long = arrow.pick(cells, arrow.to_numpy(pc.binary_length(cells)) > 15)
    written = long.cast(pa.float64()).cast(long.type)
    if written.equals(long):
        return True
    digits = (
        pc.utf8_trim(pc.replace_substring_regex(each, r"[eE].*|[-.]", ""), "0")
        for each in (long, written)
    )
    return bool(next(digits).equals(next(digits)))


def types_of(found: Iterable[Kinds]) -> dict[str, pa.DataType]:
    """The columns that are numbers in every table."""
    ruled_out: Kinds = defaultdict(set)
    for kinds in found:
        for name, out in kinds.items():
            ruled_out[name] |= out
    return {
        name: pa.float64() if "integer" in out else pa.int64()
        for name, out in ruled_out.items()
        if "empty" in out and not {"integer", "float"} <= out
    }


def retyped(table: pa.Table, types: dict[str, pa.DataType]) -> pa.Table:
    if not types:
        return table
    columns = [
        pa.chunked_array([_blanked(c).cast(types[name]) for c in column.chunks], types[name])
        if name in types
        else column
        for name, column in zip(table.column_names, table.columns, strict=True)
    ]
    return pa.Table.from_arrays(columns, table.column_names)


def _blanked(cells: pa.Array) -> pa.Array:
    return arrow.null_where(cells, spells_missing(cells))
