"""A path or URL, and what can be done with the file or folder there."""

import glob
import math
import os
import shutil
import stat
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, Self, TypeAlias, Union

import pyarrow as pa
import xxhash
from fsspec.implementations.local import LocalFileSystem

from ..core.errors import StratifyError
from . import writing
from .azure import finish_copy
from .stores import Origin, connect, url_of

Address: TypeAlias = Union[str, os.PathLike[str], "Location"]
Info: TypeAlias = dict[str, Any]

TAGS = ("ETag", "etag", "generation")  # in an object store, these change with the bytes
_BROKEN_LINK = {"type": "file", "size": 0}


class Location:
    """A file or folder, local or remote. Its text never holds a credential."""

    fs: Any
    path: str
    local: bool
    origin = Origin()

    def __init__(self, address: Address, options: Mapping[str, Any] | None = None) -> None:
        if isinstance(address, Location):
            self.fs, self.path, self.local = address.fs, address.path, address.local
            self.origin = address.origin
            return
        if not isinstance(address, str | os.PathLike) or not (
            url := os.fspath(address).strip("\r\n")
        ):
            raise StratifyError(f"Expected a path or URL, but got {address!r:.80}.")
        if "://" in url:
            self.fs, self.path, self.origin = connect(url, options)
        else:
            self.fs, self.path = LocalFileSystem(), Path(url).expanduser().absolute().as_posix()
        self.local = isinstance(self.fs, LocalFileSystem)

    def at(self, path: str) -> Self:
        other = type(self)(self)
        other.path = path
        return other

    def __truediv__(self, name: str) -> Self:
        return self.at(f"{self.path.rstrip('/')}/{name}")

    def __str__(self) -> str:
        return self.path if self.local else url_of(self.fs, self.path, self.origin)

    @property
    def name(self) -> str:
        return str(self).rpartition("/")[2]

    @property
    def parent(self) -> Self:
        return self.at(self.path.rpartition("/")[0])

    def info(self) -> Info | None:
        """Ask what the store knows of this file or folder, or None if there is none."""
        try:
            return _described(os.stat(self.path)) if self.local else dict(self.fs.info(self.path))
        except (FileNotFoundError, NotADirectoryError):
            return None

    def names(self) -> list[str]:
        """List what is directly in this folder."""
        try:
            paths = self.fs.ls(self.path, detail=False)
        except FileNotFoundError:
            return []
        return sorted(path.rstrip("/").rpartition("/")[2] for path in paths)

    def files(self) -> dict[str, Info]:
        """List every file at any depth in this folder, by its path from here."""
        if self.local:  # fsspec does not follow links to folders, and would drop their rows
            entries = _walk(self.path, "", (os.path.realpath(self.path),))
            return {path: _entry_described(entry) for path, entry in entries}
        start, listed = len(self.path.rstrip("/")) + 1, self.fs.find(self.path, detail=True)
        return {path[start:]: info for path, info in listed.items() if not path.endswith("/")}

    def paths(self) -> list[str]:
        """List the same files, without the time that it takes to describe each."""
        if not self.local:
            return list(self.files())
        return [path for path, _ in _walk(self.path, "", (os.path.realpath(self.path),))]

    def glob(self) -> dict[str, Info]:
        """List the files and folders that match this pattern, by their whole paths."""
        if not self.local:
            return dict(self.fs.glob(self.path, detail=True))
        # Python's own glob follows links to folders.
        paths = (path.replace(os.sep, "/") for path in glob.glob(self.path, recursive=True))
        return {path.rstrip("/"): self.at(path).info() or _BROKEN_LINK for path in paths}

    def open(self) -> pa.NativeFile:
        if self.local:
            return pa.OSFile(os.fsencode(self.path))
        return pa.PythonFile(self.fs.open(self.path, "rb", cache_type="none"), mode="r")

    def read(self) -> bytes:
        if not self.local:
            return bytes(self.fs.cat_file(self.path))
        with open(self.path, "rb", buffering=0) as file:
            return file.readall()

    def blocks(self, start: int = 0, size: float = math.inf) -> Iterator[pa.Buffer]:
        """Read some of the file's bytes, or all, in pieces that suit the store."""
        step = 1 << 19 if self.local else 16 << 20
        with self.open() as stream:
            stream.seek(start)
            while size > 0 and len(block := stream.read_buffer(int(min(step, size)))):
                size -= len(block)
                yield block

    def checksum(self, start: int = 0, size: float = math.inf) -> str:
        digest = xxhash.xxh3_128()
        for block in self.blocks(start, size):
            digest.update(block)
        return digest.hexdigest()

    def create(self, *, durable: bool = False, together: int = 1) -> writing.Sink:
        return writing.create(self, durable=durable, together=together)

    def write(self, data: bytes, *, durable: bool = False) -> None:
        with self.create(durable=durable) as sink:
            sink.write(data)

    def claim(self, data: bytes, draft: "Location") -> None:
        writing.claim(self, data, draft)

    def copy_to(self, other: "Location") -> bool:
        """Copy by a link or inside the store, if that can be. Tell whether it was by a link."""
        if not self.local:
            self.fs.cp_file(self.path, other.path)
            finish_copy(self.fs, other.path)
            return False
        os.makedirs(other.parent.path, exist_ok=True)
        try:
            os.link(self.path, other.path)
        except OSError:
            shutil.copyfile(self.path, other.path)
            return False
        return True

    def move_to(self, other: "Location") -> None:
        if self.local:
            os.makedirs(other.parent.path, exist_ok=True)
            os.replace(self.path, other.path)
        else:
            self.copy_to(other)
            self.remove()

    def remove(self) -> None:
        with suppress(FileNotFoundError):
            self.fs.rm_file(self.path)

    def remove_if_empty(self) -> None:
        if self.local:
            with suppress(OSError):
                os.rmdir(self.path)


def _described(found: os.stat_result) -> Info:
    return {
        "type": "directory" if stat.S_ISDIR(found.st_mode) else "file",
        "size": found.st_size,
        "changed": found.st_ctime_ns,
        "modified": found.st_mtime_ns,
        "inode": found.st_ino,
    }


def _entry_described(entry: os.DirEntry[str]) -> Info:
    try:
        return _described(os.stat(entry.path))  # on Windows, the entry's own has no inode
    except FileNotFoundError:
        return _BROKEN_LINK


def _walk(
    folder: str, prefix: str, above: tuple[str, ...]
) -> Iterator[tuple[str, os.DirEntry[str]]]:
    """List a folder's files at any depth.

    `above` has the real paths of the folders that led here, so that a loop of links ends.
    """
    with suppress(FileNotFoundError, NotADirectoryError), os.scandir(folder) as entries:
        for entry in entries:
            if not entry.is_dir():
                yield prefix + entry.name, entry
            elif (real := os.path.realpath(entry)) not in above:
                yield from _walk(entry.path, f"{prefix}{entry.name}/", (*above, real))
