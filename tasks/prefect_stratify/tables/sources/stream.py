"""An Arrow stream, a polars LazyFrame, a pyarrow Dataset, and the like."""

from collections.abc import Callable, Iterator
from typing import Any

import pyarrow as pa

from ...core.errors import StratifyError, gist
from ..frames import is_a, is_frame
from ..readers import BATCH_ROWS, Opening
from ..source import Source
from .spool import SpooledSource, with_schema


def _lazy(frame: Any) -> Iterator[pa.RecordBatch]:
    yield from with_schema(frame.clear().collect().to_arrow().to_reader())
    for each in frame.collect_batches():
        yield from each.to_arrow().to_batches()


def _iterable(dataset: Any) -> Iterator[pa.RecordBatch]:
    for table in dataset.with_format("arrow").iter(BATCH_ROWS // 16):
        yield from table.to_batches()


def _scanned(dataset: Any) -> Iterator[pa.RecordBatch]:
    scanner = dataset.scanner(batch_readahead=1, fragment_readahead=1, use_threads=False)
    return with_schema(scanner.to_reader())


def _exported(stream: Any) -> Iterator[pa.RecordBatch]:
    return with_schema(pa.RecordBatchReader.from_stream(stream))


_KINDS: dict[tuple[str, str], Callable[[Any], Iterator[pa.RecordBatch]]] = {
    ("polars", "LazyFrame"): _lazy,
    ("datasets", "IterableDataset"): _iterable,
    ("pyarrow.dataset", "Dataset"): _scanned,
    ("deltalake", "DeltaTable"): lambda table: _exported(table.scan()),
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
    except Exception as error:  # each library has its own classes
        raise StratifyError(
            f"The {type(given).__name__} could not be read as a table: {gist(error)}. "
            "Mend it, and pass a new one."
        ) from None
    if not any_batch:
        raise StratifyError(f"The {type(given).__name__} is empty. Give one with rows.")


class StreamSource(SpooledSource):
    def __init__(self, given: Any, opening: Opening) -> None:
        super().__init__("the stream", opening)
        self._given = given
        self.table_version = given.version() if is_a(given, "deltalake", "DeltaTable") else None

    def batches(self) -> Iterator[pa.RecordBatch]:
        return batches_of(vars(self).pop("_given"))


def open_source(given: Any, opening: Opening) -> Source | None:
    return StreamSource(given, opening) if is_stream(given) else None
