"""A polars DataFrame."""

from typing import Any

from ...core.arrays import Ints
from .base import Frame


class PolarsFrame(Frame):
    def __init__(self, native: Any) -> None:
        super().__init__(native.clone(), native.columns)

    def column(self, name: str) -> Any:
        column = self.native[name]
        # Arrow would get Python objects as their addresses in memory.
        return column.to_list() if column.dtype.is_object() else column

    def take(self, rows: Ints) -> Any:
        return self.native[rows]


FRAME = PolarsFrame
