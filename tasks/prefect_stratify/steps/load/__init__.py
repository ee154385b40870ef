"""Step 1: open a source, hash it, and read the columns that decide the split."""

from collections.abc import Mapping
from typing import Any

from ...options import Reading, SplitSpec
from ...parallel import FanOut, on_threads
from .column import Column, Labels
from .dataset import Dataset
from .frame import is_frame
from .identity import Identity
from .source import FileSource, FrameSource, Source, open_source

__all__ = [
    "Column",
    "Dataset",
    "FileSource",
    "FrameSource",
    "Identity",
    "Labels",
    "Source",
    "is_frame",
    "load",
    "open_source",
]


def load(
    source: Any,
    spec: SplitSpec,
    *,
    storage_options: Mapping[str, Any] | None = None,
    fan_out: FanOut = on_threads,
    **reading: Any,
) -> Dataset:
    """A handle on a file, folder, glob, list of those, or table. It holds no feature column."""
    opened = open_source(source, spec.by, Reading(**reading), storage_options, fan_out)
    if opened.files:
        _ = opened.content_hash  # before any row is read, so that a later change is seen
    return Dataset([opened], spec)
