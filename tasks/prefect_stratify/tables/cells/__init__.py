"""The one grammar for cells of text: what is missing, a number, a date or a boolean."""

from .dates import iso_moments, read_dates, ticks_of
from .numbers import NUMBER, read_numbers
from .plain import BOOLEANS, FEW_VALUES, MISSING, read_booleans, spells_missing, trimmed
from .values import read_values

__all__ = [
    "BOOLEANS",
    "FEW_VALUES",
    "MISSING",
    "NUMBER",
    "iso_moments",
    "read_booleans",
    "read_dates",
    "read_numbers",
    "read_values",
    "spells_missing",
    "ticks_of",
    "trimmed",
]
