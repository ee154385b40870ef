"""What a version records of itself. docs/format.md specifies it."""

from collections.abc import Callable, Sequence
from datetime import datetime
from typing import Any, Self

from ..report import Record, Report, framed
from ..tables import Stored

FORMAT_VERSION = 3
_RECENT_VERSIONS = 12


class StoredFile(Record):
    path: str
    size: int
    checksum: str
    stamp: str | None = None
    """When it was modified, or the store's tag for it."""
    recipe: str | None = None
    """A hash of all that it was made from. A later version with the same recipe takes it over."""
    verified: bool = False
    """Whether a later run than the one that wrote it has found its checksum right."""


NO_FILE = StoredFile.model_construct(path="", size=0, checksum="")


class Part(Record):
    path: str
    """A folder of Parquet files, or one text file."""
    rows: int
    checksum: str
    files: list[StoredFile]


class SourceRecord(Record):
    path: str
    size: int
    hash: str
    stamp: str | None = None
    """While a file has this stamp, it has that hash."""
    reading: dict[str, Any]
    """The encoding, separator, header line or sheet that was used."""


class Recalled(Record):
    """What the history said of a version's rows, so that a run which repeats it finds the cache."""

    digest: str | None = None
    warnings: Sequence[str] = ()
    notes: Sequence[str] = ()


class Manifest(Record):
    """One published version. Stored paths are relative to the destination; these are whole."""

    format_version: int = FORMAT_VERSION
    algorithm: int
    version: int
    parent: int | None
    """The version whose history this one extends."""
    restores: int | None = None
    """The version whose parts a rollback has published again as this one."""
    created: datetime
    destination: str
    sources: list[SourceRecord]
    content_hash: str
    table_version: int | None = None
    """Of a Delta table."""
    options: dict[str, Any]
    rows: int
    left_out: int
    """Rows in no part."""
    format: str
    source_format: str
    text: Stored | None
    parts: dict[str, Part]
    shards: Sequence[list[str]] = ()
    """Which of the source's readers went into one file of each part."""
    history: StoredFile
    """What this version changed in the history."""
    history_files: Sequence[StoredFile] = ()
    """The files that hold its whole history, the oldest first."""
    recalled: Recalled | None = None
    built_on: str | None
    """The checksum of the parent's history."""
    page: str
    """The report as HTML."""
    recent: dict[int, dict[str, int]]
    """The parts' sizes in the last few versions of this history."""
    report: Report

    def _repr_html_(self) -> str:
        return framed(self.html())

    def html(self) -> str:
        """Render the version's page."""
        heading = f"{self.destination.rpartition('/')[2]}, version {self.version}"
        return self.report.html(heading, self.recent)

    def moved(self, destination: str) -> Self:
        """Give the same version under another destination. Under "." its paths are relative."""

        def path(old: str) -> str:
            return f"{destination}/{old.removeprefix(f'{self.destination}/')}".removeprefix("./")

        parts = {
            name: _with(part, path, files=[_with(file, path) for file in part.files])
            for name, part in self.parts.items()
        }
        update = {"history": _with(self.history, path), "page": path(self.page), "parts": parts}
        update["history_files"] = [_with(file, path) for file in self.history_files]
        return self.model_copy(update={"destination": destination, **update})

    def without_files(self) -> Self:
        """Give the manifest as a dry run returns it."""
        empty: dict[str, Any] = {"path": "", "checksum": "", "files": []}
        parts = {name: part.model_copy(update=empty) for name, part in self.parts.items()}
        history = {"history": NO_FILE, "history_files": []}
        return self.model_copy(update={"parts": parts, "page": "", "shards": [], **history})

    def recent_with(self, version: int, report: Report) -> dict[int, dict[str, int]]:
        """Give the `recent` of the version after this one."""
        return dict(sorted(self.recent.items())[1 - _RECENT_VERSIONS :]) | {version: report.sizes()}

    def files(self) -> list[StoredFile]:
        return [file for part in self.parts.values() for file in part.files]


def _with(record: Any, path: Callable[[str], str], **update: Any) -> Any:
    return record.model_copy(update={"path": path(record.path), **update})
