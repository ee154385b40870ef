"""A DuckDB relation's rows, with each of its types whole or refused."""

from collections.abc import Iterator
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from ....core import arrow
from ...columns import check_header
from ...readers import BATCH_ROWS
from .streams import with_schema
from .unfit import checked, identifier, unfit

_NESTED = {"list", "array", "struct", "tuple", "map"}
#: Arrow has a type for each of these. A geometry arrives as well-known binary.
_WHOLE = {
    *("null", "boolean", "float", "double", "decimal", "varchar", "blob", "uuid", "enum"),
    *("tinyint", "smallint", "integer", "bigint", "hugeint", "geometry"),
    *("utinyint", "usmallint", "uinteger", "ubigint", "uhugeint"),
    *("date", "time", "time_ns", "timestamp", "timestamp_s", "timestamp_ms", "timestamp_ns"),
    *("timestamp with time zone", "timestamptz_ns"),
}
#: The text of these says all that the value does.
_AS_TEXT = {"bit", "bignum", "time with time zone"}


def relation_batches(relation: Any) -> Iterator[pa.RecordBatch]:
    check_header(relation.columns, "The query's result")
    columns: list[str] = []
    unsigned: list[str] = []
    for name, kind in zip(relation.columns, relation.types, strict=True):
        as_text = kind.id in _AS_TEXT
        inside = set(_plain_types(kind))
        if not (as_text or inside <= _WHOLE) or 'MAP("NULL"' in str(kind):
            cast = "CAST({} AS JSON)" if kind.id in (*_NESTED, "variant") else "CAST({} AS TEXT)"
            raise unfit(name, f"values of the type {kind}", cast)
        unsigned += [name] if "uhugeint" in inside else []
        columns.append(f"#{len(columns) + 1}{'::VARCHAR' * as_text} AS {identifier(name)}")
    for batch in with_schema(relation.project(", ".join(columns)).to_arrow_reader(BATCH_ROWS)):
        for name in unsigned:  # the largest come as negative numbers
            decimals = (own for own in arrow.leaves(batch[name]) if own.type == pa.decimal128(38))
            if any((pc.min(own).as_py() or 0) < 0 for own in decimals):
                raise unfit(name, "over 38 digits")
        yield checked(batch)


def _plain_types(kind: Any) -> Iterator[str]:
    if kind.id not in _NESTED:
        yield kind.id
        return
    for _, child in kind.children:
        if hasattr(child, "id"):  # an array's other child is its length
            yield from _plain_types(child)
