"""The form that a source's rows are written in. Each format that writes has one kind."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import pyarrow as pa
from pydantic import BaseModel, ConfigDict

from ..core import arrow
from ..core.errors import StratifyError, quoted
from ..core.parallel import THREADS, on_threads, streamed, threads_each
from ..storage import Sink
from .cells.types import Evidence, examine, pooled, retyped
from .columns import Names
from .file import File
from .notes import index_of
from .readers import Batch, Reader, Shard
from .source import Source


class Stored(BaseModel):
    """How text parts are written: all that reading one back needs."""

    model_config = ConfigDict(frozen=True, defer_build=True)

    encoding: str
    delimiter: str
    header: bool
    columns: list[str]
    quoting: str = "double"
    trailing: bool = False
    """Whether each row ends in a delimiter."""
    types: dict[str, str] | None = None
    """The CSV columns that are not text. None where finding them is left to the reader."""
    codes: list[str] = []
    """CSV columns that are text, however much they look like numbers."""
    arrow_schema: str | None = None
    """Of JSON Lines, in base 64."""


class Writer(ABC):
    """One file, fed a few rows at a time."""

    held = 0  # bytes that wait for `flush`

    @abstractmethod
    def add(self, rows: Any) -> None: ...

    def flush(self) -> None:  # noqa: B027
        pass

    def close(self) -> None:  # noqa: B027
        pass


class Output(ABC):
    format: str
    suffix: str
    in_folders = False  # whether a part is a folder with a file for each shard, or else one file
    once_per_key = False  # whether a key's first row stands for all its rows
    stored: Stored | None = None

    def __init__(self, source: Source, codes: Collection[str], key: Sequence[str]) -> None:
        """Prepare to write a source's rows. `codes` are columns that stay text."""
        self.schema = self.columns(source, key)  # what readers of the parts see
        self.read = pa.schema(map(arrow.without_views, source.select(self.schema.names)))
        self.types: dict[str, str] = {}  # for columns that were text
        if self.format != "csv" and not any(reader.typed for reader in source.readers):
            hive = {name for reader in source.readers for name in reader.constants}
            unwritten = set(source.names.all) - set(self.schema.names)
            self.types = types_in(source, {*codes, *hive, *unwritten})
            self.schema = retyped(pa.Table.from_batches([], self.schema), self.types).schema
        self.prepare(source, codes)
        for reader in source.readers:
            for name, reason in reader.fragile.items():
                if source.names.find(name) in self.schema.names and not self.copies(reader):
                    raise StratifyError(f"The column {quoted(name)} in {reader.place} {reason}")

    def columns(self, source: Source, key: Sequence[str]) -> pa.Schema:
        return source.schema()

    @abstractmethod
    def prepare(self, source: Source, codes: Collection[str]) -> None:
        """Take over the source's own ways of writing, and refuse what this format cannot hold."""

    @abstractmethod
    def writer(self, sink: Sink, first: bool, part: str) -> Writer:
        """Open a writer. `first` is whether this is where the part begins."""

    @staticmethod
    @abstractmethod
    def part_readers(files: Sequence[File], stored: Stored | None) -> list[Reader]:
        """Make readers for files that were written this way. They guess nothing."""

    @classmethod
    def read_back(
        cls,
        own: Sequence[File],
        others: Iterator[File],
        stored: Stored | None,
        columns: list[str] | None,
    ) -> pa.Table:
        """Read a part from its files. `others` are the other parts' files, fetched on demand."""
        readers = cls.part_readers(own, stored)
        wanted = whole = readers[0].schema
        if columns is not None:
            names = Names(whole.names).require_all(columns, "the part")
            wanted = pa.schema(
                map(whole.field, dict.fromkeys(names + index_of(whole))), whole.metadata
            )
        batches = (batch for reader in readers for batch in reader.batches(wanted))
        if len(readers) > 1:
            tables = on_threads(lambda reader: [b.table() for b in reader.batches(wanted)], readers)
        else:
            tables = [list(streamed(lambda batch: batch.table(), batches, THREADS))]
        found = [batch for own in tables for table in own for batch in table.to_batches()]
        return pa.Table.from_batches(found, wanted)

    def copies(self, reader: Reader) -> bool:
        """Tell whether a file's lines can go to the parts as they are."""
        return False

    def rows(self, batch: Batch) -> pa.Table | pa.Array:
        """Convert a batch as this format's writer takes it."""
        return retyped(batch.table(), self.types)

    def recipe(self) -> Any:
        """Describe what a file depends on besides its rows, if later versions can reuse it."""
        return None


@dataclass
class _Examining:
    shard: Shard
    wanted: pa.Schema
    written: Callable[[pa.Array], pa.Array]
    threads: int


def types_in(
    source: Source, codes: Collection[str], written: Callable[[pa.Array], pa.Array] = arrow.plain
) -> dict[str, str]:
    """Find the type that each column can take without loss, once it is `written` as text."""

    def evidence(shards: list[Shard], names: list[str]) -> list[dict[str, Evidence]]:
        if not names:
            return []
        wanted, threads = source.select(names), threads_each(len(shards))
        return source.run(
            examine_shard, [_Examining(each, wanted, written, threads) for each in shards]
        )

    found = pooled(evidence(source.shards(), [n for n in source.names.all if n not in codes]))
    # One file may write 1 where another writes 1.0. Only two spellings in one file are codes.
    if doubtful := [name for name, each in found.items() if each.merges]:
        files = evidence([Shard([reader]) for reader in source.readers], doubtful)
        codes = {name for file in files for name, each in file.items() if each.merges}
    return {name: each.kind for name, each in found.items() if each.kind and name not in codes}


def examine_shard(job: _Examining) -> dict[str, Evidence]:
    def examined(batch: Batch) -> dict[str, Evidence]:
        cells = [job.written(arrow.plain(arrow.whole(each))) for each in batch.table().columns]
        return examine(pa.Table.from_arrays(cells, job.wanted.names))

    return pooled(streamed(examined, job.shard.batches(job.wanted), job.shard.threads(job.threads)))
