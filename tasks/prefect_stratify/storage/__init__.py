"""The one edge to storage: a path or fsspec URL, and what load and persist do with it."""

import errno
import glob
import io
import os
import re
import stat
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, Self, TypeAlias, Union

import fsspec
import pyarrow as pa
import xxhash
from fsspec.implementations.local import LocalFileSystem

from ..core.errors import StorageError, StratifyError, TransientStorageError

Address: TypeAlias = Union[str, os.PathLike[str], "Location"]

_PASSING = {errno.EAGAIN, errno.EBUSY, errno.EIO, errno.ESTALE, errno.ETIMEDOUT}
_PASSING |= {getattr(errno, "EREMOTEIO", errno.EIO)}  # s3fs's word for a server's error
# Clients of object stores raise their own classes, which cannot be imported unless installed.
_CLIENTS = ("botocore", "aiobotocore", "aiohttp", "fsspec")

_BROKEN_LINK = {"type": "file", "size": 0}


class Location:
    """A file or folder, local or remote. Its text never holds a credential."""

    def __init__(self, address: Address, options: Mapping[str, Any] | None = None) -> None:
        self.fs: Any
        self.path: str
        if isinstance(address, Location):
            self.fs, self.path = address.fs, address.path
            return
        if not isinstance(address, str | os.PathLike) or not (url := os.fspath(address)):
            raise StratifyError(f"Expected a path or URL, but got {address!r:.80}.")
        if "://" not in url:
            self.fs, self.path = LocalFileSystem(), Path(url).expanduser().absolute().as_posix()
            return
        refuse_password(url)
        # A cached listing would hide another run's commit.
        settings = {"skip_instance_cache": True, "use_listings_cache": False, **(options or {})}
        try:
            self.fs, self.path = fsspec.url_to_fs(url, **settings)
        except (ImportError, ValueError) as error:
            raise StratifyError(
                f"Cannot open {url.split('://')[0]}:// addresses: {error}. "
                "For S3, install prefect-stratify's extra `s3`."
            ) from None

    def at(self, path: str) -> Self:
        other = type(self)(self)
        other.path = path
        return other

    def __truediv__(self, name: str) -> Self:
        return self.at(f"{self.path.rstrip('/')}/{name}")

    def __str__(self) -> str:
        return self.path if self.local else str(self.fs.unstrip_protocol(self.path)).split("?")[0]

    @property
    def local(self) -> bool:
        return isinstance(self.fs, LocalFileSystem)

    @property
    def name(self) -> str:
        return str(self).rpartition("/")[2]

    @property
    def parent(self) -> Self:
        return self.at(self.path.rpartition("/")[0])

    def info(self) -> dict[str, Any] | None:
        """What the store knows of this file or folder, or None if there is none."""
        try:
            if not self.local:
                return dict(self.fs.info(self.path))
            found = os.stat(self.path)
        except (FileNotFoundError, NotADirectoryError):
            return None
        kind = "directory" if stat.S_ISDIR(found.st_mode) else "file"
        return {
            "type": kind,
            "size": found.st_size,
            "changed": found.st_ctime,
            "inode": found.st_ino,
        }

    def names(self) -> list[str]:
        """What is directly in this folder."""
        try:
            paths = self.fs.ls(self.path, detail=False)
        except FileNotFoundError:
            return []
        return sorted(path.rstrip("/").rpartition("/")[2] for path in paths)

    def files(self) -> dict[str, dict[str, Any]]:
        """Every file at any depth in this folder, by its path from here."""
        found: dict[str, Any] = {}
        if self.local:  # fsspec does not follow links to folders, and would drop their rows
            for folder, _, names in os.walk(self.path, onerror=_unless_gone, followlinks=True):
                paths = (Path(folder, name).as_posix() for name in names)
                found |= {path: self.at(path).info() or _BROKEN_LINK for path in paths}
        else:
            found = self.fs.find(self.path, detail=True)
        start = len(self.path.rstrip("/")) + 1
        return {path[start:]: info for path, info in found.items() if not path.endswith("/")}

    def glob(self) -> dict[str, dict[str, Any]]:
        """The files and folders that match this pattern, by their whole paths."""
        if not self.local:
            return dict(self.fs.glob(self.path, detail=True))
        # Python's own glob follows links to folders.
        paths = (Path(path).as_posix() for path in glob.glob(self.path, recursive=True))
        return {path: self.at(path).info() or _BROKEN_LINK for path in paths}

    def open(self) -> pa.NativeFile:
        if self.local:
            return pa.OSFile(self.path)
        return pa.PythonFile(self.fs.open(self.path, "rb", cache_type="none"), mode="r")

    def read(self) -> pa.Buffer:
        if not self.local:
            return pa.py_buffer(self.fs.cat_file(self.path))
        with self.open() as file:
            return file.read_buffer()

    def create(self, *, durable: bool = False) -> "Sink":
        """Open for writing. A durable file survives a power cut once it is closed."""
        if not self.local:
            return Sink(self.fs.open(self.path, "wb"), durable=False)
        os.makedirs(self.parent.path, exist_ok=True)
        return Sink(open(self.path, "wb"), durable)

    def write(self, data: bytes, *, durable: bool = False) -> None:
        with self.create(durable=durable) as sink:
            sink.write(data)

    def claim(self, data: bytes, draft: "Location") -> None:
        """Create this file whole, in one step, or raise FileExistsError."""
        if self.local:
            draft.write(data, durable=True)
            os.makedirs(self.parent.path, exist_ok=True)
            os.link(draft.path, self.path)
            draft.remove()
            return
        try:
            self.fs.pipe_file(self.path, data, mode="create")  # on S3, If-None-Match: *
        except OSError:
            # S3 answers 409, not 412, while another writer's put is in flight.
            if self.info():
                raise FileExistsError(self.path) from None
            raise

    def move_to(self, other: "Location") -> None:
        if self.local:
            os.makedirs(other.parent.path, exist_ok=True)
            os.replace(self.path, other.path)
        else:
            self.fs.cp_file(self.path, other.path)
            self.remove()

    def remove(self) -> None:
        with suppress(FileNotFoundError):
            self.fs.rm_file(self.path)

    def remove_if_empty(self) -> None:
        if self.local:
            with suppress(OSError):
                os.rmdir(self.path)


