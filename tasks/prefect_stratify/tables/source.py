"""What every kind of source offers: its columns, its shards, and the hash of its content."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cached_property
from typing import Any, Protocol, TypeVar

import pyarrow as pa

from ..core import arrow
from ..core.arrays import Hashes
from ..core.errors import StratifyError, listed, quoted
from ..core.parallel import FanOut, InTurn, on_threads, packed
from ..storage import storage_errors
from . import readers
from .columns import Names, unite
from .notes import class_labels, with_class_labels
from .readers import Opening, Reader, Shard


class OnShard(Protocol):
    @property
    def shard(self) -> Shard: ...


Job = TypeVar("Job", bound=OnShard)
Result = TypeVar("Result")


class Source(ABC):
    """A handle on rows. It reads nothing until it is asked to."""

    place: str
    opening: Opening
    fan_out: FanOut = staticmethod(on_threads)
    immutable = False  # whether it cannot change, and a second look at it costs nothing
    key: Sequence[str] = ()  # the columns that its rows are known by, unless others are named
    needs_key = False
    format: str | None = None  # of its parts, if not that of its files
    options: Sequence[str] = ()  # the reading options that it heeds, besides its files'
    table_version: int | None = None
    declared_schema: pa.Schema | None = None  # a table's log outranks what its files hold

    @abstractmethod
    def open(self) -> list[Reader]:
        """Make a reader for each file, or for each run of a large one's rows."""

    @property
    @abstractmethod
    def content_hash(self) -> str:
        """Of what it holds and how that is read; never of a path or a time."""

    @property
    def order_hash(self) -> str:
        """Of that, and of the rows' order where the content's hash leaves it out."""
        return self.content_hash

    def verify(self) -> None:  # noqa: B027
        """Fail if the content is no longer what was hashed."""

    def described(self) -> list[dict[str, Any]]:
        """Give each file's path, size, hash and how it was read."""
        return []

    def as_one_file(self, reading: Mapping[str, Any]) -> list[dict[str, Any]]:
        """Describe a source that has an address, and lists no files, as `described` does."""
        return [{"path": self.place, "size": 0, "hash": self.content_hash, "reading": reading}]

    def origins(self) -> list[str]:
        """Hash what is behind each file's rows, if a later run can meet that file again."""
        return []

    def payloads(self) -> Hashes | None:
        """Hash each file's bytes, where rows stand for files."""
        return None

    def worth_sampling(self) -> list[Reader]:
        return self.readers

    def warnings(self) -> list[str]:
        return [warning for reader in self.readers for warning in reader.warnings]

    @cached_property
    def readers(self) -> list[Reader]:
        return self._opened[0]

    @cached_property
    def names(self) -> Names:
        return Names(self._opened[1].names)

    def schema(self) -> pa.Schema:
        """Give every column, and the metadata that parts keep."""
        return self._opened[1]

    def declared(self, names: Sequence[str]) -> pa.Schema:
        """Give some columns' types."""
        return pa.schema(map(self._opened[1].field, names))

    def select(self, names: Sequence[str]) -> pa.Schema:
        """Give some columns' types as they are quickest to read: a dictionary of text stays one."""
        return pa.schema(
            each.with_type(pa.dictionary(pa.int32(), pa.string()))
            if each.name in self._coded and each.type in (pa.string(), pa.large_string())
            else each
            for each in self.declared(names)
        )

    def is_categorical(self, name: str) -> bool:
        typed = pa.types.is_dictionary(self.declared([name]).types[0])
        return bool(typed) or all(name in reader.categorical for reader in self.readers)

    def content(self) -> list[str]:
        """List the columns that hold data, which stored row numbers do not."""
        indexes = self.declared([n for n in self.names.all if n.startswith("__index_level_")])
        numbers = {each.name for each in indexes if pa.types.is_integer(each.type)}
        numbers.update(name for reader in self.readers for name in reader.row_numbers)
        return [name for name in self.names.all if name not in numbers]

    def shards(
        self, among: Sequence[Reader] | None = None, most: float | None = None
    ) -> list[Shard]:
        """Consecutive readers, all by default, in runs of at most so many bytes."""
        chosen = self.readers if among is None else among
        runs = packed(chosen, lambda reader: reader.weight, most or readers.SHARD_BYTES)
        return [Shard(run) for run in runs]

    def run(self, work: Callable[[Job], Result], jobs: Sequence[Job]) -> list[Result]:
        """Do some work on each shard, on threads or on a cluster."""
        with self.steady():
            if self.fan_out is on_threads or not all(each.portable for each in self.readers):
                return on_threads(work, jobs)
            runs = packed(jobs, lambda job: job.shard.weight, readers.SHARD_BYTES)
            return [result for run in self.fan_out(InTurn(work), runs) for result in run]

    @contextmanager
    def steady(self) -> Iterator[None]:
        """Blame a failed pass on the source's changing, if it did change."""
        try:
            yield
        except Exception:
            self.verify()
            raise

    @cached_property
    def _coded(self) -> set[str]:
        if not self.readers:
            return set()
        with storage_errors(f"read {self.place}"):
            return set(max(self.readers, key=lambda reader: reader.weight).coded())

    @cached_property
    def _opened(self) -> tuple[list[Reader], pa.Schema]:
        with self.steady(), storage_errors(f"read {self.place}"):
            opened = self.open()
        if not opened:
            raise StratifyError(f"{self.place} is empty. Give a table with a header and rows.")
        kinds = _by_columns(opened)
        if (schema := self.declared_schema) is None:
            fixed = {name: kind for each in opened for name, kind in each.fixed.items()}
            schema = unite([(own[0].place, _whole(own[0])) for own in kinds], fixed)
            schema = with_class_labels(schema, [(each.place, each.schema) for each in opened])
        names, labels = Names(schema.names), class_labels(schema)
        for own in kinds:
            columns = _whole(own[0]).names
            if columns != names.all:
                if self.declared_schema is None:
                    self._require(own, Names(columns), names)
                for reader in own:
                    reader.unite(names)
        for number, reader in enumerate(opened):
            reader.number, reader.categorical = number, [*reader.categorical, *labels]
        if opened[-1].file:
            schema = pa.schema(map(arrow.widened, schema), schema.metadata)
        return opened, schema

    def _require(self, alike: list[Reader], own: Names, united: Names) -> None:
        lacking = [n for n in self.opening.required if united.find(n) and own.find(n) is None]
        if lacking and (filled := [reader for reader in alike if reader.rows != 0]):
            raise StratifyError(
                f"{filled[0].place} has no column {quoted(lacking[0])}, as other files do. Its "
                f"columns are {listed(own.all, most=10)}. Give it the same header, or leave it "
                "out of the source."
            )


def _by_columns(opened: list[Reader]) -> list[list[Reader]]:
    """Find runs of readers with the same columns, to spare comparing thousands of files."""
    runs = [[opened[0]]]
    for reader in opened[1:]:
        last = runs[-1][0]
        same = reader.schema is last.schema or reader.schema.equals(last.schema)
        if same and reader.constants.keys() == last.constants.keys():
            runs[-1].append(reader)
        else:
            runs.append([reader])
    return runs


def _whole(reader: Reader) -> pa.Schema:
    added = (pa.field(name, pa.string()) for name in reader.constants)
    return pa.schema([*reader.schema, *added], reader.schema.metadata)
