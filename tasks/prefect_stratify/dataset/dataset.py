"""What `load` returns: the columns that decide a split, as a value."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pyarrow as pa

from ..core import arrow
from ..core.arrays import Hashes, Ints, Mask, Sieve, gather, starts_of
from ..core.errors import StratifyError
from ..options import SplitSpec
from ..tables import Reader, Shard, Source
from .column import Column, Labels
from .identity import Identity
from .sample import Sample
from .times import Times

FILE_CONTENT = "file content"  # the link between rows that stand for files with the same bytes
_LOADED = ("by", "key", "where", "together", "pin", "time")


@dataclass(frozen=True)
class Extent:
    """Where one source's rows are, so that a later pass finds them again."""

    source: Source
    counts: Ints  # each reader's rows, before `where`
    marks: Mapping[int, Sequence[Any]]

    @property
    def rows(self) -> int:
        return int(self.counts.sum())

    def shards(
        self, among: Sequence[Reader] | None = None, most: float | None = None
    ) -> list[Shard]:
        return [self.shard(each.readers) for each in self.source.shards(among, most)]

    def shard(self, readers: list[Reader]) -> Shard:
        return Shard(
            readers, {r.number: self.marks[r.number] for r in readers if r.number in self.marks}
        )


@dataclass(frozen=True, repr=False, eq=False)
class Dataset:
    """The rows that meet `where`, of one source or, for `check`, of several in turn."""

    extents: Sequence[Extent]
    asked: SplitSpec
    spec: SplitSpec  # the same, with the columns' names settled
    kept: Mask | None  # which of the sources' rows these are, if not all
    rows: int
    columns: list[str]  # that hold data in every source, as saving cannot respell or reorder them
    order_hash: str | None = None  # of the source, with its rows in this order
    targets: dict[str, Column | Labels] = field(default_factory=dict)
    keys: Identity | None = None
    folded: Hashes | None = None  # each row's key without case or leading zeros, if any differs
    key_columns: Sequence[Hashes] = ()  # each one's own hashes, if there are several
    contents: Identity | None = None  # each row by its values in `columns`, if it has no key
    excluded: Hashes | None = None  # the keys or contents of the rows that `where` leaves out
    copies: tuple[Ints, Hashes] | None = None  # the rows that share a part for being identical
    coincidences: bool = False  # whether identical rows are to be expected by chance
    links: Mapping[str, Hashes] = field(default_factory=dict)  # of `together`; 0 where missing
    pins: Column | None = None
    times: Times | None = None
    sample: Sample | None = None
    codes: Sequence[str] = ()  # columns of text that only look like numbers
    warnings: Sequence[str] = ()
    notes: Sequence[str] = ()

    def __repr__(self) -> str:
        return f"Dataset({self.source.place!r}, rows={self.rows})"

    @property
    def source(self) -> Source:
        return self.extents[0].source

    @property
    def content_hash(self) -> str:
        return self.source.content_hash

    @property
    def source_rows(self) -> int:
        return sum(extent.rows for extent in self.extents)

    def settled(self, spec: SplitSpec) -> SplitSpec:
        """Give the spec with this table's own names.

        It must ask for the columns that were loaded.
        """
        for name in _LOADED:
            if getattr(spec, name) not in (getattr(self.asked, name), getattr(self.spec, name)):
                raise StratifyError(f"The data was loaded with another `{name}`. Use one spec.")
        if self.spec is self.asked:
            return spec
        return spec.model_copy(update={name: getattr(self.spec, name) for name in _LOADED})

    def only(self, values: Ints) -> Ints:
        """Pick these rows' values, given a value for each of the sources' rows."""
        return values if self.kept is None else values[self.kept]

    def identity(self) -> Identity:
        """Give what a new history knows the rows by."""
        known = self.keys or (self.contents and self.contents.by_occurrence)
        assert known
        return known

    def folded_keys(self) -> Hashes:
        """Give each row's key without letter case or leading zeros."""
        assert self.keys
        return self.keys.hashes if self.folded is None else self.folded

    def folded_units(self) -> Hashes | None:
        return (
            None
            if self.keys is None or self.folded is None
            else gather(self.folded, self.keys.first_rows)
        )

    def respellings(self) -> tuple[Ints, Hashes] | None:
        """Find the rows whose key is also here in another spelling, and that key folded."""
        if self.keys is None or (units := self.folded_units()) is None:
            return None
        ranked = np.sort(units)
        if not len(twice := ranked[1:][ranked[1:] == ranked[:-1]]):
            return None
        folded = self.keys.to_rows(units)
        rows = Sieve(twice).found_in(folded)
        return rows, folded[rows]

    def schema(self) -> list[tuple[str, str]]:
        """List each column and its type, without what is only a way of storing it."""
        fields = self.source.declared(self.source.content())
        kinds = (f.type.value_type if pa.types.is_dictionary(f.type) else f.type for f in fields)
        return [
            (f.name, "text" if arrow.is_text(k) else str(k))
            for f, k in zip(fields, kinds, strict=True)
        ]

    def positions(self, rows: Ints) -> Ints:
        """Find where some of these rows are among the sources'."""
        return rows if self.kept is None else np.flatnonzero(self.kept)[rows]

    def row_name(self, row: int) -> str:
        position = int(self.positions(np.array([row]))[0])
        for extent in self.extents:
            if position < extent.rows:
                starts, readers = starts_of(extent.counts), extent.source.readers
                reader = readers[int(np.searchsorted(starts, position, "right")) - 1]
                first = next(each for each in readers if each.file == reader.file)
                place = reader.place if reader.portable or reader.used else extent.source.place
                return f"row {position - starts[first.number] + 1:,} of {place} (counting from 1)"
            position -= extent.rows
        raise IndexError(row)
