"""The file formats. A new one is a module with `open_file`, and a line in `registry.py`."""

from .registry import (
    FORMATS,
    format_named,
    format_of,
    open_files,
    output_for,
    output_kind,
    refuse_foreign,
)

__all__ = [
    "FORMATS",
    "format_named",
    "format_of",
    "open_files",
    "output_for",
    "output_kind",
    "refuse_foreign",
]
