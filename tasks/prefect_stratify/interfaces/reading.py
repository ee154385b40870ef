"""Reading what a destination holds."""

import json
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Literal

import pyarrow as pa

from ..core import arrow
from ..core.errors import StratifyError, listed
from ..core.extras import optional
from ..destination import Destination, Manifest
from ..destination.reading import read_part
from ..history.queries import assignment_of
from ..storage import Address
from ..tables.columns import Names

Backend = Literal["pandas", "polars", "pyarrow"]


def opened(
    destination: Address, storage_options: Mapping[str, Any] | None, credentials: str | None
) -> Destination:
    """Connect to a destination, with fsspec's options or with those of a Prefect block."""
    if credentials is None:
        return Destination(destination, storage_options)
    if storage_options:
        raise StratifyError("`credentials` and `storage_options` do the same job. Give only one.")
    from ..tasks.credentials import locate  # only a block needs Prefect

    return Destination(locate(destination, credentials))


def read_manifest(
    destination: Address,
    version: int | None = None,
    *,
    storage_options: Mapping[str, Any] | None = None,
    credentials: str | None = None,
) -> Manifest:
    """Read what a version, the latest by default, records of itself: its parts, options and report.

    manifest = ps.read_manifest("splits/loans")
    print(manifest.version, manifest.parts["train"].path)
    """
    return opened(destination, storage_options, credentials).manifest(version)


def read_split(
    destination: Address,
    part: str | Sequence[str],
    version: int | None = None,
    *,
    columns: Sequence[str] | None = None,
    backend: Backend = "pandas",
    storage_options: Mapping[str, Any] | None = None,
    credentials: str | None = None,
) -> Any:
    """Read a part of a version, the latest by default, or several parts as one table.

    In a CSV part, a column becomes numbers only if that loses nothing in any part.

        test = ps.read_split("splits/loans", "test")
        both = ps.read_split("splits/loans", ["train", "test"], version=1, backend="pyarrow")
    """
    convert, store = _converter(backend), opened(destination, storage_options, credentials)
    manifest = store.manifest(version)
    chosen = None if columns is None else [columns] if isinstance(columns, str) else list(columns)
    if chosen == []:
        raise StratifyError("`columns` is empty. Name some, or leave it out to read all.")
    if not (names := [part] if isinstance(part, str) else list(dict.fromkeys(part))):
        raise StratifyError(f"No part is named. Ask for {listed(list(manifest.parts), most=10)}.")
    tables = [read_part(store, manifest, name, chosen) for name in names]
    table = pa.concat_tables(tables, promote_options="permissive") if names[1:] else tables[0]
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
    credentials: str | None = None,
) -> Any:
    """Read a row for each key of a version: the key's columns, `part` and `since`.

    `since` is the version from which the key has had that part, or null if that is lost.

        keys = ps.read_assignment("splits/loans")
        print(keys.part.value_counts())
    """
    convert, store = _converter(backend), opened(destination, storage_options, credentials)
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
    """Convert to pandas. With `decoding`, JSON text becomes the values that it spells."""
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
