"""Rows in and out. Nothing here knows of splits."""

from .file import File
from .formats import format_of, output_for, output_kind
from .output import Output, Stored
from .readers import Batch, Opening, Reader, Shard
from .source import Source
from .sources import open_source
from .sources.common.listing import VERSION_FOLDER

__all__ = [
    "VERSION_FOLDER",
    "Batch",
    "File",
    "Opening",
    "Output",
    "Reader",
    "Shard",
    "Source",
    "Stored",
    "format_of",
    "open_source",
    "output_for",
    "output_kind",
]
