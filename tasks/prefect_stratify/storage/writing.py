"""Creating files: as a stream, or whole and only if absent."""

import errno
import io
import itertools
import os
import time
from contextlib import closing, suppress
from typing import TYPE_CHECKING, Any

import xxhash

from .failures import status_of
from .uploads import Upload

if TYPE_CHECKING:
    from .location import Location

_UNSUPPORTED = (errno.EINVAL, errno.ENOSYS, errno.ENOTSUP, errno.EOPNOTSUPP)
_CONFLICT_PAUSES = (0.1, 0.3, 1, 3, 10)  # seconds
_LONGEST_TURN = 30  # seconds, for what takes one look and one rename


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
                _sync(file)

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
    if not file.local:
        _put_if_absent(file, data)
        return
    draft.write(data, durable=True)
    os.makedirs(file.parent.path, exist_ok=True)
    try:
        os.link(draft.path, file.path)
    except FileExistsError:
        raise
    except OSError:  # disks without hard links refuse them with all sorts of errors
        _rename_if_absent(draft, file)
    with suppress(OSError):
        draft.remove()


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


def _rename_if_absent(draft: "Location", file: "Location") -> None:
    """Create a file whole and only if it is absent, by an exclusive create and then a rename."""
    turns = _take_turn(file)
    try:
        if file.info():
            raise FileExistsError(file.path)
        os.rename(draft.path, file.path)
    except OSError as error:
        if error.errno not in _UNSUPPORTED:
            raise
        # A disk without renames is an object store underneath, which shows a file once closed.
        with open(file.path, "xb") as created:
            created.write(draft.read())
    finally:
        if file.info():
            for turn in turns:
                with suppress(OSError):
                    turn.remove()


def _take_turn(file: "Location") -> list["Location"]:
    """Become the one writer of a file. Returns the markers of this turn and the earlier ones.

    A dead writer's marker is passed over, not deleted: two who deleted it could both go on.
    """
    turns = []
    for number in itertools.count():
        turns.append(file.at(f"{file.path}.turn{number}"))
        with suppress(FileExistsError), open(turns[-1].path, "xb"):
            break
        deadline = time.monotonic() + _LONGEST_TURN
        while not file.info() and time.monotonic() < deadline:
            time.sleep(0.05)
    return turns


def _sync(file: io.BufferedWriter) -> None:
    file.flush()
    try:
        os.fsync(file.fileno())
    except OSError as error:
        if error.errno not in _UNSUPPORTED:
            raise
