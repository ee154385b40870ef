"""Which files a source names."""

import posixpath
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from glob import has_magic
from typing import Any
from urllib.parse import unquote

from ...core.errors import StratifyError, listed
from ...storage import Address, Location
from .formats import format_named

# What a destination holds is named like this or begins with "_", so no source reads it back.
VERSION_FOLDER = re.compile(r"v(\d{6,})-[0-9a-f]{12}")
Infos = dict[str, dict[str, Any]]
_TABLE_LOGS = ("_delta_log/", ".hoodie/")


@dataclass
class SourceFile:
    location: Location
    info: dict[str, Any]
    constants: dict[str, str | None]  # from hive folders

    @property
    def size(self) -> int:
        return int(self.info["size"] or 0)


def list_files(
    addresses: Sequence[Address], options: Mapping[str, Any] | None
) -> tuple[list[SourceFile], list[str]]:
    """The files in sorted order, and warnings about any that are passed over."""
    places = [Location(address, options) for address in addresses]
    if not places:
        raise StratifyError("The source is an empty list. Name a file, folder or pattern.")
    found: dict[str, SourceFile] = {}
    warnings: list[str] = []
    shared = posixpath.commonpath([f"/{place.parent.path}" for place in places])
    for place in places:
        root, infos = _expand(place, warnings)
        for path, info in infos.items():
            folders = path.lstrip("/")[len((shared if places[1:] else root).lstrip("/")) :].split(
                "/"
            )[:-1]
            file = place.at(path)
            found[str(file)] = SourceFile(file, info, _hive_values(folders))
    return [found[name] for name in sorted(found)], warnings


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
        found |= _inside(place.at(path)) if each["type"] == "directory" else {path: each}
    found = {path: each for path, each in found.items() if _visible(path[len(root) :])}
    if not found:
        raise StratifyError(f"There is no data file in {place}. Check the path.")
    # A pattern such as *.txt asks for its files by name. A folder's must look like data.
    asked = matched if "." in place.name else {}
    data = {path: each for path, each in found.items() if path in asked or format_named(path)}
    if data and (others := sorted(path[len(root) + 1 :] for path in found.keys() - data.keys())):
        warnings.append(f"Passed over {listed(others)} in {place}: not named like data files.")
    return root, data or found


def _inside(folder: Location) -> Infos:
    files = folder.files()
    if any(name.startswith(_TABLE_LOGS) for name in files):
        raise StratifyError(
            f"{folder} is a Delta or Hudi table, whose files include rows since deleted. "
            "Read it with its own library, and pass the table."
        )
    return {(folder / name).path: info for name, info in files.items()}


def _visible(path: str) -> bool:
    return not any(
        (name.startswith(("_", ".", "~$")) and "=" not in name) or VERSION_FOLDER.fullmatch(name)
        for name in path.split("/")
    )


def _hive_values(folders: list[str]) -> dict[str, str | None]:
    pairs = (folder.split("=", 1) for folder in folders if "=" in folder[1:])
    return {
        unquote(name): None if value == "__HIVE_DEFAULT_PARTITION__" else unquote(value)
        for name, value in pairs
    }
