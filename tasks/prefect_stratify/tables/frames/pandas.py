"""A pandas DataFrame. Its index counts as columns, unless it only numbers the rows."""

from typing import Any

import pandas as pd
import pyarrow as pa

from ...core.arrays import Ints
from .base import Frame, plain


class PandasFrame(Frame):
    lists_categories = True

    def __init__(self, native: pd.DataFrame) -> None:
        names, index = [str(label) for label in native.columns], native.index
        self._at = {name: at for at, name in enumerate(names)}
        self._levels = {
            f"__index_level_{at}__" if name is None or str(name) in self._at else str(name): at
            for at, name in enumerate(index.names)
            if index.names != [None] or index.dtype.kind not in "iu"
        }
        super().__init__(native.copy(deep=pd.__version__.startswith("2.")), [*names, *self._levels])

    def column(self, name: str) -> Any:
        if name in self._levels:
            return self.native.index.get_level_values(self._levels[name])
        return self.native.iloc[:, self._at[name]]

    def take(self, rows: Ints) -> pd.DataFrame:
        return self.native.take(rows)

    def notes(self) -> dict[bytes, bytes]:
        head = self.native.head(100).copy()
        for at, (_, column) in enumerate(head.items()):
            if (stored := plain(column)) is not column:
                head.isetitem(at, stored)
        return dict(pa.Schema.from_pandas(head, preserve_index=bool(self._levels)).metadata)


FRAME = PandasFrame
