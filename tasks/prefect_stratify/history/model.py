"""What a history holds: for each way of remembering a row, an index from hashes to parts."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from ..core.arrays import Hashes, Ints, Mask, code_type, find, gather, run_heads, sort_hashes
from ..tables.columns import Names

LINKS = "links"  # the index that records which entries of the others stand for the same row
SAMPLE = "sample"  # the index of a few rows' cells, by slot


@dataclass(frozen=True)
class Way:
    """One way to remember a row: by a key, by its values, or by a value of a `together` column."""

    key: Sequence[str] = ()
    columns: Mapping[str, str] = field(default_factory=dict)  # from today's name to the first one
    details: Sequence[str] = ()  # more columns, which tell identical rows apart
    together: str | None = None
    misread: Sequence[str] = ()  # other ways in which the hashes may have been made
    ignored: bool = False  # whether it turned out to be a row number

    @property
    def names(self) -> list[str]:
        return [*self.key, *self.columns]

    def fits(self, names: Names) -> bool:
        """Tell whether a table has the columns that its rows can be hashed by in this way."""
        return bool(self.names) and all(map(names.find, self.names))


@dataclass(frozen=True)
class Index:
    """Sorted hashes, and some columns about each. docs/format.md lists the columns."""

    hashes: Hashes = field(default_factory=lambda: np.empty(0, np.uint64))
    columns: Mapping[str, Ints] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.hashes)

    def __getitem__(self, name: str) -> Ints:
        if name in self.columns:
            return self.columns[name]
        return self.hashes if name == "alternate" else np.zeros(len(self), np.uint8)

    @classmethod
    def of(cls, hashes: Hashes, **columns: Ints) -> "Index":
        """Build an index from hashes in any order. Of equal ones, the first counts."""
        order, ranked = sort_hashes(hashes)
        first = order[heads := run_heads(ranked)]
        return cls(ranked[heads], {name: gather(values, first) for name, values in columns.items()})

    def lacking(self, other: "Index") -> "Index":
        """Pick the entries of another index that this one does not have, or has otherwise."""
        places, same = find(other.hashes, self.hashes)
        for name in other.columns:
            same &= gather(self[name], places) == other[name]
        return other.take(~same)

    def take(self, chosen: Ints | Mask | slice, **changed: Ints | int) -> "Index":
        """Pick some entries, in rising order, and perhaps give them other values."""
        hashes = self.hashes[chosen]
        columns = {name: values[chosen] for name, values in self.columns.items()}
        for name, values in changed.items():
            kind = code_type(values + 1) if isinstance(values, int) else values.dtype
            columns[name] = np.broadcast_to(np.asarray(values, kind), len(hashes))
        return Index(hashes, columns)


@dataclass(frozen=True)
class History:
    """Every row's part so far. Numeric keys can be computed back from it, so guard it like them."""

    version: int = 0
    options: Mapping[str, Any] = field(default_factory=dict)  # those that bear on a history
    parts: Sequence[str] = ()  # every name so far, so that a part's number never changes
    ways: Sequence[Way] = ()  # likewise
    present: int = 0  # the way that the last version's rows are known by
    schema: Sequence[tuple[str, str]] = ()  # that version's columns and their types
    cuts: Mapping[str, float] = field(default_factory=dict)  # the time that each part began at
    resized: Sequence[str] = ()  # the parts that have not been drawn to their present size
    targets: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)  # each in outline
    churned: bool = False  # whether that version lost rows while it gained others
    sampled: Sequence[str] = ()  # the columns of that version's sample, if it has one
    indexes: Mapping[str, Index] = field(default_factory=dict)  # by the number of their way

    def __repr__(self) -> str:
        return f"History({len(self.index()):,} rows or keys in {', '.join(self.parts)})"

    @property
    def way(self) -> Way:
        return self.ways[self.present]

    def index(self, name: int | str | None = None) -> Index:
        """Get a way's index, by default the present one's."""
        return self.indexes.get(str(self.present if name is None else name), Index())

    def way_for(self, together: str) -> int | None:
        return next((at for at, way in enumerate(self.ways) if way.together == together), None)

    def with_way(self, number: int, **changed: Any) -> "History":
        ways = list(self.ways)
        ways[number] = replace(ways[number], **changed)
        return replace(self, ways=ways)

    def under(self, way: Way) -> "History":
        """Make a new way the present one. The others keep their hashes, for rows that return."""
        return replace(self, ways=[*self.ways, way], present=len(self.ways))

    def with_entries(self, name: int | str, entries: Index) -> "History":
        updated = overlaid([self.index(name), entries])
        return replace(self, indexes={**self.indexes, str(name): updated})


def combined(histories: Sequence[History]) -> History:
    """Apply changes to a history, the oldest first. A change is a history of only some entries."""
    names = dict.fromkeys(name for history in histories for name in history.indexes)
    indexes = {name: overlaid([history.index(name) for history in histories]) for name in names}
    return replace(histories[-1], indexes=indexes)


def overlaid(indexes: Sequence[Index]) -> Index:
    """Unite indexes. Where several have a hash, the last one's entry counts."""
    base, *later = [index for index in indexes if len(index)] or [Index()]
    if not later:
        return base
    names = dict.fromkeys(name for index in (base, *later) for name in index.columns)
    top = later[0]
    if later[1:]:
        joined = {name: np.concatenate([index[name] for index in later[::-1]]) for name in names}
        top = Index.of(np.concatenate([index.hashes for index in later[::-1]]), **joined)
    places, found = find(top.hashes, base.hashes)
    landing = places + np.cumsum(~found) - ~found
    from_base = np.ones(len(base) + np.count_nonzero(~found), bool)
    from_base[landing[~found]] = False

    def column(old: Ints, new: Ints) -> Ints:
        values = np.empty(len(from_base), np.result_type(old, new))
        if old.dtype != np.uint64 and old.min() == old.max():  # filling is far quicker
            values.fill(old[0])
        else:
            values[from_base] = old
        values[landing] = new
        return values

    return Index(column(base.hashes, top.hashes), {n: column(base[n], top[n]) for n in names})
