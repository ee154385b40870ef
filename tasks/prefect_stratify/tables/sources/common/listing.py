"""Which files a source names."""

import os
import posixpath
import re
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache, cached_property
from glob import has_magic
from typing import Any
from urllib.parse import unquote

from ....core.errors import StratifyError, listed, storable
from ....storage import Address, Info, Location, storage_errors
from ...file import File
from ...formats import format_named
from .scratch import Scratch

# What a destination holds is named like this or begins with "_", so no source reads it back.
VERSION_FOLDER = re.compile(r"v(\d{6,})-[0-9a-f]{12}")
_HIDDEN = re.compile(rf"(^|/)((_|\.|~\$)[^/=]*|{VERSION_FOLDER.pattern})(/|$)")
_DATABASE = re.compile(
    r"\s*(sqlite|duckdb|postgres(ql)?|mysql|mssql|snowflake|bigquery)(\+\w+)?://", re.IGNORECASE
)
_DATABASE_FILE = re.compile(r"\.(db3?|sqlite3?|duckdb|ddb)(-wal|-shm)?$", re.IGNORECASE)

Infos = dict[str, Info]


class Place:
    """One address of a source. The store is asked about it once, for every kind of source."""

    def __init__(self, address: Address, options: Mapping[str, Any] | None = None) -> None:
        self.location = Location(address, options)
        self.root = self.location.path.rstrip("/")
        self.on_the_web = str(self.location).startswith(("http://", "https://"))

    @cached_property
    def info(self) -> Info | None:
        with storage_errors("list the source"):
            return self.location.info()

    @property
    def is_folder(self) -> bool:
        return not self.on_the_web and self.info is not None and self.info["type"] == "directory"

    @cached_property
    def files(self) -> Infos:
        with storage_errors("list the source"):
            return self.location.files()

    def holds(self, name: str) -> bool:
        """Tell whether it is a folder with a file or folder of this name directly in it."""
        if not self.is_folder:
            return False
        if self.location.local:
            return os.path.exists((self.location / name).path)
        return any(path.partition("/")[0] == name for path in self.files)


@dataclass
class Listing:
    place: str
    files: list[File] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    began: int = field(default_factory=time.time_ns)
    scratch: Scratch | None = None

    @property
    def portable(self) -> bool:
        return self.scratch is None


def database_scheme(given: Any) -> str | None:
    found = _DATABASE.match(given) if isinstance(given, str) else None
    return found[1].lower() if found else None


def located(given: Any, options: Mapping[str, Any] | None) -> Any:
    """Turn the address of one file, folder or pattern into a `Place`. Leave all else as it is."""
    one = given[0] if isinstance(given, list | tuple) and len(given) == 1 else given
    return Place(one, options) if _is_address(one) and not database_scheme(one) else given


def places_in(given: Any, options: Mapping[str, Any] | None) -> list[Place] | None:
    if isinstance(given, Place):
        return [given]
    addresses = given if isinstance(given, list | tuple) else [given]
    if not all(map(_is_address, addresses)):
        return None
    if not addresses:
        raise StratifyError("The source is an empty list. Name a file, folder or pattern.")
    if scheme := database_scheme(addresses[0]):
        raise StratifyError(
            f"The source is a {scheme} database. One SQLite, DuckDB or PostgreSQL address can "
            "take a `query`; from any other, fetch the table and pass that."
        )
    return [Place(address, options) for address in addresses]


def _is_address(given: Any) -> bool:
    return isinstance(given, str | os.PathLike | Location)


