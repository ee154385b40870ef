"""CSV and its kin."""

from .reading import open_file
from .writing import CsvOutput

__all__ = ["OUTPUT", "open_file"]

OUTPUT = CsvOutput
