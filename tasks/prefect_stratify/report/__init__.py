"""The report: findings computed once, and rendered as text, Markdown and a page."""

from .findings import (
    Absence,
    Changes,
    Correlations,
    Histogram,
    PartSize,
    Record,
    Stratum,
    Target,
    Timeline,
)
from .page import framed
from .report import Report
from .wording import moves_in_words, printable

__all__ = [
    "Absence",
    "Changes",
    "Correlations",
    "Histogram",
    "PartSize",
    "Record",
    "Report",
    "Stratum",
    "Target",
    "Timeline",
    "framed",
    "moves_in_words",
    "printable",
]
