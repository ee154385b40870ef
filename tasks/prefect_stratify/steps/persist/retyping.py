"""Types for columns of text, chosen so that no digit is lost."""

from collections.abc import Iterable

import pyarrow as pa
import pyarrow.compute as pc

from ...core import arrow
from ..load.spelling import spells_missing

Kinds = dict[str, list[str]]
_TYPES = {
    "int64": r"0|-?[1-9]\d*",
    # An exponent needs a sign or a point: `12e4` is more likely a code than a number.
    "float64": r"-?((0|[1-9]\d*)?\.\d+([eE][-+]?\d\d?)?|[1-9][eE][-+]\d\d?|inf|0|[1-9]\d{0,14})",
    "bool": "true|false|True|False|TRUE|FALSE",
}


def kinds_in(tables: Iterable[pa.Table]) -> Kinds:
    """The types that can hold each column's cells. A column with no filled cell is left out."""
    kinds: Kinds = {}
    for table in tables:
        for name in table.column_names:
            if kinds.get(name, True) and len(
                cells := _blanked(arrow.whole(table[name])).drop_null()
            ):
                kinds[name] = [kind for kind in kinds.get(name, _TYPES) if _holds(kind, cells)]
    return kinds


def _holds(kind: str, cells: pa.Array) -> bool:
    if not (
        arrow.matches(cells[:8], _TYPES[kind]).all() and arrow.matches(cells, _TYPES[kind]).all()
    ):
        return False
    return _fits(cells) if kind == "int64" else kind == "bool" or _survives(cells)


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
    """The columns that have one type in every table."""
    common: Kinds = {}
    for kinds in found:
        for name, own in kinds.items():
            common[name] = [kind for kind in common.get(name, own) if kind in own]
    return {name: pa.type_for_alias(own[0]) for name, own in common.items() if own}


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
