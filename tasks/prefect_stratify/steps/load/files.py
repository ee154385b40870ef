"""A source that is files: hashing them, opening them, and noticing if they change."""

import os
import time
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from typing import Any

import pyarrow as pa
import xxhash

from ...core import arrow
from ...core.errors import StratifyError
from ...core.hashing import fingerprint
from ...core.parallel import FanOut, advance, on_threads
from ...storage import Location, storage_errors
from .formats import Opening, Segment, open_file
from .formats.base import SHARD_BYTES
from .listing import SourceFile, list_files
from .names import Names, unite
from .source import Shard, Source

_HASHED_BYTES = 64 << 20  # a file's hash is the hash of its stretches' hashes
_STAMPS = ("size", "changed", "inode", "ETag", "etag", "generation")


class FileSource(Source):
    def __init__(
        self,
        addresses: Sequence[Any],
        opening: Opening,
        storage_options: Mapping[str, Any] | None,
        fan_out: FanOut,
    ) -> None:
        self._opening, self.reading, self.fan_out = opening, opening.reading, fan_out
        self._listed_at = time.time()
        with storage_errors("list the source"):
            self.files, self._warnings = list_files(addresses, storage_options)
        several = len(addresses) > 1
        self.place = "the source" if several else str(Location(addresses[0], storage_options))

    @cached_property
    def names(self) -> Names:
        return Names(self._schema.names)

    @cached_property
    def shards(self) -> list[Shard]:
        segments, names = self._segments, self.names
        if self.storing:
            from .formats.parquet import bundled

            segments = bundled(segments)
        for segment in segments:
            if segment.constants or segment.schema.names != names.all:
                segment.join(names)
        return _packed(segments, lambda segment: segment.weight)

    @cached_property
    def content_hash(self) -> str:
        """Of bytes and hive values, and of how they are read; never of a path or a time."""
        files = [
            [digest, file.constants] for file, digest in zip(self.files, self.hashes, strict=True)
        ]
        return fingerprint([files, self.reading.model_dump(exclude_none=True)])

    @cached_property
    def hashes(self) -> list[str]:
        return self._hash(self.files)

    def select(self, names: Sequence[str]) -> pa.Schema:
        """Text that the files store as a dictionary is read as one, which is quicker."""
        coded = set(self.storing.dictionaries if self.storing else ())
        fields = (self._schema.field(name) for name in names)
        return pa.schema(
            field.with_type(pa.dictionary(pa.int32(), pa.string()))
            if field.name in coded and field.type in (pa.string(), pa.large_string())
            else field
            for field in fields
        )

    def schema(self) -> pa.Schema:
        return self._schema

    @cached_property
    def storing(self) -> Any:
        """How the largest Parquet segment stores its columns, if there is one."""
        parquet: list[Any] = [each for each in self._segments if hasattr(each, "storing")]
        with storage_errors(f"read {self.place}"):
            return max(parquet, key=lambda each: each.weight).storing() if parquet else None

    def described(self) -> list[dict[str, Any]]:
        used = {segment.place: segment.used for segment in self.segments}
        return [
            {"path": path, "size": file.size, "hash": digest, "reading": used.get(path, {})}
            for file, digest in zip(self.files, self.hashes, strict=True)
            for path in [str(file.location)]
        ]

    def warnings(self) -> list[str]:
        return self._warnings + super().warnings()

    def verify(self) -> None:
        with storage_errors(f"read {self.place}"):
            now = _each(lambda file: file.location.info() or {}, self.files)
        for file, info in zip(self.files, now, strict=True):
            stamps = [stamp for stamp in _STAMPS if stamp in file.info]
            if not info or any(info.get(stamp) != file.info[stamp] for stamp in stamps):
                raise _changed(file)
        if "hashes" not in vars(self):
            return
        doubtful = [at for at, file in enumerate(self.files) if not self._stamp_is_proof(file)]
        for at, digest in zip(
            doubtful, self._hash([self.files[at] for at in doubtful]), strict=True
        ):
            if digest != self.hashes[at]:
                raise _changed(self.files[at])

    def _stamp_is_proof(self, file: SourceFile) -> bool:
        if file.location.local:
            # Two writes within one tick of a coarse clock leave the same stamp. On Windows the
            # stamp is the time of creation.
            return os.name == "posix" and bool(file.info["changed"] < (self._listed_at - 2) * 1e9)
        return bool({"ETag", "etag", "generation"} & file.info.keys())

    @cached_property
    def _segments(self) -> list[Segment]:
        def opened(file: SourceFile) -> list[Segment]:
            segments = open_file(file.location, file.size, self._opening)
            for segment in segments:
                own = Names(segment.schema.names)
                segment.constants = {k: v for k, v in file.constants.items() if not own.find(k)}
            return segments

        with self.steady(), storage_errors(f"read {self.place}"):
            segments = [segment for each in _each(opened, self.files) for segment in each]
        if not segments:
            raise StratifyError(f"{self.place} is empty. Give a table with a header and rows.")
        return segments

    @cached_property
    def _schema(self) -> pa.Schema:
        def with_constants(segment: Segment) -> pa.Schema:
            schema = segment.schema
            for name in segment.constants:
                schema = schema.append(pa.field(name, pa.string()))
            return schema

        schema = unite([(segment.place, with_constants(segment)) for segment in self._segments])
        return pa.schema(map(arrow.widened, schema), schema.metadata) if self.files[1:] else schema

    def _hash(self, files: list[SourceFile]) -> list[str]:
        total = sum(file.size for file in files) or 1
        stretches = [
            (file.location, start, min(_HASHED_BYTES, file.size - start), total)
            for file in files
            for start in range(0, file.size, _HASHED_BYTES)
        ]
        jobs = _packed(stretches, lambda stretch: stretch[2])
        hashes = iter([digest for job in self.fan_out(hash_stretches, jobs) for digest in job])
        return [
            fingerprint([next(hashes) for _ in range(0, file.size, _HASHED_BYTES)])
            for file in files
        ]


def hash_stretches(stretches: list[tuple[Location, int, int, int]]) -> list[str]:
    def hashed(file: Location, start: int, size: int, total: int) -> str:
        digest = xxhash.xxh3_128()
        step = 1 << 19 if file.local else 16 << 20
        with storage_errors(f"read {file}"), file.open() as stream:
            stream.seek(start)
            for done in range(0, size, step):
                digest.update(stream.read_buffer(min(step, size - done)))
        advance("Hashing", size / total)
        return digest.hexdigest()

    remote = not stretches[0][0].local
    return on_threads(lambda stretch: hashed(*stretch), stretches, 8 if remote else 1)


def _each(work: Callable[[SourceFile], Any], files: list[SourceFile]) -> list[Any]:
    """Small jobs, which threads speed up only where they wait on a network."""
    return on_threads(work, files, 1 if files[0].location.local else 16)


def _packed(items: list[Any], weight: Callable[[Any], float]) -> list[list[Any]]:
    """Consecutive items in runs that are each worth a task."""
    runs: list[list[Any]] = []
    held = 0.0
    for item in items:
        if not runs or held + weight(item) > SHARD_BYTES or len(runs[-1]) >= 1000:
            runs.append([])
            held = 0
        runs[-1].append(item)
        held += max(1, weight(item))
    return runs


def _changed(file: SourceFile) -> StratifyError:
    return StratifyError(
        f"{file.location} changed while it was being read, so nothing is published. "
        "Run again once it is fully written."
    )
