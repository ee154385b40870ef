"""Writing a version whole or not at all, and clearing up after the runs that did not.

An attempt takes a lease, writes to a folder of its own, and commits by creating the next numbered
manifest if it is absent. Whoever finds a lease without a living owner finishes the clearing up.
"""

import os
import secrets
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from datetime import UTC, datetime, timedelta
from types import TracebackType
from typing import Self

from ...core.errors import StaleHistory, StratifyError
from ...storage import Location
from .destination import DamagedDestination, Destination, version_of
from .manifest import Manifest

_LONGEST_RUN = timedelta(days=1)  # where no lock can tell whether a run lives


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
            if not _has_locks(lease) or (self._held.enter_context(_locked(lease)) and lease.info()):
                return self
            self._held.close()

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, _: TracebackType | None
    ) -> None:
        # A commit whose answer was lost may yet arrive, so its files stay for a later run to judge.
        with self._held, suppress(OSError, StratifyError):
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
    """Clear up after dead runs."""
    for name in filter(version_of, destination.leases.names()):
        lease = destination.leases / name
        if _has_locks(lease):
            with _locked(lease) as orphaned:
                if orphaned:
                    _settle(destination, name)
        # Even if it lives, such an attempt can no longer commit.
        elif version_of(name) <= latest and _age(lease) > _LONGEST_RUN:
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
            if winner.parent:  # this version's history holds all that its parent's did
                destination.file(destination.manifest(winner.parent).history.path).remove()
        else:
            _remove(folder)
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


def _has_locks(lease: Location) -> bool:
    return lease.local and sys.platform != "win32"


@contextmanager
def _locked(lease: Location) -> Iterator[bool]:
    """Try for the lease's lock, which the system takes from a process when it dies."""
    import fcntl

    with ExitStack() as stack:
        try:
            descriptor = os.open(lease.path, os.O_RDWR)
            stack.callback(os.close, descriptor)
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            held = True
        except (BlockingIOError, FileNotFoundError):
            held = False
        yield held


def _age(lease: Location) -> timedelta:
    try:
        modified: datetime = lease.fs.modified(lease.path)
    except (FileNotFoundError, NotImplementedError):
        return timedelta(0)
    return datetime.now(UTC) - modified.astimezone(UTC)
