"""What pandas notes in a file's metadata, where splitting would make it untrue."""

import json
from collections.abc import Collection
from typing import Any

import pyarrow as pa


def counted_index(schema: pa.Schema, rows: int) -> tuple[pa.Schema, range | None]:
    """Make a last column of a named index that is stored as a range, which no part would be."""
    notes = schema.pandas_metadata or {}
    index = (notes.get("index_columns") or [None])[0]
    if not isinstance(index, dict) or not isinstance(name := index.get("name"), str):
        return schema, None
    values = range(index["start"], index["stop"], index["step"])
    if len(values) != rows or name in schema.names:
        return schema, None
    column = {"name": name, "field_name": name, "pandas_type": "int64", "numpy_type": "int64"}
    notes |= {"index_columns": [name], "columns": [*notes["columns"], {**column, "metadata": None}]}
    return _noting(schema.append(pa.field(name, pa.int64())), notes), values


def forgetting(schema: pa.Schema, widened: Collection[str]) -> pa.Schema:
    """Drop the pandas types of columns that were widened, or reading would narrow them again."""
    if not widened or not (notes := schema.pandas_metadata):
        return schema
    for column in notes["columns"]:
        if column.get("field_name") in widened:
            column["numpy_type"] = "object"
    return _noting(schema, notes)


def _noting(schema: pa.Schema, notes: dict[str, Any]) -> pa.Schema:
    return schema.with_metadata({**schema.metadata, b"pandas": json.dumps(notes)})
