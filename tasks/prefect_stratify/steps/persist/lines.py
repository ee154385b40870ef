"""Rows as lines of CSV or JSON, built a column at a time."""

import json
from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ...core import arrow
from ...core.arrays import starts_of
from ...core.errors import StratifyError
from ..load.formats.text import Dialect
from ..load.words import list_lengths


def refuse_unwritable(schema: pa.Schema, format: str) -> None:
    def writable(kind: pa.DataType) -> bool:
        if isinstance(kind, pa.BaseExtensionType):  # a period's storage is a bare ordinal
            return kind == pa.uuid() or (
                "pandas" not in kind.extension_name and writable(kind.storage_type)
            )
        if pa.types.is_dictionary(kind):
            return writable(kind.value_type)
        inner = all(writable(kind.field(at).type) for at in range(kind.num_fields))
        return (
            not arrow.is_bytes(kind)
            and inner
            and not (pa.types.is_nested(kind) and format == "csv")
        )

    for field in schema:
        if not writable(field.type):
            raise StratifyError(
                f"The column {field.name!r} holds {field.type}, which {format} cannot. "
                "Use format='parquet'."
            )


def csv_lines(columns: Sequence[pa.Array], dialect: Dialect) -> pa.Array:
    cells = []
    for column in map(arrow.plain, columns):
        written = _written(column)
        # Quotes also tell an empty text from a missing one.
        special = pc.match_substring_regex(written, f'^$|["\r\n\\x{ord(dialect.delimiter):02x}]')
        if arrow.where_true(special).any():
            quoted = _joined('"', pc.replace_substring(written, '"', '""'), '"')
            written = pc.if_else(special, quoted, written)
        cells.append(pc.coalesce(written, arrow.text("" if len(columns) > 1 else '""')))
    return _joined(
        pc.binary_join_element_wise(*cells, arrow.text(dialect.delimiter)), dialect.line_end
    )


def json_lines(names: Sequence[str], columns: Sequence[pa.Array], dialect: Dialect) -> pa.Array:
    return _joined(_objects(names, columns), dialect.line_end)


def _written(array: pa.Array) -> pa.Array:
    written = array.cast(pa.string())
    if pa.types.is_floating(array.type):  # so that it is read back as a float
        return pc.replace_substring_regex(written, r"^-?\d+$", r"\0.0")
    if pa.types.is_duration(array.type):
        return _joined(written, array.type.unit)
    return written


def _joined(*pieces: pa.Array | str) -> pa.Array:
    terms = (arrow.text(piece) if isinstance(piece, str) else piece for piece in pieces)
    return pc.binary_join_element_wise(*terms, arrow.text(""))


def _objects(names: Sequence[str], columns: Sequence[pa.Array]) -> pa.Array:
    pieces: list[pa.Array | str] = []
    for name, column in zip(names, columns, strict=True):
        pieces += [
            f"{',' if pieces else '{'}{json.dumps(name, ensure_ascii=False)}:",
            _json(column),
        ]
    return _joined(*pieces, "}")


def _json(array: pa.Array) -> pa.Array:
    array = arrow.plain(array)
    kind = array.type
    if pa.types.is_map(kind):
        return _json(array.cast(pa.list_(pa.struct([kind.key_field, kind.item_field]))))
    if pa.types.is_struct(kind):
        names = [field.name for field in kind]
        values = (
            _objects(names, array.flatten()) if names else pa.repeat(arrow.text("{}"), len(array))
        )
    elif arrow.is_list(kind):
        starts = arrow.from_numpy(starts_of(list_lengths(array)).astype(np.int32))
        items = pa.ListArray.from_arrays(starts, _json(array.flatten()))
        values = _joined("[", pc.binary_join(items, arrow.text(",")), "]")
    elif pa.types.is_floating(kind):
        if arrow.where_true(pc.is_inf(array)).any():
            raise StratifyError(
                "The table holds an infinity, which JSON cannot. Use format='parquet'."
            )
        values = pc.replace_substring(_written(array), "nan", "null")
    elif arrow.is_number(kind) or kind == pa.bool_():
        values = _written(array)
    else:
        values = pc.replace_substring_regex(_written(array), r'["\\]', r"\\\0")
        octets = arrow.bytes_of(values)[0]
        for control in map(chr, np.unique(octets[octets < 32]).tolist()):
            values = pc.replace_substring(values, control, json.dumps(control)[1:-1])
        values = _joined('"', values, '"')
    return pc.if_else(array.is_valid(), values, arrow.text("null"))
