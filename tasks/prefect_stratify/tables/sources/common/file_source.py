"""A source that is files: hashing them, opening them, and noticing if they change."""

import os
import time
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

from ....core.errors import StratifyError
from ....core.hashing import checksum, fingerprint
from ....core.parallel import advance, on_threads, packed
from ....storage import TAGS, Location, storage_errors
from ... import readers
from ...columns import Names
from ...file import File
from ...formats import open_files
from ...readers import Opening, Reader
from ...source import Source
from .content import schema_terms
from .listing import Listing

_RANGE_BYTES = 64 << 20  # a file's hash is the hash of its ranges' hashes
_STAMPS = ("size", "changed", "modified", "inode", *TAGS)
_SETTLED = 2 * 10**9  # two writes within one tick of a coarse clock leave the same stamp

Range = tuple[Location, int, int, int]


class FileSource(Source):
    def __init__(self, listing: Listing, opening: Opening) -> None:
        self.files, self.place, self.opening = listing.files, listing.place, opening
        self._listing = listing
        self._hashes: list[str] | None = None

    def open(self) -> list[Reader]:
        opened = self._each_run(lambda files: open_files(files, self.opening))
        for number, (file, own) in enumerate(zip(self.files, opened, strict=True)):
            for reader in own:
                reader.file, reader.constants = number, {}
                reader.portable &= self._listing.portable
                if file.constants:
                    names = Names(reader.schema.names)
                    reader.constants = {
                        k: v for k, v in file.constants.items() if not names.find(k)
                    }
        found = [reader for own in opened for reader in own]
        if (lone := [r for r in found if r.sidecar]) and any(
            r.format != lone[0].format for r in found
        ):
            raise StratifyError(
                f"{lone[0].place} holds one object, and looks like a note about the other files. "
                "Name those with a pattern such as *.parquet, or begin its name with '_'."
            )
        return found

    @cached_property
    def content_hash(self) -> str:
        files = [[own, file.constants] for file, own in zip(self.files, self.hashes(), strict=True)]
        declared = [] if self.declared_schema is None else [schema_terms(self.declared_schema)]
        return fingerprint([files, self.opening.reading.model_dump(exclude_none=True), *declared])

    def hashes(self) -> list[str]:
        """Hash each file. One whose stamp is known is not read."""
        if self._hashes is None:
            stamps = self.opening.stamps
            known = [stamps.get(stamp or "") for stamp in self._stamps]
            fresh = iter(
                self._hash([f for f, own in zip(self.files, known, strict=True) if not own])
            )
            self._hashes = [own or next(fresh) for own in known]
        return self._hashes

    def origins(self) -> list[str]:
        return [
            checksum(f"{own}{sorted(file.constants.items())}".encode()) if file.constants else own
            for file, own in zip(self.files, self.hashes(), strict=True)
        ]

    def described(self) -> list[dict[str, Any]]:
        used = {reader.file: reader.used for reader in self.readers}
        return [
            {
                "path": file.place,
                "size": file.size,
                "hash": own,
                "stamp": stamp,
                "reading": used.get(at, {}),
            }
            for at, (file, own, stamp) in enumerate(
                zip(self.files, self.hashes(), self._stamps, strict=True)
            )
        ]

    def new_files(self) -> list[File]:
        """List the files that the last version did not see as they are now."""
        pairs = zip(self.files, self._stamps, strict=True)
        return [file for file, stamp in pairs if stamp not in self.opening.stamps]

    def worth_sampling(self) -> list[Reader]:
        """Tell whether to sample a file.

        A remote file that has not changed is not fetched for a sample.
        """
        fetched = [
            f.near or s not in self.opening.stamps
            for f, s in zip(self.files, self._stamps, strict=True)
        ]
        return [reader for reader in self.readers if fetched[reader.file]]

    def warnings(self) -> list[str]:
        return self._listing.warnings + super().warnings()

    def verify(self) -> None:
        with storage_errors(f"read {self.place}"):
            now = self._each_run(lambda files: [file.location.info() or {} for file in files])
        for file, info in zip(self.files, now, strict=True):
            if not info or any(info.get(s) != file.info[s] for s in _STAMPS if s in file.info):
                raise _changed(file)
        if self._hashes:
            # Files that we made ourselves were not listed, and have no "type".
            doubtful = [
                at
                for at, stamp in enumerate(self._stamps)
                if not stamp and "type" in self.files[at].info
            ]
            for at, own in zip(
                doubtful, self._hash([self.files[at] for at in doubtful]), strict=True
            ):
                if own != self._hashes[at]:
                    raise _changed(self.files[at])

    @cached_property
    def _stamps(self) -> list[str | None]:
        """For each file, what proves it unchanged for as long as it stays the same, if anything."""

        def stamp(file: File) -> str | None:
            info = file.info
            if not file.location.local:
                proof = any(info.get(name) for name in TAGS)
            else:  # on Windows, `changed` is the time of creation
                proof = os.name == "posix" and info.get("changed", time.time_ns()) < settled
            terms = (file.place, *(str(info.get(name, "")).strip('"') for name in _STAMPS))
            return checksum("/".join(terms).encode() + logged) if proof else None

        settled = self._listing.began - _SETTLED
        # A file that was read through its table's log is still a stranger as a plain file.
        logged = b"" if self.declared_schema is None else b"/logged"
        return [stamp(file) for file in self.files]

    def _each_run(self, work: Callable[[Sequence[File]], list[Any]]) -> list[Any]:
        """Small jobs, which threads speed up only where they wait on a network."""
        if self.files[0].near:
            return work(self.files)
        runs = packed(self.files, lambda _: 1, len(self.files) / 64)
        return [each for run in on_threads(work, runs, 16) for each in run]

    def _hash(self, files: list[File]) -> list[str]:
        total = sum(file.size for file in files) or 1
        starts = [range(0, file.size, _RANGE_BYTES) for file in files]
        ranges = [
            (file.location, start, min(_RANGE_BYTES, file.size - start), total)
            for file, own in zip(files, starts, strict=True)
            for start in own
        ]
        jobs = packed(ranges, lambda each: each[2], readers.SHARD_BYTES)
        # Threads that read small local files only wait for each other.
        small = total < len(files) * readers.SMALL_BYTES and files[0].near
        fan_out = self.fan_out if self._listing.portable else on_threads
        done = map(hash_ranges, jobs) if small else fan_out(hash_ranges, jobs)
        hashes = iter([each for job in done for each in job])
        return [fingerprint([next(hashes) for _ in own]) for own in starts]


def hash_ranges(ranges: list[Range]) -> list[str]:
    def hashed(file: Location, start: int, size: int, total: int) -> str:
        small = size < readers.SMALL_BYTES and not start
        found = checksum(file.read()) if small else file.checksum(start, size)
        advance("Hashing", size / total)
        return found

    with storage_errors(f"read {ranges[0][0].parent}"):
        return on_threads(lambda each: hashed(*each), ranges, 1 if ranges[0][0].local else 8)


def _changed(file: File) -> StratifyError:
    return StratifyError(
        f"{file.place} changed while it was being read, so nothing is published. "
        "Run again once it is fully written."
    )
