"""Telling whether a version's files are as they were published, without reading them."""

import os
from collections.abc import Sequence
from contextlib import suppress

from ..core.errors import StorageError
from ..core.parallel import on_threads
from ..storage import TAGS, Info, Location
from .manifest import Manifest, Part, StoredFile
from .versions import Destination

_CLOCKS = ("modified", *TAGS, "mtime", "created")


def listed_files(folder: Location) -> dict[str, Info]:
    return {str(folder / path): info for path, info in folder.files().items()}


def sealed(parts: dict[str, Part], folder: Location) -> dict[str, Part]:
    """Stamp each file, and make it read-only: an edit would reach every version that links it."""
    found = listed_files(folder)

    def seal(file: StoredFile) -> StoredFile:
        # On a cluster, a worker that does not share this storage would have written to its own.
        if (info := found.get(file.path)) is None or info["size"] != file.size:
            raise StorageError(
                f"{file.path} is not there as it was written. Use storage that all workers share."
            )
        if folder.local and os.name == "posix":
            with suppress(OSError):  # some mounts have no modes
                os.chmod(file.path, os.stat(file.path).st_mode & ~0o222)
        return file.model_copy(update={"stamp": _stamp(info)})

    return {
        name: part.model_copy(update={"files": list(map(seal, part.files))})
        for name, part in parts.items()
    }


def intact(
    store: Destination,
    manifest: Manifest,
    among: Sequence[StoredFile] | None = None,
    *,
    mark: bool = False,
) -> list[StoredFile]:
    """Find the files that are as they were published.

    A power cut can empty a file and leave its size and time. So a file on a disk is read once
    before those are trusted. An object store's tag changes with the bytes, and needs no such look.
    With `mark`, the version is marked once all its files have been found right.
    """
    found = listed_files(store.file(manifest.page).parent)
    files = manifest.files() if among is None else among
    sized = [file for file in files if found.get(file.path, {}).get("size") == file.size]
    doubtful = {file.path for file in sized if file.stamp not in (None, _stamp(found[file.path]))}
    unread = {f.path for f in sized if not (f.verified or any(map(found[f.path].get, TAGS)))}
    if unread and store.marked(manifest.version, "verified"):
        unread = set()
    read = [file for file in sized if file.path in doubtful or file.path in unread]
    checksums = on_threads(lambda file: _checksum(store.file(file.path)), read)
    edited = {file.path for file, own in zip(read, checksums, strict=True) if own != file.checksum}
    if mark and unread and not edited and len(sized) == len(files):
        with suppress(StorageError):  # without the mark, the next run only reads them again
            store.mark(manifest.version, "verified")
    return [file for file in sized if file.path not in edited]


def _stamp(info: Info) -> str:
    return next((str(info[name]).strip('"') for name in _CLOCKS if info.get(name)), "")


def _checksum(file: Location) -> str | None:
    try:
        return file.checksum()
    except FileNotFoundError:
        return None
