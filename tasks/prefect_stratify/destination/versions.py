"""Reading a destination: its versions, its history, and the marks left on a version."""

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from numbers import Integral
from typing import Any

from pydantic import ValidationError

from ..core.errors import StaleHistory, StratifyError, quoted, storable
from ..storage import Address, Location, storage_errors
from ..tables import VERSION_FOLDER
from .manifest import FORMAT_VERSION, Manifest, StoredFile

REMEDY = (
    "Restore it from a copy, or set `restart` to begin a new history, in which all rows could move."
)


class Destination:
    def __init__(self, address: Address, options: Mapping[str, Any] | None = None) -> None:
        self.root = Location(address, options)
        if storable(self.root.path) != self.root.path:
            raise StratifyError(
                f"The destination's name {quoted(self.root)} is not UTF-8. Use another."
            )
        self.manifests, self.histories = self.root / "_manifests", self.root / "_history"
        self.leases, self.marks = self.root / "_attempts", self.root / "_marks"

    def __str__(self) -> str:
        return str(self.root).rstrip("/")

    def file(self, path: str) -> Location:
        """Locate a file that a manifest names.

        An edited manifest must not reach outside its version.
        """
        relative = path.removeprefix(f"{self}/")
        top, *rest = relative.split("/")
        if ".." in rest or not (VERSION_FOLDER.fullmatch(top) or top == self.histories.name):
            raise StratifyError(
                f"A manifest in {self} names {path}, which is not its own. {REMEDY}"
            )
        return self.root / relative

    def manifest_file(self, version: int) -> Location:
        return self.manifests / f"v{version:06}.json"

    def versions(self) -> list[int]:
        with storage_errors(f"list {self}"):
            names = (re.fullmatch(r"v(\d{6,})\.json", name) for name in self.manifests.names())
            return sorted(int(name[1]) for name in names if name)

    def manifest(self, version: int | None = None) -> Manifest:
        """Read a manifest, by default the latest.

        A lost one is never replaced by the one before it.
        """
        if isinstance(version, bool) or not isinstance(version, Integral | None):
            raise StratifyError(f"A version is a whole number from 1, not {version!r:.80}.")
        if version is None and (latest := self.head().latest):
            return latest
        versions = [version] if version and self._has(version) else self.versions()
        if not versions:
            raise StratifyError(
                f"{self} holds no published split. Check the path, or split into it."
            )
        if version is not None and version not in versions:
            if 0 < version < versions[-1]:
                raise DamagedDestination(
                    f"{self.manifest_file(version)} is missing. Restore it from a copy."
                )
            raise StratifyError(f"{self} has no version {version}. Ask for 1 to {versions[-1]}.")
        file = self.manifest_file(versions[-1])
        with storage_errors(f"read {file}"):
            data = file.read()
        if (found := re.match(rb'\s*{\s*"format_version":\s*(\d+)', data)) and int(
            found[1]
        ) > FORMAT_VERSION:
            raise StratifyError(f"{file} was written by a later release. Upgrade prefect-stratify.")
        try:
            return Manifest.model_validate_json(data).moved(str(self))
        except ValidationError:
            raise DamagedDestination(f"The manifest {file} is damaged. {REMEDY}") from None

    def head(self, restart: bool = False) -> "Head":
        """Read the state that the next version builds on.

        Only a restart gets past a damaged one.
        """
        with storage_errors(f"read {self}"):
            if (info := self.root.info()) and info["type"] != "directory":
                raise StratifyError(f"The destination {self} is a file. Name a folder.")
            # In this order, an attempt that commits meanwhile shows its lease or its manifest.
            names = {*self.root.names(), *(n.partition(".")[0] for n in self.histories.names())}
            names -= set(self.leases.names())
            latest = max(self.versions(), default=0)
            lost = max(
                (version_of(n) for n in names if version_of(n) > latest and self._whole(n)),
                default=0,
            )
        try:
            if lost:
                raise DamagedDestination(
                    f"The manifest {self.manifest_file(lost)} is missing. {REMEDY}"
                )
            return Head(self, latest, self.manifest(latest) if latest else None)
        except DamagedDestination:
            if not restart:
                raise
            return Head(self, max(latest, lost), None)

    @contextmanager
    def unless_overtaken(self, version: int) -> Iterator[None]:
        """Blame a failure on a run that has published since, and may have pruned our files."""
        try:
            yield
        except StratifyError:
            if max(self.versions(), default=0) > version:
                raise StaleHistory(
                    f"Another run published in {self} first. Split again, on top of it."
                ) from None
            raise

    def marked(self, version: int, mark: str) -> bool:
        with storage_errors(f"read {self}"):
            return (self.marks / f"v{version:06}.{mark}").info() is not None

    def mark(self, version: int, mark: str) -> None:
        with storage_errors(f"write to {self}"):
            (self.marks / f"v{version:06}.{mark}").write(b"")

    def history_file(self, attempt: str, *, merged: bool = False) -> Location:
        return self.histories / f"{attempt}{'.merged' * merged}.arrow"

    @staticmethod
    def is_merged(file: StoredFile) -> bool:
        """Tell whether a history's file only repeats what several versions' own files say."""
        return file.path.endswith(".merged.arrow")

    def _has(self, version: int) -> bool:
        with storage_errors(f"read {self}"):
            return self.manifest_file(version).info() is not None

    def _whole(self, attempt: str) -> bool:
        """Tell whether an attempt without a lease was a version, and is not being deleted."""
        return any(
            f.info() for f in (self.history_file(attempt), self.root / attempt / "report.html")
        )


class DamagedDestination(StratifyError):
    """A manifest or history is missing or corrupt."""


def version_of(name: str) -> int:
    """Give the version that a folder was written for, or 0 if it is not one of ours."""
    found = VERSION_FOLDER.fullmatch(name)
    return int(found[1]) if found else 0


@dataclass
class Head:
    """A destination's latest version, at the moment when it was looked at."""

    destination: Destination
    version: int
    latest: Manifest | None

    def same_as(self, other: "Head") -> bool:
        states = [
            (str(h.destination), h.version, h.latest and h.latest.page) for h in (self, other)
        ]
        return states[0] == states[1]

    def stamps(self) -> dict[str, str]:
        """Give the hashes of the latest version's source files, by their stamps."""
        sources = self.latest.sources if self.latest else ()
        return {each.stamp: each.hash for each in sources if each.stamp}
