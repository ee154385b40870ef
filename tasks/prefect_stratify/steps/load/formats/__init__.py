"""One reader for each file format. Each cuts a file into segments, and a segment into pieces."""

from collections.abc import Callable
from importlib import import_module

from ....core.errors import StratifyError
from ....storage import Location
from .base import Opening, Piece, Segment

__all__ = ["Opening", "Piece", "Segment", "format_named", "open_file"]

_SUFFIXES = {
    "parquet": ("parquet", "pq", "parq"),
    "delimited": ("csv", "tsv", "tab", "psv"),
    "jsonl": ("jsonl", "ndjson", "json"),
    "ipc": ("arrow", "arrows", "feather", "ipc"),
    "workbook": ("xlsx", "xlsm", "xlsb", "xls", "ods"),
}
_MAGIC = {b"PAR1": "parquet", b"ARRO": "ipc"}


def format_named(name: str) -> str | None:
    """The format that a file's name declares."""
    stem = name.lower().removesuffix(".gz").removesuffix(".zst").removesuffix(".zstd")
    suffix = stem.rpartition(".")[2]
    return next((kind for kind, suffixes in _SUFFIXES.items() if suffix in suffixes), None)


def open_file(file: Location, size: int, opening: Opening) -> list[Segment]:
    kind = format_named(file.name)
    if kind is None:
        with file.open() as stream:
            start = stream.read(4)
        if start == b"PK\x03\x04":
            raise StratifyError(
                f"{file} is a zip archive. Unpack it, or name it .xlsx if it is one."
            )
        kind = _MAGIC.get(start, "delimited")
    # A run imports only the reader that it uses.
    reader: Callable[..., list[Segment]] = import_module(f".{kind}", __name__).segments
    return reader(file, size, opening)
