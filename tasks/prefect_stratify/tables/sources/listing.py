"""Which files a source names."""

import os
import posixpath
import re
import shutil
import tempfile
import time
import weakref
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache
from glob import has_magic
from typing import Any
from urllib.parse import unquote

from ...core.errors import StratifyError, listed, storable
from ...core.parallel import on_threads
from ...storage import Address, Info, Location, storage_errors
from ..file import File
from ..formats import format_named

# What a destination holds is named like this or begins with "_", so no source reads it back.
VERSION_FOLDER = re.compile(r"v(\d{6,})-[0-9a-f]{12}")
_HIDDEN = re.compile(rf"(^|/)((_|\.|~\$)[^/=]*|{VERSION_FOLDER.pattern})(/|$)")
_LOGS = {"_delta_log": "Delta", ".hoodie": "Hudi"}
_DATABASE = re.compile(r"(sqlite|duckdb|postgres(ql)?|mysql|mssql|snowflake|bigquery)(\+\w+)?://")

Infos = dict[str, Info]


class Scratch:
    """A temporary folder, which lasts as long as this object. Only this machine can read it."""

    def __init__(self) -> None:
        self.folder = Location(tempfile.mkdtemp(prefix="stratify-"))
        weakref.finalize(self, shutil.rmtree, self.folder.path, ignore_errors=True)

    def file(self, name: str, place: str) -> File:
        location = self.folder / name
        return File(location, {"size": os.path.getsize(location.path)}, place=place)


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


def addresses_in(given: Any) -> Sequence[Address] | None:
    addresses = given if isinstance(given, list | tuple) else [given]
    if not all(isinstance(address, str | os.PathLike | Location) for address in addresses):
        return None
    if not addresses:
        raise StratifyError("The source is an empty list. Name a file, folder or pattern.")
    if database := _DATABASE.match(str(addresses[0])):
        raise StratifyError(
            f"The source is a {database[1]} database. One SQLite, DuckDB or PostgreSQL address can "
            "take a `query`; from any other, fetch the table and pass that."
        )
    return addresses


def located(given: Any, options: Mapping[str, Any] | None) -> Any:
    """One address as a `Location`, so that each kind of source need not connect again."""
    addresses = addresses_in(given)
    return Location(addresses[0], options) if addresses and not addresses[1:] else given


def folder_with(given: Any, name: str = "") -> Location | None:
    """What was given, if it is one folder, and holds something of this name."""
    if not isinstance(given, Location) or str(given).startswith(("http://", "https://")):
        return None
    with storage_errors("list the source"), suppress(PermissionError):
        info = (given / name if name else given).info()
        return given if info and (name or info["type"] == "directory") else None
    return None


def list_files(addresses: Sequence[Address], options: Mapping[str, Any] | None) -> Listing:
    """The files in sorted order, each once, however many addresses or links lead to it."""
    places = [Location(address, options) for address in addresses]
    listing = Listing("the source" if places[1:] else storable(str(places[0])))
    shared = posixpath.commonpath([f"/{place.parent.path}" for place in places])
    found: list[File] = []
    with storage_errors("list the source"):
        for place in places:
            if str(place).startswith(("http://", "https://")) and not has_magic(
                place.path.partition("?")[0]
            ):
                found.append(File(place, {}))
                continue
            root, infos = _expand(place, listing.warnings)
            start = len((shared if places[1:] else root).lstrip("/"))
            found += [
                File(place.at(path), info, _hive_values(path.lstrip("/")[start:]))
                for path, info in infos.items()
            ]
        found.sort(key=lambda file: (str(file.location), file.location.path))
        real: dict[str, File] = {}
        for path, file in zip(_real_paths(found), found, strict=True):
            real.setdefault(path, file)
        _refuse_logged(real)
        listing.files = [
            file if file.info else _downloaded(file, listing) for file in real.values()
        ]
    return listing


def _downloaded(file: File, listing: Listing) -> File:
    """A web server need not tell a size, serve a range, or give the same bytes twice."""
    scratch = listing.scratch = listing.scratch or Scratch()
    name = str(len(scratch.folder.names()))
    try:
        file.location.fs.get_file(file.location.path, (scratch.folder / name).path)
    except FileNotFoundError:
        raise StratifyError(f"There is no file at {file.place}. Check the address.") from None
    return scratch.file(name, file.place)


def _expand(place: Location, warnings: list[str]) -> tuple[str, Infos]:
    """The folder that a place's files are under, and the files."""
    if (info := place.info()) and info["type"] != "directory":
        return place.parent.path, {place.path: info}
    if info:
        root, matched = place.path.rstrip("/"), {place.path: info}
    elif has_magic(place.path):
        root, matched = re.split(r"[*?\[]", place.path)[0].rpartition("/")[0], place.glob()
    else:
        raise StratifyError(f"There is no file or folder {place}. Check the path.")
    found: Infos = {}
    for path, each in matched.items():
        inside = place.at(path).files() if each["type"] == "directory" else {"": each}
        found |= {f"{path.rstrip('/')}/{name}".rstrip("/"): own for name, own in inside.items()}
    found = {path: each for path, each in found.items() if not _HIDDEN.search(path[len(root) :])}
    if not found:
        raise StratifyError(f"There is no data file in {place}. Check the path.")
    # A pattern such as *.txt asks for its files by name. A folder's must look like data.
    asked = matched if "." in place.name else {}
    data = {path: each for path, each in found.items() if path in asked or format_named(path)}
    if data and (others := sorted(path[len(root) + 1 :] for path in found.keys() - data.keys())):
        warnings.append(
            f"Passed over {listed(others)} in {storable(str(place))}: not named like data files."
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


def _refuse_logged(files: Mapping[str, File]) -> None:
    """A table with a log keeps the files of rows that it has deleted. Look above every file."""
    folders: dict[str, Location] = {}
    for real, file in files.items():
        if file.info and format_named(file.place) in ("parquet", None):
            folder = file.location.at(real if file.location.local else file.location.path).parent
            while folder.path.strip("/") and folder.path not in folders:
                folders[folder.path], folder = folder, folder.parent

    def logged(folder: Location) -> str | None:
        with suppress(PermissionError):
            for log, kind in _LOGS.items():
                if (folder / log).info():
                    return kind
            beside = (folder / "metadata").names() if f"{folder.path}/data" in folders else []
            if any(re.search(r"\.metadata\.json(\.gz)?$", name) for name in beside):
                return "Iceberg"
        return None

    # A partition's folder is never a table's own.
    roots = [folder for folder in folders.values() if folder.local or "=" not in folder.name]
    kinds = on_threads(logged, roots, 1 if all(folder.local for folder in roots) else 16)
    for folder, kind in zip(roots, kinds, strict=True):
        if kind:
            remedy = "Give that folder as the source, and choose rows with `where`."
            raise StratifyError(
                f"{folder} is a table with a log ({kind}), whose files hold deleted rows. "
                + (
                    remedy
                    if kind == "Delta"
                    else "Read it with its own library, and pass the table."
                )
            )


def _hive_values(path: str) -> dict[str, str | None]:
    if "=" not in path:
        return {}
    pairs = (folder.split("=", 1) for folder in storable(path).split("/")[:-1] if "=" in folder[1:])
    return {
        unquote(name): None if value == "__HIVE_DEFAULT_PARTITION__" else unquote(value)
        for name, value in pairs
    }
