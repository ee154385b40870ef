"""Step 1: open a source, hash it, and read the columns that decide the split."""

import os
from collections.abc import Mapping, Sequence
from typing import Any

from ...core.errors import StratifyError
from ...core.parallel import FanOut, on_threads
from ...options import Reading, SplitSpec
from ...storage import Location
from .column import Column, Labels
from .dataset import Dataset
from .files import FileSource
from .formats import Opening
from .frame import is_frame
from .identity import Identity
from .source import FrameSource, Source

__all__ = [
    "Column",
    "Dataset",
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


def open_source(
    source: Any,
    by: Sequence[str],
    reading: Reading,
    storage_options: Mapping[str, Any] | None = None,
    fan_out: FanOut = on_threads,
) -> Source:
    if isinstance(source, Source):
        return source
    if is_frame(source):
        return FrameSource(source, reading)
    addresses = source if isinstance(source, list | tuple) else [source]
    if not all(isinstance(address, str | os.PathLike | Location) for address in addresses):
        raise StratifyError(
            f"Cannot split a {type(source).__name__}. Give a path, a list of paths, or a pandas, "
            "pyarrow or polars table; for arrays, use train_test_split."
        )
    return FileSource(addresses, Opening(reading, by), storage_options, fan_out)
