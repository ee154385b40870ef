"""A pyarrow Table."""

import numpy as np
import pyarrow as pa

from ...core import arrow
from ...core.arrays import Ints
from ..notes import class_labels
from .base import Frame


class ArrowFrame(Frame):
    def __init__(self, native: pa.Table) -> None:
        super().__init__(native, native.column_names)
        self.categorical = list(class_labels(native.schema))

    def column(self, name: str) -> pa.ChunkedArray:
        return self.native[name]

    def arrow(self, names: list[str]) -> pa.Table:
        table = self.native.select(names).replace_schema_metadata()
        # Each chunk may have a dictionary of its own, and together they need wider indices.
        if any(pa.types.is_dictionary(each.type) and each.num_chunks > 1 for each in table.columns):
            return table.cast(pa.schema(map(arrow.widened, table.schema)))
        return table

    def take(self, rows: Ints) -> pa.Table:
        """Take rows with a filter, which unlike a take leaves chunks apart."""
        chosen, schema = np.zeros(len(self), bool), self.native.schema
        chosen[rows] = True
        table = self.native.cast(pa.schema(map(arrow.without_views, schema)))
        return table.filter(arrow.from_numpy(chosen)).cast(schema)

    def notes(self) -> dict[bytes, bytes] | None:
        notes: dict[bytes, bytes] | None = self.native.schema.metadata
        return notes


FRAME = ArrowFrame