class Sink(io.RawIOBase):
    """A file being written, that counts and hashes its bytes."""

    def __init__(self, file: Any, durable: bool) -> None:
        self._file, self._durable, self._hash = file, durable, xxhash.xxh3_128()
        self.size = 0

    def writable(self) -> bool:
        return True

    def write(self, data: Any, /) -> int:
        view = memoryview(data).cast("B")
        self._hash.update(view)
        self._file.write(view)
        self.size += len(view)
        return len(view)

    def tell(self) -> int:
        return self.size

    def close(self) -> None:
        if self.closed:
            return
        super().close()
        with self._file as file:
            if self._durable:
                file.flush()
                os.fsync(file.fileno())

    @property
    def checksum(self) -> str:
        return self._hash.hexdigest()


def refuse_password(url: str) -> None:
    if re.search(r"://[^/@]*:[^@]*@", url):
        raise StratifyError(
            "The address holds a password, which would reach logs and manifests. "
            "Put credentials in the environment or in a Prefect block."
        )


def _unless_gone(error: OSError) -> None:
    if not isinstance(error, FileNotFoundError):
        raise error


@contextmanager
def storage_errors(doing: str) -> Iterator[None]:
    """Turn a store's failure into a message, and tell the passing from the lasting."""
    try:
        yield
    except Exception as error:
        kind = type(error)
        if not isinstance(error, OSError) and not kind.__module__.startswith(_CLIENTS):
            raise
        number = getattr(error, "errno", None)
        cause = re.sub(r"\?[^\s'\"]*", "", f"Cannot {doing}: {error}".rstrip("."))
        if number in _PASSING or re.search("Connection|Timeout|Payload", str(kind.__mro__)):
            raise TransientStorageError(f"{cause}. Check the connection, and run again.") from error
        full = number in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
        remedy = "Free some space" if full else "Check the path, its permissions and credentials"
        raise StorageError(f"{cause}. {remedy}, and run again.") from error
