"""Creating files: as a stream, or whole and only if absent."""

import io
import os
import time
from contextlib import closing
from typing import TYPE_CHECKING, Any

import xxhash

from .failures import status_of
from .uploads import Upload

if TYPE_CHECKING:
    from .location import Location

_CONFLICT_PAUSES = (0.1, 0.3, 1, 3, 10)  # seconds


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
        with closing(self._file) as file:
            if self._durable:
                file.flush()
                os.fsync(file.fileno())

    @property
    def checksum(self) -> str:
        return self._hash.hexdigest()


def create(file: "Location", *, durable: bool = False, together: int = 1) -> Sink:
    """Open for writing, as one of so many that are open `together`.

    A durable file survives a power cut once it is closed.
    """
    if not file.local:
        return Sink(Upload(file.fs, file.path, together), durable=False)
    os.makedirs(file.parent.path, exist_ok=True)
    return Sink(open(file.path, "wb"), durable)


def claim(file: "Location", data: bytes, draft: "Location") -> None:
    """Create a file whole, in one step, or raise FileExistsError."""
    if file.local:
        draft.write(data, durable=True)
        os.makedirs(file.parent.path, exist_ok=True)
        os.link(draft.path, file.path)
        draft.remove()
        return
    _put_if_absent(file, data)


def _put_if_absent(file: "Location", data: bytes) -> None:
    pauses = iter(_CONFLICT_PAUSES)
    while True:
        try:
            file.fs.pipe_file(file.path, data, mode="create")  # a conditional put
            return
        except OSError as error:
            if isinstance(error, FileExistsError) or file.info():
                raise FileExistsError(file.path) from None
            # S3 answers 409 while another writer's put is in flight, and that one may yet fail.
            if status_of(error) != 409 or (pause := next(pauses, None)) is None:
                raise
        time.sleep(pause)
