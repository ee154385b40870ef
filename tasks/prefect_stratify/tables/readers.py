"""How rows travel: a reader gives batches, and a shard is the readers that one worker takes."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import groupby
from typing import Any

import numpy as np
import pyarrow as pa

from ..core import arrow
from ..core.arrays import Ints
from ..core.errors import StratifyError, gist, quoted
from ..core.parallel import packed
from ..options import Reading
from ..storage import storage_errors
from .columns import Names, renaming

SHARD_BYTES = 32 << 20  # enough work to be worth a task
BATCH_BYTES = 16 << 20
BATCH_ROWS = 1 << 17
SMALL_BYTES = 1 << 18  # files under this are read several to a batch
_JOINED_BYTES = 4 << 20


@dataclass(frozen=True)
class Opening:
    """What a source may know before it opens a file."""

    reading: Reading
    heading: Sequence[str] = ()  # columns whose names show which row is the header
    required: Sequence[str] = ()  # columns that every file must have
    storage_options: Mapping[str, Any] | None = None
    stamps: Mapping[str, str] = field(default_factory=dict)  # from a file's stamp to its hash


class Batch(ABC):
    """Consecutive rows, few enough to hold. Text is parsed only when its cells are asked for."""

    readers: Sequence["Reader"]
    counts: Sequence[int]  # the rows from each of those
    weight: float  # the bytes of the source that it stands for
    first = True  # whether its readers begin with it
    empty_rows = 0
    marks: Any = None  # what spares a later pass the search for these rows

    @property
    def rows(self) -> int:
        return sum(self.counts)

    @abstractmethod
    def table(self) -> pa.Table: ...

    @abstractmethod
    def sample(self, wanted: pa.Schema, share: float) -> tuple[pa.Table | None, float]:
        """Other columns of the first rows from here on, and the bytes that they are a share of."""

    def take(self, rows: Ints) -> pa.Table:
        return self.table().take(arrow.from_numpy(rows))

    def lines(self) -> pa.Array:
        """Give each row as it stands in a text file, with its line end."""
        raise NotImplementedError


class TableBatch(Batch):
    def __init__(
        self, table: pa.Table, readers: Sequence["Reader"], counts: Sequence[int] = ()
    ) -> None:
        self._table, self.readers, self.counts = table, readers, counts or [table.num_rows]
        shares = zip(readers, self.counts, strict=True)
        self.weight = sum(each.weight * rows / max(1, each.rows or rows) for each, rows in shares)

    def table(self) -> pa.Table:
        return self._table

    def sample(self, wanted: pa.Schema, share: float) -> tuple[pa.Table | None, float]:
        if not self.first:
            return None, 0
        some = self.readers[: math.ceil(share * len(self.readers))]
        share *= len(self.readers) / len(some)
        heads = [each.head(wanted, math.ceil(share * (each.rows or BATCH_ROWS))) for each in some]
        return pa.concat_tables(heads), sum(each.weight for each in self.readers)


class Reader(ABC):
    """One file, or some of a large one's row groups. It holds no rows, and is cheap to send."""

    format = "parquet"  # what its parts are written as
    typed = True  # or else every cell is text
    portable = True  # whether another machine can read it
    quick_bytes = 16 << 20  # how much of it can be read in no time, as for a sample
    least_bytes = 1 << 20  # what even one row costs for each column, such as a page
    options: Sequence[str] = ()  # the reading options that it heeds
    rows: int | None = None  # if they are known without reading
    number = 0  # its place among the source's readers
    file = 0  # its file's place among the source's files
    joins: object = None  # small readers for which this is equal can share a batch
    index: range | None = None  # the last column, where the file stores only its bounds
    sidecar = False  # whether it looks like a note about other files
    categorical: Sequence[str] = ()  # columns of classes that their types do not show as such
    row_numbers: Sequence[str] = ()  # columns that only number the rows
    warnings: Sequence[str] = ()
    constants: Mapping[str, str | None] = {}  # from hive folders
    fixed: Mapping[str, pa.DataType] = {}  # types that the other files' columns must take
    fragile: Mapping[str, str] = {}  # columns that only copying keeps whole, and why
    used: Mapping[str, Any] = {}  # how it is read, for the manifest
    _united: Mapping[str, str] = {}

    def __init__(self, place: str, schema: pa.Schema, weight: float) -> None:
        self.place, self.schema, self.weight = place, schema, weight

    @abstractmethod
    def batches(self, wanted: pa.Schema, marks: Sequence[Any] = ()) -> Iterator[Batch]:
        """Read the wanted columns. `marks` are the batches' own, from an earlier pass."""

    def joined(self, readers: Sequence[Any], wanted: pa.Schema) -> Batch:
        """Read this small reader and some that it `joins`, as one batch."""
        raise NotImplementedError

    def head(self, wanted: pa.Schema, rows: int) -> pa.Table:
        """Read at most so many of the first rows, and fewer if that is much quicker."""
        first = next(self.batches(wanted), None)
        return first.table().slice(0, rows) if first else pa.Table.from_batches([], wanted)

    def style(self) -> Any:
        """Tell how the file is written, for its own format to write parts alike."""
        return None

    def coded(self) -> Sequence[str]:
        """List the columns that are quicker to read as dictionaries."""
        return ()

    def unite(self, united: Names) -> None:
        """Learn what the source as a whole calls this file's columns."""
        names = renaming([*self.schema.names, *self.constants], united)
        self._united = {name: own for own, name in names.items() if own != name}

    @property
    def renamed(self) -> bool:
        return bool(self._united)

    def own(self, wanted: pa.Schema) -> list[str]:
        """Pick the file's columns among those wanted, and at least one, to count the rows by."""
        stored = self.schema.names[: -1 if self.index else None]
        names, held = (self._united.get(name, name) for name in wanted.names), set(stored)
        return [name for name in names if name in held] or stored[:1]

    def conform(self, table: pa.Table, wanted: pa.Schema, start: int = 0) -> pa.Table:
        """Give this file's rows, from `start` on, the names and types of the whole source."""
        if self.index:
            own = self.index[start : start + table.num_rows]
            values = arrow.from_numpy(np.arange(own.start, own.stop, own.step))
            table = table.append_column(self.schema.names[-1], values)
        if table.schema.equals(wanted):
            return table
        held = dict(zip(table.column_names, table.columns, strict=True))
        columns = []
        for each in wanted:
            name = self._united.get(each.name, each.name)
            if name in held:
                column = held[name]
            elif (constant := self.constants.get(name)) is not None:
                column = pa.repeat(arrow.text(constant), table.num_rows)
            else:
                column = pa.nulls(table.num_rows, each.type)
            try:
                columns.append(column if column.type == each.type else column.cast(each.type))
            except pa.ArrowException as error:
                raise StratifyError(
                    f"The column {quoted(each.name)} in {self.place} cannot become {each.type}, "
                    f"as the other rows need: {gist(error)}. Cast it to one type everywhere."
                ) from None
        return pa.Table.from_arrays(columns, schema=wanted)


