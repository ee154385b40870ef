"""Step 1: open a source, hash it, and read the columns that decide the split."""

from collections.abc import Mapping
from typing import Any

from ..dataset.dataset import Dataset
from ..dataset.first_pass import read_dataset
from ..options import Reading, SplitSpec, split_names
from ..tables import Opening, Source, open_source


def load(source: Source, spec: SplitSpec) -> Dataset:
    """The deciding columns and a hash for each row. No feature column is held."""
    if not source.immutable:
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
