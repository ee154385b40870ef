"""Reading a destination: its versions, its history, and the marks left on a version."""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
from pydantic import ValidationError

from ...core import arrow
from ...core.errors import StaleHistory, StratifyError
from ...core.hashing import checksum
from ...options import SplitSpec
from ...storage import Address, Location, storage_errors
from ..load.listing import VERSION_FOLDER
from ..split import History
from .manifest import FORMAT_VERSION, Manifest, StoredFile

_REMEDY = "Restore it from a copy, or set `restart` to begin a new history, in which rows may move."


class Destination:
    def __init__(self, address: Address, options: Mapping[str, Any] | None = None) -> None:
        self.root = Location(address, options)
        self.manifests, self.histories = self.root / "_manifests", self.root / "_history"
        self.leases, self.marks = self.root / "_attempts", self.root / "_marks"

    def __str__(self) -> str:
        return str(self.root).rstrip("/")

    def file(self, path: str) -> Location:
        """A file that a manifest names. An edited manifest must not reach outside its version."""
        relative = path.removeprefix(f"{self}/")
        top, *rest = relative.split("/")
        if ".." in rest or not (VERSION_FOLDER.fullmatch(top) or top == self.histories.name):
            raise StratifyError(
                f"A manifest in {self} names {path}, which is not its own. {_REMEDY}"
            )
        return self.root / relative

    def manifest_file(self, version: int) -> Location:
        return self.manifests / f"v{version:06}.json"

    def versions(self) -> list[int]:
        with storage_errors(f"list {self}"):
            names = (re.fullmatch(r"v(\d{6,})\.json", name) for name in self.manifests.names())
            return sorted(int(name[1]) for name in names if name)

    def manifest(self, version: int | None = None) -> Manifest:
        versions = [version] if version and self._has(version) else self.versions()
        if not versions:
            raise StratifyError(
                f"{self} holds no published split. Check the path, or split into it."
            )
        if version is not None and version not in versions:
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
            raise DamagedDestination(f"The manifest {file} is damaged. {_REMEDY}") from None

    def head(self, restart: bool = False) -> "Head":
        """The state that the next version builds on. Only a restart gets past a damaged one."""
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
                    f"The manifest {self.manifest_file(lost)} is missing. {_REMEDY}"
                )
            return Head(self, latest, self.manifest(latest) if latest else None)
        except DamagedDestination:
            if not restart:
                raise
            return Head(self, max(latest, lost), None)

    def marked(self, version: int, mark: str) -> bool:
        with storage_errors(f"read {self}"):
            return (self.marks / f"v{version:06}.{mark}").info() is not None

    def mark(self, version: int, mark: str) -> None:
        with storage_errors(f"write to {self}"):
            (self.marks / f"v{version:06}.{mark}").write(b"")

    def history_file(self, attempt: str) -> Location:
        return self.histories / f"{attempt}.arrow"

    def _has(self, version: int) -> bool:
        with storage_errors(f"read {self}"):
            return self.manifest_file(version).info() is not None

    def _whole(self, attempt: str) -> bool:
        """Whether an attempt without a lease was once a version, and is not being cleared away."""
        return any(
            f.info() for f in (self.history_file(attempt), self.root / attempt / "report.html")
        )


class DamagedDestination(StratifyError):
    """A manifest or history is missing or corrupt."""


def version_of(name: str) -> int:
    """The version that a folder was written for, or 0 if it is not one of ours."""
    found = VERSION_FOLDER.fullmatch(name)
    return int(found[1]) if found else 0


@dataclass
class Head:
    destination: Destination
    version: int
    latest: Manifest | None

    def holds(self, content_hash: str, spec: SplitSpec) -> bool:
        """Whether the latest version is the split of this input with these options."""
        latest = self.latest
        return (
            latest is not None
            and latest.content_hash == content_hash
            and SplitSpec.among(latest.options).deciding() == spec.deciding()
            and not (spec.restart and latest.built_on)
        )

    def basis(self, content_hash: str, spec: SplitSpec) -> str | None:
        """The history that such a split builds on: if it is the latest version, its parent's."""
        if self.latest is None or spec.restart:
            return None
        return (
            self.latest.built_on if self.holds(content_hash, spec) else self.latest.history.checksum
        )

    def history(self) -> History | None:
        if self.latest is None:
            return None
        stored, data = self.latest.history, None
        file = self.destination.file(stored.path)
        with storage_errors(f"read {file}"):
            try:
                data = file.read()
            except FileNotFoundError:
                if max(self.destination.versions(), default=0) > self.version:
                    raise StaleHistory(
                        f"Another run published in {self.destination}. Split again."
                    ) from None
        if data is None or checksum(data) != stored.checksum:
            state = "missing" if data is None else "corrupt"
            raise DamagedDestination(f"The history {file} is {state}. {_REMEDY}")
        reader = pa.ipc.open_file(data)
        units, *small = map(arrow.to_numpy, reader.get_batch(0).columns)
        codes, rows = (each.view(np.uint8) if each.dtype == bool else each for each in small)
        about = json.loads(reader.schema.metadata[b"history"])
        return History(about["options"], about["parts"], about["columns"], units, codes, rows)


def write_history(history: History, file: Location) -> StoredFile:
    about = {"options": history.options, "parts": history.parts, "columns": history.columns}
    small = [
        each.astype(bool) if each.max() <= 1 else each for each in (history.codes, history.rows)
    ]
    arrays = [arrow.from_numpy(each) for each in (history.units, *small)]
    metadata = {"history": json.dumps(about, sort_keys=True)}
    batch = pa.RecordBatch.from_arrays(arrays, ["unit", "part", "rows"], metadata=metadata)
    with file.create(durable=True) as sink, pa.ipc.new_file(sink, batch.schema) as writer:
        writer.write_batch(batch)
    return StoredFile(path=str(file), size=sink.size, checksum=sink.checksum)
