"""Cells of today's rows and of the last version's, side by side, in as few passes as can be."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import compress
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from ..core import arrow
from ..core.arrays import Hashes, Ints, Mask, Sieve, starts_of
from ..core.parts import LEFT_OUT
from ..dataset import Dataset, Extent
from ..dataset.later_passes import fetch_from
from ..dataset.scan import Columns, scan
from ..tables.hashes import rounded_hashes, value_hashes
from .last_version import Rows
from .lookup import hashed
from .model import Way

_MOST_COLUMNS = 200
SMALL_CELLS, _HELD_CELLS = 3_000_000, 20_000_000

Hashing = Callable[[pa.Array], Ints]


class Side(NamedTuple):
    """Some rows of one table. `cells` has a row of hashes for each column."""

    rows: Ints
    exact: Hashes  # of their keys or values
    folded: Hashes
    cells: Ints

    def take(self, chosen: Ints) -> "Side":
        return Side(*(values[..., chosen] for values in self))


@dataclass
class Comparison:
    data: Dataset
    last: Rows
    way: Way  # with the names that its columns have in the last version
    changed_rows: int  # how many of today's rows are in files that the last version did not have
    recognising: bool  # whether rows from all over both tables will be asked for

    @cached_property
    def columns(self) -> list[str]:
        """The columns that both tables have, but for the key."""
        ours, theirs = self.data.source.names, self.last.extent.source.names
        key = set(map(ours.find, self.data.spec.key))
        shared = [n for n in self.data.columns if theirs.find(n) and ours.find(n) not in key]
        return spread(shared, _MOST_COLUMNS, self.data)

    @property
    def is_small(self) -> bool:
        """Whether every row is compared, and not only runs of them."""
        return self._size <= SMALL_CELLS

    @property
    def is_held(self) -> bool:
        """Whether each table is read once, and its cells are kept."""
        return self._size <= (_HELD_CELLS if self.recognising else SMALL_CELLS)

    @property
    def _size(self) -> int:
        return max(len(self.last.parts), self.changed_rows) * min(len(self.columns), 40)

    def old(self, rows: Ints, columns: list[str]) -> Side:
        """Get some of the last version's rows, given in rising order."""
        if self.is_held:
            return self._only(self._all_old.take(rows), columns)
        return fetched(self.last.extent, self.way, rows, columns)

    def old_where(self, sieve: Sieve | None, columns: list[str]) -> Side:
        """Get the last version's rows whose hashes are in a sieve, or else all of them."""
        if self.is_held:
            side = self._only(self._all_old, columns)
            side = side.take(sieve.found_in(side.exact)) if sieve else side
        else:
            side = scanned(self.last.extent, self.way, columns, sieve)
        return side.take(np.flatnonzero(self.last.parts[side.rows] != LEFT_OUT))

    def new(self, rows: Ints, columns: list[str]) -> Ints:
        """Get the cells of some of today's rows, given in rising order."""
        positions, extent = self.data.positions(rows), self.data.extents[0]
        if self.is_held and extent.rows <= 2 * self.changed_rows:
            return self._only(self._all_new.take(positions), columns).cells
        return fetched(extent, None, positions, columns).cells

    def probe(self, sieve: Sieve, newcomers: Ints, columns: list[str]) -> Side | None:
        """Get the old rows in a sieve, unless none has a cell in common with any newcomer."""
        old = scanned(self.last.extent, self.way, columns, sieve, _whole_hashes)
        positions = self.data.positions(newcomers)
        new = fetched(self.data.extents[0], None, positions, columns, _whole_hashes)
        if not any(map(np.any, map(np.isin, new.cells, old.cells))):
            return None
        return old.take(np.flatnonzero(self.last.parts[old.rows] != LEFT_OUT))

    @cached_property
    def _all_old(self) -> Side:
        return scanned(self.last.extent, self.way, self.columns)

    @cached_property
    def _all_new(self) -> Side:
        return scanned(self.data.extents[0], None, self.columns)

    def _only(self, side: Side, columns: list[str]) -> Side:
        return side._replace(cells=side.cells[list(map(self.columns.index, columns))])


def are_targets(columns: list[str], data: Dataset) -> Mask:
    """Tell which columns are in `by`, however either is spelled."""
    find = data.source.names.find
    targets = set(map(find, data.spec.by))
    return np.array([find(name) in targets for name in columns], bool)


def spread(columns: list[str], most: int, data: Dataset) -> list[str]:
    """Pick columns from all over a table. Up to half of them are its targets."""
    chosen = set(list(compress(columns, are_targets(columns, data)))[: most // 2])
    others = [name for name in columns if name not in chosen]
    chosen.update(others[:: (len(others) - 1) // (most - len(chosen)) + 1 or 1])
    return [name for name in columns if name in chosen]


def cell_hashes(column: pa.Array) -> Ints:
    """Hash cells to 31 bits, and 0 if missing. A float equals its nearest 32-bit one."""
    return (rounded_hashes(column) >> 33).astype(np.uint32)


def _whole_hashes(column: pa.Array) -> Ints:
    return value_hashes(column, loose=True)


def scanned(
    extent: Extent,
    way: Way | None,
    columns: list[str],
    sieve: Sieve | None = None,
    hashing: Hashing = cell_hashes,
) -> Side:
    """Make one pass over a table."""
    keep = partial(_side, way, columns, sieve, hashing)
    found = scan(extent.source, _names(way, columns), keep, shards=extent.shards())
    starts = starts_of(np.array([batch.rows for batch in found]))
    sides = [b.kept._replace(rows=b.kept.rows + at) for b, at in zip(found, starts, strict=False)]
    return Side(*(np.concatenate(values, axis=-1) for values in zip(*sides, strict=True)))


def fetched(
    extent: Extent, way: Way | None, rows: Ints, columns: list[str], hashing: Hashing = cell_hashes
) -> Side:
    """Read only as far as some rows, given in rising order."""
    table = fetch_from(extent, rows, names := _names(way, columns))
    cells = {name: arrow.whole(table[name]) for name in names}
    return _side(way, columns, None, hashing, cells)._replace(rows=rows)


def _names(way: Way | None, columns: list[str]) -> list[str]:
    return list(dict.fromkeys([*(way.names if way else ()), *columns]))


def _side(
    way: Way | None, columns: list[str], sieve: Sieve | None, hashing: Hashing, cells: Columns
) -> Side:
    rows = np.arange(len(next(iter(cells.values()))))
    exact, folded = hashed(way, cells) if way else (np.zeros(len(rows), np.uint64),) * 2
    if sieve:
        rows = sieve.found_in(exact)
        cells = {name: arrow.pick(arrow.plain(cells[name]), rows) for name in columns}
    hashes = np.array([hashing(cells[name]) for name in columns])
    return Side(rows, exact[rows], folded[rows], hashes.reshape(len(columns), len(rows)))
