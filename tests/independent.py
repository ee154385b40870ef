"""Published files, read by Python's csv and json and by pyarrow, and never by the product."""

import csv
import io
import json

import fsspec
import pyarrow as pa
import pyarrow.parquet as pq

STYLES = {"double": {}, "backslash": {"escapechar": "\\"}, "none": {"quoting": csv.QUOTE_NONE}}


def bytes_at(path):
    if "://" not in str(path):
        with open(path, "rb") as file:
            return file.read()
    with fsspec.open(path, skip_instance_cache=True) as file:
        return file.read()


def rows_in(manifest, part):
    """A part's rows as dictionaries. CSV cells are text."""
    contents = [bytes_at(file.path) for file in manifest.parts[part].files]
    if manifest.format not in ("csv", "jsonl"):
        return [
            row for data in contents for row in pq.read_table(pa.BufferReader(data)).to_pylist()
        ]
    text = contents[0].decode(manifest.text.encoding).removeprefix("\ufeff")
    if manifest.format == "jsonl":
        return [json.loads(line) for line in text.split("\n") if line.strip()]
    style = STYLES[manifest.text.quoting]
    return list(
        csv.DictReader(io.StringIO(text, newline=""), delimiter=manifest.text.delimiter, **style)
    )


def on_disk(manifest, column="id"):
    """The part that each value of a column is in. None may be in two."""
    found = {}
    for part in manifest.parts:
        for row in rows_in(manifest, part):
            assert found.setdefault(row[column], part) == part, f"{row[column]} is in two parts"
    return found
