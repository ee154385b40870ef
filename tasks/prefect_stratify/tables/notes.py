"""What other libraries note in a file's metadata. Splitting must leave it true."""

import base64
import json
from collections.abc import Collection, Sequence
from typing import Any

import pyarrow as pa

from ..core.errors import StratifyError, quoted

_PANDAS, _SPARK = b"pandas", b"org.apache.spark.sql.parquet.row.metadata"
_HUGGING_FACE = b"huggingface"
_BROKEN = (ValueError, TypeError, KeyError, AttributeError, IndexError)


def named_range(schema: pa.Schema) -> tuple[str, range] | None:
    """Find a named pandas index that is stored as its bounds alone, which no part's would be."""
    note = (schema.metadata or {}).get(_PANDAS, b"")
    if b'"range"' not in note or b'"range", "name": null' in note:
        return None
    try:
        index = json.loads(note)["index_columns"][0]
        name, values = index["name"], range(index["start"], index["stop"], index["step"])
    except _BROKEN:
        return None
    return (name, values) if isinstance(name, str) and name not in schema.names else None


def class_labels(schema: pa.Schema) -> dict[str, list[str]]:
    """Find the columns of numbers that Hugging Face notes as classes, and the classes' names."""
    try:
        features = json.loads(schema.metadata[_HUGGING_FACE])["info"]["features"]
        return {
            name: own.get("names") or []
            for name, own in features.items()
            if "_type" in own and own["_type"] == "ClassLabel"
        }
    except _BROKEN:
        return {}


def with_class_labels(schema: pa.Schema, files: Sequence[tuple[str, pa.Schema]]) -> pa.Schema:
    """Take the note of the file that names most classes. The others must number them alike."""
    noted = {(own.metadata or {}).get(_HUGGING_FACE): (place, own) for place, own in files}
    labels = [(class_labels(own), place, note) for note, (place, own) in noted.items() if note]
    if not labels:
        return schema
    most, where, note = max(labels, key=lambda each: sum(map(len, each[0].values())))
    for own, place, _ in labels:
        for name, classes in own.items():
            if classes != most.get(name, classes)[: len(classes)]:
                raise StratifyError(
                    f"The numbers in {quoted(name)} stand for other classes in {place} than in "
                    f"{where}. Save every file with the same ClassLabel names."
                )
    return schema.with_metadata({**(schema.metadata or {}), _HUGGING_FACE: note})


def with_index(schema: pa.Schema, name: str) -> pa.Schema:
    """Add a range index as the last column."""
    note = json.loads(schema.metadata[_PANDAS])
    note |= {"index_columns": [name], "columns": [*note["columns"], _entry(name, "int64", "int64")]}
    metadata = {**schema.metadata, _PANDAS: json.dumps(note)}
    return schema.append(pa.field(name, pa.int64())).with_metadata(metadata)


def matching(schema: pa.Schema, widened: Collection[str]) -> pa.Schema:
    """Bring the notes in line with the columns. One that cannot be mended is dropped."""
    if not (metadata := schema.metadata):
        return schema
    for key, mended in ((_PANDAS, _for_pandas), (_SPARK, _for_spark)):
        if key in metadata:
            try:
                note = mended(json.loads(metadata[key]), schema, widened)
                if note != json.loads(metadata[key]):
                    metadata[key] = json.dumps(note)
            except _BROKEN:
                del metadata[key]
    return schema.with_metadata(metadata)


def index_of(schema: pa.Schema) -> list[str]:
    """List the columns that pandas reads as the index."""
    note = json.loads((schema.metadata or {}).get(_PANDAS, b"{}"))
    return [each for each in note.get("index_columns", ()) if isinstance(each, str)]


def meaning(schema: pa.Schema) -> Any:
    """Pick the notes that bear on how rows are read back, and are the same in every file."""
    metadata = schema.metadata or {}
    note = json.loads(metadata.get(_PANDAS, b"{}"))
    labels = [class_labels(schema)] if _HUGGING_FACE in metadata else []
    return [note.get("columns"), index_of(schema), metadata.get(_SPARK, b"").hex(), *labels]


def _for_pandas(note: dict[str, Any], schema: pa.Schema, widened: Collection[str]) -> Any:
    noted, names = (
        {each.get("field_name", each["name"]): each for each in note["columns"]},
        schema.names,
    )
    for name in widened:  # or reading would narrow it again
        noted.get(name, {})["numpy_type"] = "object"
    if noted.keys() != set(names):
        note["columns"] = [noted.get(name) or _entry(name, "object", "object") for name in names]
    if not all(isinstance(each, dict) or each in names for each in note["index_columns"]):
        raise KeyError
    return note


def _for_spark(note: dict[str, Any], schema: pa.Schema, widened: Collection[str]) -> Any:
    noted = {each["name"]: each for each in note["fields"] if each["name"] not in widened}
    added = {"type": "string", "nullable": True, "metadata": {}}
    noted = {
        each.name: {"name": each.name, **added} for each in schema if each.type == pa.string()
    } | noted
    return note | {"fields": [noted[name] for name in schema.names]}


def _entry(name: str, kind: str, stored: str) -> dict[str, Any]:
    return {
        "name": name,
        "field_name": name,
        "pandas_type": kind,
        "numpy_type": stored,
        "metadata": None,
    }


def packed_schema(schema: pa.Schema) -> str:
    return base64.b64encode(schema.serialize()).decode()


def unpacked_schema(text: str | bytes) -> pa.Schema:
    return pa.ipc.read_schema(pa.py_buffer(base64.b64decode(text))) if text else pa.schema([])
