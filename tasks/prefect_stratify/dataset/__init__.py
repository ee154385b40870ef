"""The columns that decide a split, held in memory, and the passes over a source that get them."""

from .column import Column, Labels
from .copies import with_copies
from .dataset import FILE_CONTENT, Dataset, Extent
from .first_pass import read_dataset
from .identity import Identity
from .later_passes import completed, keys_of, with_contents
from .times import Times

__all__ = [
    "FILE_CONTENT",
    "Column",
    "Dataset",
    "Extent",
    "Identity",
    "Labels",
    "Times",
    "completed",
    "keys_of",
    "read_dataset",
    "with_contents",
    "with_copies",
]
