"""A source as a whole: its columns, its shards, and the hash of its content."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from typing import Any

import pyarrow as pa

from ...core.hashing import checksum, fingerprint
from ...core.parallel import FanOut, on_threads
from ...options import Reading
from .formats import Segment
from .formats.memory import MemorySegment
from .frame import Frame
from .listing import SourceFile
from .names import Names

Shard = list[Segment]
_FRAME_ROWS = 1 << 19


class Source(ABC):
    """A handle on rows. It reads nothing until it is asked to."""

    place: str
    reading: Reading
    fan_out: FanOut
    files: list[SourceFile]
    storing: Any = None

    @property
    @abstractmethod
    def names(self) -> Names: ...

    @property
    @abstractmethod
    def shards(self) -> list[Shard]: ...

    @property
    @abstractmethod
    def content_hash(self) -> str: ...

    @abstractmethod
    def select(self, names: Sequence[str]) -> pa.Schema:
        """Some columns' types."""

    @abstractmethod
    def schema(self) -> pa.Schema:
        """Every column, and the metadata that parts keep."""

    @property
    def segments(self) -> list[Segment]:
        return [segment for shard in self.shards for segment in shard]

    @property
    def runner(self) -> FanOut:
        """What runs the work on each shard. Rows that are in memory here stay here."""
        held = any(isinstance(segment, MemorySegment) for segment in self.segments)
        return on_threads if held else self.fan_out

    def content(self) -> list[str]:
        """The columns that hold data, which pandas' stored row numbers do not."""
        indexes = self.select(
            [name for name in self.names.all if name.startswith("__index_level_")]
        )
        numbers = {field.name for field in indexes if pa.types.is_integer(field.type)}
        return [name for name in self.names.all if name not in numbers]

    def described(self) -> list[dict[str, Any]]:
        """Each file's path, size, hash and how it was read."""
        return []

    def warnings(self) -> list[str]:
        return [warning for segment in self.segments for warning in segment.warnings]

    def verify(self) -> None:  # noqa: B027
        """Fail if the content is no longer what was hashed."""

    @contextmanager
    def steady(self) -> Iterator[None]:
        """Blame a failed pass on the source's changing, if it did change."""
        try:
            yield
        except Exception:
            self.verify()
            raise


class FrameSource(Source):
    def __init__(self, native: Any, reading: Reading) -> None:
        self.frame, self.reading = Frame(native), reading
        self.place, self.fan_out, self.files = "the table", on_threads, []

    @cached_property
    def names(self) -> Names:
        return Names(self.frame.names)

    @cached_property
    def shards(self) -> list[Shard]:
        rows = range(len(self.frame))
        untyped = pa.schema([(name, pa.null()) for name in self.frame.names])
        return [
            [MemorySegment(self.place, untyped, rows[at : at + _FRAME_ROWS], self.frame.arrow)]
            for at in rows[::_FRAME_ROWS]
        ]

    @cached_property
    def content_hash(self) -> str:
        table = self.frame.arrow(self.frame.names)

        def stretch(start: int) -> str:
            rows = table.slice(start, _FRAME_ROWS // 4).unify_dictionaries().combine_chunks()
            sink = pa.BufferOutputStream()
            with pa.ipc.new_stream(sink, rows.schema) as writer:
                writer.write(rows)
            return checksum(sink.getvalue())

        hashes = on_threads(stretch, range(0, table.num_rows, _FRAME_ROWS // 4))
        return fingerprint([hashes, self.reading.model_dump(exclude_none=True)])

    def select(self, names: Sequence[str]) -> pa.Schema:
        return self.frame.arrow(list(names)).schema

    def schema(self) -> pa.Schema:
        return self.select(self.frame.names).with_metadata(self.frame.metadata() or {})
