"""Reading what a destination holds."""

import json
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Literal

import pyarrow as pa

from ..core import arrow
from ..core.errors import StratifyError
from ..core.extras import optional
from ..destination import Destination, Manifest
from ..destination.reading import read_part
from ..history.queries import assignment_of
from ..storage import Address
from ..tables.columns import Names

Backend = Literal["pandas", "polars", "pyarrow"]


def read_manifest(
    destination: Address,
    version: int | None = None,
    *,
    storage_options: Mapping[str, Any] | None = None,
) -> Manifest:
    """What a version, the latest by default, records of itself: its parts, options and report."""
    return Destination(destination, storage_options).manifest(version)


def read_split(
    destination: Address,
    part: str,
    version: int | None = None,
    *,
    columns: Sequence[str] | None = None,
    backend: Backend = "pandas",
    storage_options: Mapping[str, Any] | None = None,
) -> Any:
    """One part of a version, the latest by default, as a table of the `backend` library.

    In a CSV part, a column becomes numbers only if that loses nothing in any part.
    """
    convert, store = _converter(backend), Destination(destination, storage_options)
    manifest = store.manifest(version)
    chosen = None if columns is None else [columns] if isinstance(columns, str) else list(columns)
    if chosen == []:
        raise StratifyError("`columns` is empty. Name some, or leave it out to read all.")
    table = read_part(store, manifest, part, chosen)
    if backend == "pandas":
        return _to_pandas(table, decoding=manifest.format == "jsonl")
    if chosen:  # only pandas has use for an index that was not asked for
        table = table.select(Names(table.column_names).require_all(chosen, "the part"))
    return convert(table)


def read_assignment(
    destination: Address,
    version: int | None = None,
    *,
    backend: Backend = "pandas",
    storage_options: Mapping[str, Any] | None = None,
) -> Any:
    """A row for each key of a version: the key's columns, `part` and `since`.

    `since` is the version from which the key has had that part, or null if that is lost.
    """
    convert, store = _converter(backend), Destination(destination, storage_options)
    return convert(assignment_of(store, store.manifest(version)))


def _converter(backend: str) -> Callable[[pa.Table], Any]:
    if backend == "pandas":
        return _to_pandas
    if backend == "pyarrow":
        return lambda table: table
    if backend == "polars":
        return optional("polars", "polars", "backend='polars'").from_arrow  # type: ignore[no-any-return]
    raise StratifyError(f"`backend` is {backend!r}. Give pandas, polars or pyarrow.")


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
