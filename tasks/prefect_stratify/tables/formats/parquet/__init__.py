"""Parquet."""

from .reading import open_file
from .writing import ParquetOutput

__all__ = ["OUTPUT", "open_file"]

OUTPUT = ParquetOutput
