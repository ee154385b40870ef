"""An Arrow stream, a polars LazyFrame, a pyarrow Dataset, and the like."""

from collections.abc import Iterator
from typing import Any

import pyarrow as pa

from ..readers import Opening
from .common.spool import SpooledSource
from .common.streams import batches_of


class StreamSource(SpooledSource):
    def __init__(self, given: Any, opening: Opening) -> None:
        super().__init__("the stream", opening)
        self._given = given

    def batches(self) -> Iterator[pa.RecordBatch]:
        return batches_of(vars(self).pop("_given"))


open_source = StreamSource
