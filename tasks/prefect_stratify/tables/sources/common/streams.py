"""Getting Arrow batches out of other libraries' streams and lazy tables."""

import re
from collections.abc import Callable, Iterator
from typing import Any

import pyarrow as pa

from ....core.errors import StratifyError, gist, quoted
from ...columns import unite
from ...frames import is_a, is_frame, to_arrow
from ...readers import BATCH_ROWS, MemoryReader


def with_schema(reader: pa.RecordBatchReader) -> Iterator[pa.RecordBatch]:
    """Give a reader's batches, after an empty one that has its columns even if none follows."""
    yield pa.record_batch([pa.nulls(0, kind) for kind in reader.schema.types], reader.schema)
    yield from reader


def _lazy(frame: Any) -> Iterator[pa.RecordBatch]:
    for name, kind in frame.collect_schema().items():
        if re.search(r"\b(Object|U?Int128)\b", str(kind)):
            raise StratifyError(
                f"The column {quoted(name)} holds {kind}, which Arrow has no type for. "
                "Cast it to text in the LazyFrame, or leave it out."
            )
    yield from with_schema(frame.clear().collect().to_arrow().to_reader())
    for each in frame.collect_batches():
        yield from each.to_arrow().to_batches()


def _iterable(dataset: Any) -> Iterator[pa.RecordBatch]:
    if dataset.features:
        notes = dataset.features.arrow_schema.metadata
        for table in dataset.with_format("arrow").iter(BATCH_ROWS // 16):
            yield from table.replace_schema_metadata(notes).to_batches()
        return
    # Without features, its own conversion keeps only the columns of each batch's first row.
    for columns in dataset.with_format(None).iter(BATCH_ROWS // 16):
        yield from pa.table({name: _column(name, columns[name]) for name in columns}).to_batches()


def _column(name: str, values: list[Any]) -> pa.ChunkedArray:
    column, unchanged = to_arrow(values, nan_is_missing=False)
    if not unchanged:
        raise StratifyError(
            f"The column {quoted(name)} mixes kinds of value, or has a kind that files cannot "
            "hold. Cast it to one type, or give the dataset `features`."
        )
    return column


def _scanned(dataset: Any) -> Iterator[pa.RecordBatch]:
    scanner = dataset.scanner(batch_readahead=1, fragment_readahead=1, use_threads=False)
    return with_schema(scanner.to_reader())


def _exported(stream: Any) -> Iterator[pa.RecordBatch]:
    return with_schema(pa.RecordBatchReader.from_stream(stream))


def _delta(table: Any) -> Iterator[pa.RecordBatch]:
    # On one partition the rows come in the same order each time, and so does a keyless draw.
    return _exported(table.scan(session_config={"datafusion.execution.target_partitions": "1"}))


def _relation(relation: Any) -> Iterator[pa.RecordBatch]:
    from .duckdb_types import relation_batches

    return relation_batches(relation)


_KINDS: dict[tuple[str, str], Callable[[Any], Iterator[pa.RecordBatch]]] = {
    ("pyarrow", "RecordBatchReader"): with_schema,
    ("polars", "LazyFrame"): _lazy,
    ("datasets", "IterableDataset"): _iterable,
    ("pyarrow.dataset", "Dataset"): _scanned,
    ("deltalake", "DeltaTable"): _delta,
    ("duckdb", "DuckDBPyRelation"): _relation,
}


def _reading(given: Any) -> Callable[[Any], Iterator[pa.RecordBatch]] | None:
    known = (read for kind, read in _KINDS.items() if is_a(given, *kind))
    return next(known, _exported if hasattr(type(given), "__arrow_c_stream__") else None)


def is_stream(given: Any) -> bool:
    return not is_frame(given) and _reading(given) is not None


def batches_of(given: Any) -> Iterator[pa.RecordBatch]:
    read, any_batch = _reading(given), False
    assert read
    try:
        for batch in read(given):
            any_batch = True
            yield batch
    except StratifyError:
        raise
    except Exception as error:  # each library has its own classes
        raise StratifyError(
            f"The {type(given).__name__} could not be read as a table: {gist(error)}. "
            "Mend it, and pass a new one."
        ) from None
    if not any_batch:
        raise StratifyError(f"The {type(given).__name__} is empty. Give one with rows.")


def collected(given: Any) -> pa.Table:
    """Hold all of a stream's rows, under types that suit every batch."""
    tables = [pa.Table.from_batches([batch]) for batch in batches_of(given)]
    if all(table.schema.equals(tables[0].schema) for table in tables):
        return pa.concat_tables(tables)
    schema = unite([("the stream", table.schema) for table in tables])
    return pa.concat_tables(
        MemoryReader("the stream", table.schema, range(len(table)), table.select).head(
            schema, len(table)
        )
        for table in tables
    )