def list_files(places: Sequence[Place]) -> Listing:
    """List the files in sorted order, each once, however many addresses or links lead to it."""
    listing = Listing("the source" if places[1:] else storable(str(places[0].location)))
    shared = posixpath.commonpath([f"/{place.location.parent.path}" for place in places])
    found: list[File] = []
    with storage_errors("list the source"):
        for place in places:
            if place.on_the_web and not has_magic(place.root.partition("?")[0]):
                found.append(File(place.location, {}))
                continue
            root, infos = _expand(place, listing.warnings)
            start = len((shared if places[1:] else root).lstrip("/"))
            found += [
                File(place.location.at(path), info, _hive_values(path.lstrip("/")[start:]))
                for path, info in infos.items()
            ]
        found.sort(key=lambda file: (str(file.location), file.location.path))
        real: dict[str, File] = {}
        for path, file in zip(_real_paths(found), found, strict=True):
            _refuse_database(file)
            file.real_path = path if file.location.local else None
            real.setdefault(path, file)
        listing.files = [
            file if file.info else _downloaded(file, listing) for file in real.values()
        ]
    return listing


def _refuse_database(file: File) -> None:
    """Refuse a database by its name, since even a look at its bytes would drop our locks on it."""
    if found := _DATABASE_FILE.search(file.place):
        name = "DuckDB" if found[1].lower() in ("duckdb", "ddb") else "SQLite"
        raise StratifyError(
            f"{file.place} is named like a {name} database. Give it as {name.lower()}:///PATH, "
            "with a `query`. If it is a table in a file, rename it."
        )


def _downloaded(file: File, listing: Listing) -> File:
    """Download a file, since a web server need not tell a size, serve a range, or repeat itself."""
    scratch = listing.scratch = listing.scratch or Scratch()
    name = str(len(scratch.folder.names()))
    try:
        file.location.fs.get_file(file.location.path, (scratch.folder / name).path)
    except FileNotFoundError:
        raise StratifyError(f"There is no file at {file.place}. Check the address.") from None
    return scratch.file(name, file.place)


def _expand(given: Place, warnings: list[str]) -> tuple[str, Infos]:
    """Find the folder that a place's files are under, and the files."""
    place, info = given.location, given.info
    if info and info["type"] != "directory":
        return place.parent.path, {place.path: info}
    if info:
        root, matched = place.path.rstrip("/"), {place.path: info}
    elif has_magic(place.path):
        root, matched = re.split(r"[*?\[]", place.path)[0].rpartition("/")[0], place.glob()
    else:
        raise StratifyError(f"There is no file or folder {place}. Check the path.")
    found: Infos = {}
    for path, each in matched.items():
        folder = given if info else Place(place.at(path))
        inside = folder.files if each["type"] == "directory" else {"": each}
        found |= {f"{path.rstrip('/')}/{name}".rstrip("/"): own for name, own in inside.items()}
    found = {path: each for path, each in found.items() if not _HIDDEN.search(path[len(root) :])}
    if not found:
        raise StratifyError(f"There is no data file in {place}. Check the path.")
    # A pattern such as *.txt asks for its files by name. A folder's must look like data.
    asked = matched if "." in place.name else {}
    data = {path: each for path, each in found.items() if path in asked or format_named(path)}
    if data and (others := sorted(path[len(root) + 1 :] for path in found.keys() - data.keys())):
        warnings.append(
            f"Passed over {listed(others)} in {storable(str(place))}, whose names are not those "
            "of data files."
        )
    return root, data or found


def _real_paths(files: list[File]) -> list[str]:
    folders = cache(os.path.realpath)

    def real(location: Location) -> str:
        if not location.local:
            return str(location.fs.unstrip_protocol(location.path))
        folder, _, name = location.path.rpartition("/")
        path = f"{folders(folder or '/')}/{name}"
        return os.path.realpath(path) if os.path.islink(path) else path

    return [real(file.location) for file in files]


def _hive_values(path: str) -> dict[str, str | None]:
    if "=" not in path:
        return {}
    pairs = (folder.split("=", 1) for folder in storable(path).split("/")[:-1] if "=" in folder[1:])
    return {
        unquote(name): None if value == "__HIVE_DEFAULT_PARTITION__" else unquote(value)
        for name, value in pairs
    }
