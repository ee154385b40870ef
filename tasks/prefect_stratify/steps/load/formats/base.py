"""What every reader gives: segments that can be read anywhere, one piece at a time."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, Literal

import pyarrow as pa

from ....core.arrow import text
from ....core.errors import StratifyError
from ....options import Reading
from ..names import Names, renaming

SHARD_BYTES = 32 << 20  # enough work to be worth a task, and an output file
PIECE_BYTES = 16 << 20
PIECE_ROWS = 1 << 17


@dataclass(frozen=True)
class Opening:
    """What a reader may know before it opens a file."""

    reading: Reading
    by: Sequence[str]


class Piece(ABC):
    """Consecutive rows, few enough to hold. Parsing them is put off until they are asked for."""

    rows: int  # for text, known only from an earlier pass
    weight: float  # the bytes of the source that it stands for
    empty_rows = 0

    @abstractmethod
    def table(self) -> pa.Table: ...

    @abstractmethod
    def sample(self, wanted: pa.Schema, share: float) -> pa.Table | None:
        """The first rows from here on, if this piece has a part in a sample of the source."""

    def lines(self) -> pa.Array:
        """Each row as it stands in a text file, with its line end."""
        raise NotImplementedError


@dataclass
class TablePiece(Piece):
    held: pa.Table
    weight: float
    head: Callable[[pa.Schema, float], pa.Table] | None = None

    def __post_init__(self) -> None:
        self.rows = self.held.num_rows

    def table(self) -> pa.Table:
        return self.held

    def sample(self, wanted: pa.Schema, share: float) -> pa.Table | None:
        return self.head(wanted, share) if self.head else None


class Segment(ABC):
    """A stretch of one file. It holds no rows, so it is cheap to send to a worker."""

    format: Literal["parquet", "csv", "jsonl"] = "parquet"  # what its parts are written as
    sample_bytes = 16 << 20  # how much of a source in this format is quick to sample

    def __init__(self, place: str, schema: pa.Schema, weight: float) -> None:
        self.place, self.schema, self.weight = place, schema, weight
        self.constants: dict[str, str | None] = {}  # from hive folders
        self.used: dict[str, Any] = {}  # how it is read, for the manifest
        self.warnings: list[str] = []
        self._united: dict[str, str] = {}

    @abstractmethod
    def pieces(self, wanted: pa.Schema, counts: Sequence[int] = ()) -> Iterator[Piece]:
        """The wanted columns. `counts` are the pieces' rows, if an earlier pass found them."""

    def files(self, rows: int) -> list[tuple[str, int]]:
        """Where this segment's rows come from, and how many from each place."""
        return [(self.place, rows)]

    def join(self, united: Names) -> None:
        """Learn what the source as a whole calls this file's columns."""
        names = renaming([*self.schema.names, *self.constants], united)
        self._united = {name: own for own, name in names.items() if own != name}

    def own(self, wanted: pa.Schema) -> list[str]:
        """The file's columns among those wanted. Never none: rows cannot be counted without one."""
        names = (self._united.get(name, name) for name in wanted.names)
        held = set(self.schema.names)
        return [name for name in names if name in held] or self.schema.names[:1]

    def conform(self, table: pa.Table, wanted: pa.Schema) -> pa.Table:
        """Give some of this file's rows the names and types of the whole source."""
        if table.schema.equals(wanted):
            return table
        held = dict(zip(table.column_names, table.columns, strict=True))
        columns = []
        for field in wanted:
            own = self._united.get(field.name, field.name)
            if own in held:
                column = held[own]
            elif (constant := self.constants.get(own)) is not None:
                column = pa.repeat(text(constant), table.num_rows)
            else:
                column = pa.nulls(table.num_rows, field.type)
            try:
                columns.append(column if column.type == field.type else column.cast(field.type))
            except pa.ArrowException as error:
                raise StratifyError(
                    f"The column {field.name!r} in {self.place} cannot become {field.type}, which "
                    f"another file needs: {error}. Save all files with one type."
                ) from None
        return pa.Table.from_arrays(columns, schema=wanted)


@contextmanager
def parsing(place: str, kind: str) -> Iterator[None]:
    """Turn Arrow's complaint about a file's bytes into a message."""
    try:
        yield
    except (pa.ArrowException, OSError) as error:
        # Arrow reports damaged pages as a bare OSError. Any other is the store's.
        if isinstance(error, OSError) and (error.errno or type(error) is not OSError):
            raise
        reason = str(error).strip().partition("\n")[0].rstrip(".")
        raise StratifyError(
            f"{place} is not a whole {kind} file: {reason}. "
            "If it is truncated or still being written, fetch or save it again."
        ) from None
