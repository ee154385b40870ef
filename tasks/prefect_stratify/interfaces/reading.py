"""Reading what a destination holds."""

import json
from collections.abc import Mapping
from typing import Any

import pyarrow as pa

from ..core import arrow
from ..steps.persist import Destination
from ..steps.persist.reading import read_part
from ..storage import Address


def read_split(
    destination: Address,
    part: str,
    version: int | None = None,
    *,
    storage_options: Mapping[str, Any] | None = None,
) -> Any:
    """One part of a version, the latest by default, as a pandas DataFrame.

    In a CSV part, a column becomes numbers only if that loses nothing in any part.
    """
    store = Destination(destination, storage_options)
    manifest = store.manifest(version)
    table = read_part(store, manifest, part)
    return _to_pandas(table, decoding=manifest.format == "jsonl")


def _to_pandas(table: pa.Table, *, decoding: bool = False) -> Any:
    """With `decoding`, JSON text becomes the values that it spells."""
    # pandas would round long integers to floats, to make room for NaN.
    columns = (column for column in table.columns if "int64" in str(column.type))
    leaves = (leaf for column in columns for each in column.chunks for leaf in arrow.leaves(each))
    integers = [leaf for leaf in leaves if pa.types.is_integer(leaf.type)]
    long = any(each.null_count for each in integers) and any(
        arrow.largest_size(each) >= 2**53 for each in integers
    )
    try:
        frame = table.to_pandas(integer_object_nulls=long)
    except (TypeError, KeyError, ValueError):  # pandas cannot read every note, even of its own
        frame = table.to_pandas(integer_object_nulls=long, ignore_metadata=True)
    for name in (each.name for each in table.schema if decoding and each.type == pa.json_()):
        frame[name] = frame[name].astype(object).map(json.loads, na_action="ignore")
    return frame
