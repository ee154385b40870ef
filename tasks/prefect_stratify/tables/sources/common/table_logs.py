"""Refusing the files of a Delta, Hudi or Iceberg table, which hold rows that were deleted."""

import re
from collections.abc import Sequence
from contextlib import suppress

from ....core.errors import StratifyError
from ....core.parallel import on_threads
from ....storage import Location, storage_errors
from ...file import File
from ...formats import format_named
from .listing import Place

_LOGS = {"_delta_log": "Delta", ".hoodie": "Hudi"}
_ICEBERG = r"[^/]*\.metadata\.json(\.gz)?$"
_LOG_FILE = re.compile(rf"(?:^|/)(?:(_delta_log|\.hoodie)/|metadata/{_ICEBERG})")
_UUID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")


def refuse_logged(places: Sequence[Place], files: Sequence[File], new: Sequence[File]) -> None:
    """Look for a log in every folder above the Parquet files.

    In a store each look is a request, so the folders that were listed are judged by that
    listing. Those above them are asked only if no file is known from the last version, or if a
    new file has a UUID in its name, as those that such tables write do.
    """
    folders = _folders_above(files)
    listed = [place for place in places if not place.location.local and place.is_folder]
    for place in listed:
        for found in filter(None, map(_LOG_FILE.search, place.files)):
            folder = place.location.at(f"{place.root}/{found.string[: found.start()]}".rstrip("/"))
            if (folder.path if found[1] else f"{folder.path}/data") in folders:
                raise _refusal(folder, _LOGS.get(found[1], "Iceberg"))
    in_doubt = len(new) == len(files) or any(_UUID.search(file.location.name) for file in new)
    roots = tuple(f"{place.root}/" for place in listed)
    asked = [
        folder
        for folder in folders.values()
        # A partition's folder is never a table's own.
        if folder.local
        or (in_doubt and "=" not in folder.name and not f"{folder.path}/".startswith(roots))
    ]

    def logged(folder: Location) -> str | None:
        with suppress(PermissionError):
            for log, kind in _LOGS.items():
                if (folder / log).info():
                    return kind
            beside = (folder / "metadata").names() if f"{folder.path}/data" in folders else []
            if any(re.match(_ICEBERG, name) for name in beside):
                return "Iceberg"
        return None

    with storage_errors("list the source"):
        kinds = on_threads(logged, asked, 1 if all(folder.local for folder in asked) else 16)
    for folder, kind in zip(asked, kinds, strict=True):
        if kind:
            raise _refusal(folder, kind)


def _folders_above(files: Sequence[File]) -> dict[str, Location]:
    folders: dict[str, Location] = {}
    for file in files:
        if "type" in file.info and format_named(file.place) in ("parquet", None):
            folder = file.location.at(file.real_path or file.location.path).parent
            while folder.path.strip("/") and folder.path not in folders:
                folders[folder.path], folder = folder, folder.parent
    return folders


def _refusal(folder: Location, kind: str) -> StratifyError:
    remedy = (
        "Give that folder as the source, and choose rows with `where`."
        if kind == "Delta"
        else "Read it with its own library, and pass the table."
    )
    return StratifyError(
        f"{folder} is a table with a log ({kind}), whose files hold deleted rows. {remedy}"
    )
