"""From lines of JSON to columns. Dates stay text, and long integers stay exact.

Arrow parses what is regular. A key whose values share no type, or whose objects have ever new
keys, is kept as JSON text.
"""

import json
from contextlib import suppress
from itertools import chain, repeat
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.json

from ....core import arrow
from ...columns import merge

IRREGULAR = pa.json_()
_HUGE_INTEGER = r"(?:-9\d{18}|-?\d{20,})"
_MOST_LEAVES = 2000
_AS_JSON = json.JSONEncoder(separators=(",", ":")).encode


#: Each key's type, the keys that hold integers too long for a float, and the rows if regular.
Inferred = tuple[dict[str, pa.DataType], set[str], Any]


class Scattered(Exception):
    """Rows have so many different keys, and few each."""


def infer(rows: pa.Array) -> Inferred:
    if regular := _regular(rows):
        return regular
    objects, types, long = _objects(rows), {}, set()
    names = dict.fromkeys(chain.from_iterable(objects))
    if _sparse(len(names), sum(map(len, objects)) / len(objects), _MOST_LEAVES):
        raise Scattered(len(names))
    for name in names:
        key = _AS_JSON(name).replace("%", "%%")
        alone = _regular(arrow.texts(map(f"{{{key}:%s}}\n".__mod__, _values(objects, name))))
        types[name] = alone[0][name] if alone else IRREGULAR
        long |= alone[1] if alone else set()
    return types, long, None


def united(first: pa.DataType, second: pa.DataType) -> pa.DataType:
    both = merge(pa.field("", first), pa.field("", second))
    return (
        both.type if both and (first == second or _leaves(both.type) <= _MOST_LEAVES) else IRREGULAR
    )


def parse(rows: pa.Array, schema: pa.Schema) -> pa.Table:
    regular = pa.schema(each for each in schema if each.type != IRREGULAR)
    if len(regular) == len(schema):
        return _read(rows, schema)
    columns = dict(zip(regular.names, _read(rows, regular).columns, strict=True)) if regular else {}
    objects = _objects(rows)
    for name in set(schema.names) - columns.keys():
        texts = arrow.texts(_values(objects, name))
        columns[name] = IRREGULAR.wrap_array(arrow.null_where(texts, arrow.matches(texts, "null")))
    return pa.Table.from_arrays([columns[name] for name in schema.names], schema=schema)


def _objects(rows: pa.Array) -> list[dict[str, Any]]:
    objects: list[Any] = json.loads(
        b"[%s]" % arrow.bytes_of(rows)[0].tobytes()[:-1].replace(b"\n", b",")
    )
    return objects


def _values(objects: list[dict[str, Any]], name: str) -> Any:
    return map(_AS_JSON, map(dict.get, objects, repeat(name)))


def _regular(rows: pa.Array) -> Inferred | None:
    # Arrow holds every key for every row, so first see on a few rows whether keys keep coming.
    lengths = np.diff(arrow.bytes_of(rows)[1])
    few = arrow.pick(
        rows, np.union1d(np.arange(len(rows))[:: len(rows) // 200 + 1], lengths.argsort()[-30:])
    )
    try:
        keys = arrow.to_numpy(pc.count_substring(few, ":")).mean()
        if _sparse(_leaves(pa.struct(_read(few, None).schema)), keys, 100):
            return None
        table = _read(rows, None)
    except pa.ArrowException:
        return None
    types = {each.name: _text_for_times(each.type) for each in table.schema}
    long = {name for name in types if _has_long(arrow.whole(table[name]), rows)}
    for name in long:
        if types[name] == pa.float64():
            with suppress(pa.ArrowException):
                _read(rows, pa.schema([(name, pa.decimal128(38, 0))]))
                types[name] = pa.decimal128(38, 0)
    return types, long, table


def _sparse(keys: int, keys_a_row: float, least: int) -> bool:
    return keys > max(least, 20 * keys_a_row)


def _read(rows: pa.Array, schema: pa.Schema | None) -> pa.Table:
    def read() -> pa.Table:
        data = pa.py_buffer(arrow.bytes_of(rows)[0])
        return pyarrow.json.read_json(
            pa.BufferReader(data),
            pyarrow.json.ReadOptions(use_threads=False, block_size=len(data) + 1),
            pyarrow.json.ParseOptions(schema, False, "infer" if schema is None else "ignore"),
        )

    with suppress(pa.ArrowException):
        if not _has_nan(table := read()):
            return table
    # Python's NaN is a missing value, which Arrow refuses or keeps, by its version. It also refuses
    # an integer past 64 bits unless that ends like a decimal.
    for value, respelled in (("NaN", "null"), (_HUGE_INTEGER, r"\2.0")):
        pattern = rf'^((?:[^"]|"(?:[^"\\]|\\.)*")*?[:,\[]\s*)({value})(\s*[,}}\]])'
        while not rows.equals(
            changed := pc.replace_substring_regex(rows, pattern, rf"\1{respelled}\3")
        ):
            rows = changed
    return read()


def _has_nan(table: pa.Table) -> bool:
    leaves = (leaf for own in table.columns for each in own.chunks for leaf in arrow.leaves(each))
    return any(pc.any(pc.is_nan(leaf)).as_py() for leaf in leaves if leaf.type == pa.float64())


def _leaves(kind: pa.DataType) -> int:
    return sum(_leaves(kind.field(at).type) for at in range(kind.num_fields)) or 1


def _text_for_times(kind: pa.DataType) -> pa.DataType:
    if pa.types.is_struct(kind):
        return pa.struct([each.with_type(_text_for_times(each.type)) for each in kind])
    if pa.types.is_list(kind):
        return pa.list_(_text_for_times(kind.value_type))
    return pa.string() if pa.types.is_timestamp(kind) else kind


def _has_long(array: pa.Array, rows: pa.Array) -> bool:
    numbers = (leaf for leaf in arrow.leaves(array) if leaf.type in (pa.float64(), pa.int64()))
    return any(arrow.largest_size(leaf) >= 2**53 for leaf in numbers) and bool(
        arrow.matches(rows, r"(?s).*[:,\[]\s*-?\d{16,}\s*[,}\]].*").any()
    )
