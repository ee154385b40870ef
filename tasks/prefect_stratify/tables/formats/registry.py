"""Which format a file has, and which module reads it.

A format that parts can be written in also has `OUTPUT`. A run imports only those that it uses.
"""

from collections.abc import Collection, Sequence
from functools import cache
from importlib import import_module
from typing import TYPE_CHECKING, Any, NamedTuple

from ...core.errors import StratifyError
from ..file import File
from ..readers import Opening, Reader

if TYPE_CHECKING:
    from ..output import Output
    from ..source import Source


class Format(NamedTuple):
    suffixes: tuple[str, ...]
    magic: bytes | None = None  # how a file with another name begins


FORMATS = {
    "parquet": Format(("parquet", "pq", "parq"), b"PAR1"),
    "csv": Format(("csv", "tsv", "tab", "psv")),
    "jsonl": Format(("jsonl", "ndjson", "json")),
    "ipc": Format(("arrow", "arrows", "feather", "ipc"), b"ARROW1"),
    "workbook": Format(("xlsx", "xlsm", "xlsb", "xls", "ods")),
    "assignment": Format(()),
}
_BY_SUFFIX = {suffix: name for name, each in FORMATS.items() for suffix in each.suffixes}

_QUERY = "database. Give it as {}:///PATH, with a `query`."
_MEDIA = "not a table. To split such files, name a folder of class folders, with by='label'."
_OTHERS = {
    (0, b"PK\x03\x04"): "a zip archive. Unpack it, or name it .xlsx if it is one.",
    (0, b"SQLite format 3\0"): f"a SQLite {_QUERY.format('sqlite')}",
    (8, b"DUCK"): f"a DuckDB {_QUERY.format('duckdb')}",
    (0, b"\xff\xd8\xff"): f"a JPEG image, {_MEDIA}",
    (0, b"\x89PNG"): f"a PNG image, {_MEDIA}",
    (8, b"WAVEfmt"): f"a WAV recording, {_MEDIA}",
    (0, b"%PDF-"): f"a PDF document, {_MEDIA}",
    (0, b"\x1f\x8b"): "compressed with gzip. Unpack it, or name it like table.csv.gz.",
    (0, b"\xfd7zXZ"): "compressed with xz. Unpack it first.",
    (0, b"\x89HDF"): "an HDF5 file. Read it with its own library, and pass the table.",
    (0, b"\x93NUMPY"): "a NumPy array. Load it, and use train_test_split.",
    (0, b"Obj\x01"): "an Avro file. Read it with its own library, and pass the table.",
    (0, b"\x80\x04\x95"): "a pickle. Load it, and pass the table.",
    (0, b"\x80\x05\x95"): "a pickle. Load it, and pass the table.",
}


def format_named(name: str) -> str | None:
    """Find the format that a file's name declares."""
    stem, _, suffix = name.lower().rpartition(".")
    return _BY_SUFFIX.get(stem.rpartition(".")[2] if suffix in File.COMPRESSIONS else suffix)


def open_files(files: Sequence[File], opening: Opening) -> list[list[Reader]]:
    """Open each file's readers.

    A format gets the last one that it made, as files are often alike.
    """
    opened: list[list[Reader]] = []
    lasts: dict[str, Reader] = {}
    for file in files:
        name = format_named(file.place) or _format_shown(file)
        opened.append(_module(name).open_file(file, opening, lasts.get(name)))
        lasts.update((name, reader) for reader in opened[-1])
    return opened


@cache
def _module(format: str) -> Any:
    return import_module(f"{__package__}.{format}")


def output_kind(format: str) -> type["Output"]:
    kind: type[Output] = _module(format).OUTPUT
    return kind


def format_of(source: "Source") -> str:
    """Tell what a source's parts are by default."""
    formats = {reader.format for reader in source.readers}
    return source.format or (formats.pop() if len(formats) == 1 else "parquet")


def output_for(
    source: "Source", format: str, codes: Collection[str], key: Sequence[str]
) -> "Output":
    with source.steady():
        return output_kind(format)(source, codes, key)


def refuse_foreign(start: bytes, place: str) -> None:
    """Say what a file is, if it begins like one that holds no table of ours."""
    for (offset, magic), what in _OTHERS.items():
        if start.startswith(magic, offset) and not (magic == b"DUCK" and b"\0" not in start[:20]):
            raise StratifyError(f"{place} is {what}")


def _format_shown(file: File) -> str:
    with file.location.open() as stream:
        start = stream.read(8)
    return next(
        (n for n, each in FORMATS.items() if each.magic and start.startswith(each.magic)), "csv"
    )