class MemoryReader(Reader):
    """Rows that are in this process already."""

    portable = False

    def __init__(
        self, place: str, schema: pa.Schema, rows: range, read: Callable[[list[str]], pa.Table]
    ) -> None:
        super().__init__(place, schema, 64 * len(rows))
        self.rows, self._first, self._read = len(rows), rows.start, read

    def batches(self, wanted: pa.Schema, marks: Sequence[Any] = ()) -> Iterator[Batch]:
        table = self.head(wanted, self.rows or 0)
        for start in range(0, table.num_rows, 2 * BATCH_ROWS):
            yield TableBatch(table.slice(start, 2 * BATCH_ROWS), [self])

    def head(self, wanted: pa.Schema, rows: int) -> pa.Table:
        return self.conform(self._read(self.own(wanted)).slice(self._first, rows), wanted)


@dataclass
class Shard:
    readers: list[Reader]
    marks: Mapping[int, Sequence[Any]] = field(default_factory=dict)  # by a reader's number

    @property
    def weight(self) -> float:
        return sum(reader.weight for reader in self.readers)

    def threads(self, most: int) -> int:
        """Choose how many threads to use.

        For a small shard, starting them takes longer than the work.
        """
        return most if self.weight > 1 << 20 else 1

    def batches(self, wanted: pa.Schema) -> Iterator[Batch]:
        for _, alike in groupby(self.readers, lambda reader: reader.joins or reader):
            for run in packed(list(alike), lambda reader: reader.weight, _JOINED_BYTES):
                first = run[0]
                with storage_errors(f"read {first.place}"):
                    if len(run) > 1:
                        yield first.joined(run, wanted)
                        continue
                    for at, batch in enumerate(
                        first.batches(wanted, self.marks.get(first.number, ()))
                    ):
                        batch.first = not at
                        yield batch


@contextmanager
def parsing(place: str, kind: str) -> Iterator[None]:
    """Turn Arrow's complaint about a file's bytes into a message."""
    try:
        yield
    except (pa.ArrowException, OSError) as error:
        # Arrow reports damaged pages as a bare OSError. Any other is the store's.
        if isinstance(error, OSError) and (error.errno or type(error) is not OSError):
            raise
        raise StratifyError(
            f"{place} is not a whole {kind} file: {gist(error)}. "
            "If it is truncated or still being written, fetch or save it again."
        ) from None
