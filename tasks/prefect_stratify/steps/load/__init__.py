"""Step 1: open a source, hash it, and read the columns that decide the split."""

from collections.abc import Mapping
from typing import Any

from ...options import Reading, SplitSpec, split_names
from ...tables import Opening, Source, open_source
from .column import Column, Labels
from .copies import with_copies
from .dataset import Dataset, Extent
from .first_pass import read_dataset
from .identity import Identity
from .later_passes import completed, keys_of, with_contents
from .times import Times

__all__ = [
    "Column",
    "Dataset",
    "Extent",
    "Identity",
    "Labels",
    "Times",
    "completed",
    "keys_of",
    "load",
    "read_dataset",
    "source_for",
    "with_contents",
    "with_copies",
]


def load(source: Source, spec: SplitSpec) -> Dataset:
    """The deciding columns and a word for each row. No feature column is held."""
    if not source.steadfast:
        _ = source.content_hash  # before any row is read, so that a later change is seen
    return read_dataset([source], spec)


def source_for(
    given: Any,
    spec: SplitSpec,
    reading: Reading,
    storage_options: Mapping[str, Any] | None = None,
    stamps: Mapping[str, str] | None = None,
) -> Source:
    """`stamps` give the hashes of files that an earlier run read."""
    named = [*spec.by, *spec.key, *spec.together, *filter(None, [spec.time])]
    required = [*named, *split_names(named)]
    return open_source(
        given, Opening(reading, spec.by or named[:1], required, storage_options, stamps or {})
    )
