"""Writing a version whole or not at all, and clearing up after the runs that did not.

An attempt takes a lease, writes to a folder of its own, and commits by creating the next numbered
manifest if it is absent. Whoever finds a lease without a living owner finishes the clearing up.
"""

import os
import secrets
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from datetime import UTC, datetime, timedelta
from enum import Enum, auto
from types import TracebackType
from typing import Self

from ..core.errors import StaleHistory, StratifyError
from ..storage import Location, tidying
from .manifest import Manifest
from .versions import DamagedDestination, Destination, version_of

TRIES = range(50)  # a run loses one only when another publishes
_LONGEST_RUN = timedelta(days=1)  # where no lock can tell whether a run lives


class _Lock(Enum):
    TAKEN = auto()
    REFUSED = auto()  # another run holds it, or has cleared the lease away
    UNAVAILABLE = auto()


class Attempt:
    def __init__(self, destination: Destination, version: int) -> None:
        self.destination, self.version = destination, version
        self.name = f"v{version:06}-{secrets.token_hex(6)}"
        self.folder = destination.root / self.name
        self._held, self._in_doubt = ExitStack(), False

    def __enter__(self) -> Self:
        lease = self.destination.leases / self.name
        self._created_root = self.destination.root.info() is None
        # Another run may clear the lease away between its creation and its lock.
        while True:
            lease.write(b"")
            lock = self._held.enter_context(_locked(lease))
            if lock is _Lock.UNAVAILABLE or (lock is _Lock.TAKEN and lease.info()):
                return self
            self._held.close()

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, _: TracebackType | None
    ) -> None:
        # A commit whose answer was lost may yet arrive, so its files stay for a later run to judge.
        with self._held, suppress(StratifyError), tidying(self.destination):
            if not self._in_doubt:
                _settle(self.destination, self.name)
        if error and self._created_root and not self.destination.leases.names():
            for folder in (
                self.destination.leases,
                self.destination.histories,
                self.destination.root,
            ):
                folder.remove_if_empty()

    def commit(self, manifest: Manifest) -> None:
        file = self.destination.manifest_file(self.version)
        self._in_doubt = not file.local
        try:
            file.claim(manifest.moved(".").model_dump_json().encode(), self.folder / "_manifest")
        except FileExistsError:
            self._in_doubt = False
            # A client's retry can lose to its own first try.
            if self.destination.manifest(self.version).history != manifest.history:
                raise StaleHistory(
                    f"Another run published version {self.version} of {self.destination} first. "
                    "Split again, on top of it."
                ) from None
        self._in_doubt = False


def sweep(destination: Destination, latest: int) -> None:
    """Clear up after dead runs.

    Where nothing may be deleted every run leaves its lease, so this stops at the first refusal.
    The newest go first, or one attempt that cannot be deleted would keep all later ones.
    """
    names = list(filter(version_of, destination.leases.names()))
    with tidying(destination):
        for name in reversed(names):
            lease = destination.leases / name
            with _locked(lease) as lock:
                if lock is _Lock.UNAVAILABLE:
                    # Even if it lives, such an attempt can no longer commit.
                    dead = version_of(name) <= latest and _age(lease) > _LONGEST_RUN
                else:
                    dead = lock is _Lock.TAKEN
                if dead:
                    _settle(destination, name)


def prune(destination: Destination, latest: int, keep: int) -> None:
    """Delete the data files that older versions' manifests list, and nothing else."""
    marks = set(destination.marks.names())
    for version in destination.versions():
        if version <= latest - keep and f"v{version:06}.pruned" not in marks:
            with suppress(DamagedDestination):
                manifest = destination.manifest(version)
                for file in manifest.files():
                    destination.file(file.path).remove()
                for part in manifest.parts.values():
                    destination.file(part.path).remove_if_empty()
                destination.mark(version, "pruned")


def _settle(destination: Destination, name: str) -> None:
    """Finish an attempt's clearing up, whether it was committed or not. The lease goes last."""
    version, folder = version_of(name), destination.root / name
    try:
        winner = (
            destination.manifest(version) if destination.manifest_file(version).info() else None
        )
        if winner and destination.file(winner.page).parent.name == name:
            (folder / "_manifest").remove()
            if winner.parent and any(map(destination.is_merged, winner.history_files[-1:])):
                for file in destination.manifest(winner.parent).history_files:
                    if destination.is_merged(file) and file not in winner.history_files:
                        destination.file(file.path).remove()
        else:
            _remove(folder)
            destination.history_file(name, merged=True).remove()
            destination.history_file(name).remove()
    except DamagedDestination:
        return  # with no way to tell whose files these are, they stay
    (destination.leases / name).remove()


def _remove(folder: Location) -> None:
    for path in folder.files():
        (folder / path).remove()
    for name in folder.names():
        (folder / name).remove_if_empty()
    folder.remove_if_empty()


@contextmanager
def _locked(lease: Location) -> Iterator[_Lock]:
    """Try for the lease's lock, which the system takes from a process when it dies."""
    if not lease.local:
        yield _Lock.UNAVAILABLE
        return
    with ExitStack() as stack:
        try:
            import fcntl

            descriptor = os.open(lease.path, os.O_RDWR)
            stack.callback(os.close, descriptor)
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            lock = _Lock.TAKEN
        except (BlockingIOError, FileNotFoundError):
            lock = _Lock.REFUSED
        except (ImportError, OSError):  # Windows, or a mount without locks
            lock = _Lock.UNAVAILABLE
        yield lock


def _age(lease: Location) -> timedelta:
    try:
        modified: datetime = lease.fs.modified(lease.path)
    except (FileNotFoundError, NotImplementedError):
        return timedelta(0)
    return datetime.now(UTC) - modified.astimezone(UTC)
