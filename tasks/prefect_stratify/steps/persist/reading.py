"""Reading a published part back."""

from collections.abc import Iterator, Mapping
from typing import Any

import pyarrow as pa
from pyarrow import csv

from ...core import arrow, limits
from ...core.errors import StratifyError, listed
from ...core.hashing import checksum
from ...core.parallel import on_threads
from ...options import Reading
from ...storage import Address, storage_errors
from ..load import open_source
from .destination import Destination
from .manifest import Manifest, StoredFile, TextFormat
from .retyping import kinds_in, retyped, types_of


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
    if part not in manifest.parts:
        raise StratifyError(
            f"{store} has no part {part!r}. Ask for {listed(list(manifest.parts), most=10)}."
        )
    with storage_errors(f"read {manifest.parts[part].path}"):
        contents = on_threads(
            lambda file: _verified(store, manifest, file), manifest.parts[part].files
        )
        if manifest.format == "parquet":
            from pyarrow import parquet as pq

            table = pa.concat_tables(
                pq.ParquetFile(pa.BufferReader(data)).read() for data in contents
            )
        elif manifest.format == "jsonl":
            table = _json_table(store, manifest, part)
        else:
            table = _csv_table(store, manifest, part, contents[0])
    return _to_pandas(table)


def _to_pandas(table: pa.Table) -> Any:
    # pandas would round long integers to floats, to make room for NaN.
    leaves = (
        leaf
        for column in table.columns
        if "int64" in str(column.type)
        for leaf in arrow.leaves(arrow.whole(column))
    )
    integers = [leaf for leaf in leaves if pa.types.is_integer(leaf.type)]
    long = any(leaf.null_count and arrow.largest_size(leaf) >= 2**53 for leaf in integers)
    try:
        return table.to_pandas(integer_object_nulls=long)
    except TypeError:  # pandas cannot read its own note of a nested Arrow type
        return table.to_pandas(integer_object_nulls=long, ignore_metadata=True)


def _verified(store: Destination, manifest: Manifest, file: StoredFile) -> pa.Buffer:
    try:
        data = store.file(file.path).read()
    except FileNotFoundError:
        if store.marked(manifest.version, "pruned"):
            raise StratifyError(
                f"Version {manifest.version} of {store} was pruned: `keep` deleted its data files. "
                "Read a later version."
            ) from None
        raise StratifyError(
            f"{file.path} is missing. Split the same input again to restore it."
        ) from None
    if checksum(data) != file.checksum:
        raise StratifyError(
            f"{file.path} is not as it was published. Delete it, and split the same input again."
        )
    return data


def _json_table(store: Destination, manifest: Manifest, part: str) -> pa.Table:
    if not manifest.parts[part].rows:
        return pa.table({})
    assert manifest.text
    source = open_source(
        store.file(manifest.parts[part].path), [], Reading(encoding=manifest.text.encoding)
    )
    return pa.concat_tables(
        p.table() for each in source.segments for p in each.pieces(source.schema())
    )


def _csv_table(store: Destination, manifest: Manifest, part: str, data: pa.Buffer) -> pa.Table:
    """Types come from all parts, or a postcode could be a number in test and text in train."""
    assert manifest.text
    own = list(_csv_batches(pa.BufferReader(data), manifest.text)) if len(data) else [pa.table({})]
    kinds = [kinds_in(own)]
    for name, other in manifest.parts.items():
        if name != part and other.rows and (file := store.file(other.path)).info():
            with file.open() as stream:
                kinds.append(kinds_in(_csv_batches(stream, manifest.text)))
    return retyped(pa.concat_tables(own), types_of(kinds))


def _csv_batches(stream: pa.NativeFile, text: TextFormat) -> Iterator[pa.Table]:
    reader = csv.open_csv(
        stream,
        csv.ReadOptions(
            encoding=text.encoding,
            block_size=limits.RECORD_BYTES,
            column_names=text.columns,
            skip_rows_after_names=int(text.header),
        ),
        csv.ParseOptions(delimiter=text.delimiter, newlines_in_values=True),
        csv.ConvertOptions(
            column_types=dict.fromkeys(text.columns, pa.string()),
            null_values=[""],
            strings_can_be_null=True,
            quoted_strings_can_be_null=False,
        ),
    )
    yield pa.Table.from_batches([], reader.schema)
    yield from map(pa.table, reader)
