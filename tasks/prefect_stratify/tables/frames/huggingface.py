"""A Hugging Face Dataset. No image or recording is decoded."""

from typing import Any

from ...core.arrays import Ints
from ..notes import class_labels
from .base import Frame


class DatasetFrame(Frame):
    def __init__(self, native: Any) -> None:
        super().__init__(native, list(native.column_names))
        self.categorical = list(class_labels(native.features.arrow_schema))

    def column(self, name: str) -> Any:
        return self.native.with_format("arrow").select_columns([name])[:][name]

    def take(self, rows: Ints) -> Any:
        return self.native.select(rows, keep_in_memory=True)

    def notes(self) -> dict[bytes, bytes]:
        return dict(self.native.features.arrow_schema.metadata)


FRAME = DatasetFrame
