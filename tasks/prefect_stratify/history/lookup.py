"""Hashing today's rows in one of a history's ways, and finding those hashes in its index."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..core import arrow
from ..core.arrays import Hashes, Ints, Mask, Sieve, find, places_among, ranges, sort_hashes
from ..dataset import Dataset, Identity, with_contents
from ..dataset.identity import occurring
from ..dataset.keys import key_hashes
from ..dataset.later_passes import content_hashes, fetch
from ..dataset.scan import Columns
from .migration import misreadings
from .model import History, Index, Way


class Hashed(NamedTuple):
    exact: Hashes
    folded: Hashes  # for keys, without letter case and leading zeros


@dataclass(frozen=True)
class Claim:
    """One way's statement that some of today's rows have been in some parts."""

    rows: Ints
    way: int
    places: Ints  # of the entries, in that way's index
    parts: Ints
    recognised: bool = False  # whether it rests on comparing cells, which a later run cannot redo

    def only(self, kept: Mask) -> "Claim":
        return Claim(
            self.rows[kept], self.way, self.places[kept], self.parts[kept], self.recognised
        )


@dataclass(frozen=True)
class Lookup:
    """Today's rows as one way knows them. A unit is all the rows that share a hash."""

    data: Dataset
    way: int
    identity: Identity
    alternates: Hashes | None  # for each unit, its folded key or the hash of its `details`
    details: list[str]
    places: Ints  # where each unit is in the index
    found: Mask  # and whether it is there


def hashed(way: Way, cells: Columns) -> Hashed:
    if not way.key:
        return Hashed(values := content_hashes(way.columns, cells), values)
    keys = key_hashes({name: cells[name] for name in way.key}, checked=False)
    return Hashed(keys.hashes, keys.hashes if keys.folded is None else keys.folded)


def look_up(data: Dataset, history: History, number: int) -> Lookup:
    """Find today's rows in an index. If its way is a key, the data must be keyed by that."""
    way, index = history.ways[number], history.index(number)
    if data.keys:
        identity, alternates, details = data.keys, data.folded_units(), list[str]()
    else:
        whole, data = data, with_contents(data, way.columns)
        identity, alternates, details = _by_values(data, whole, way, index)
    return Lookup(data, number, identity, alternates, details, *find(identity.units, index.hashes))


def claims_on(
    data: Dataset, history: History, number: int, rows: Ints, known: Hashed | None = None
) -> Iterator[Claim]:
    """Ask one way about some rows: by their exact hashes, and about the rest by other spellings."""
    way, index, cells = history.ways[number], history.index(number), {}
    if not (len(rows) and len(index)):
        return
    if known is None or way.misread:
        (table,) = fetch(data, rows, way.names)
        cells = {name: arrow.plain(arrow.whole(table[name])) for name in way.names}

    def as_stored(hashes: Hashes) -> Hashes:
        return hashes if way.key else Identity(hashes).by_occurrence.hashes

    def claim(which: Ints, places: Ints) -> Claim:
        return Claim(rows[which], number, places, index["part"][places])

    unknown = np.arange(len(rows))
    if known is None:
        known = hashed(way, cells)
        which, places = places_among(as_stored(known.exact), index.hashes)
        yield claim(which, places)
        unknown = np.delete(unknown, which)
    found = [by_spelling(known.folded[unknown], index)] if way.key else []
    for misread in misreadings(way, cells):
        found.append(places_among(as_stored(hashed(way, misread).exact)[unknown], index.hashes))
    yield from (claim(unknown[which], places) for which, places in found)


def by_spelling(folded: Hashes, index: Index) -> tuple[Ints, Ints]:
    """Pair folded keys with every entry that is a spelling of the same key."""
    if "alternate" not in index.columns:
        return places_among(folded, index.hashes)
    hits = Sieve(folded).found_in(index["alternate"])
    order, ranked = sort_hashes(index["alternate"][hits])
    first = np.searchsorted(ranked, folded)
    counts = np.searchsorted(ranked, folded, "right") - first
    return np.repeat(np.arange(len(folded)), counts), hits[order[ranges(first, counts)]]


def _by_values(
    data: Dataset, whole: Dataset, way: Way, index: Index
) -> tuple[Identity, Hashes | None, list[str]]:
    """Identical rows go by their order, unless columns that came later tell them apart."""
    assert data.contents
    identity = data.contents.by_occurrence
    if way.details and all(map(data.source.names.find, way.details)):
        details = with_contents(whole, {name: name for name in way.details}).identity().hashes
        order, alternates = sort_hashes(index["alternate"])
        rows, places = places_among(details, alternates)
        hashes, others = identity.hashes.copy(), np.delete(np.arange(data.rows), rows)
        hashes[rows] = index.hashes[order[places]]
        hashes[others] = _unclaimed(data.contents, hashes[rows], others)
        identity = Identity(hashes)
    if len(whole.columns) <= len(way.columns) or not (data.contents.repeats or way.details):
        return identity, None, []
    return identity, with_contents(whole).identity().hashes[identity.first_rows], whole.columns


def _unclaimed(twins: Identity, claimed: Hashes, rows: Ints) -> Hashes:
    """Give some rows the earliest occurrences of their hashes that no other row has claimed."""
    asking, sizes = Identity(twins.hashes[rows]), twins.sizes.astype(np.int64)
    offered = occurring(np.repeat(twins.units, sizes), ranges(np.zeros_like(sizes), sizes))
    free = np.delete(np.arange(len(offered)), Sieve(claimed).found_in(offered))
    firsts = np.searchsorted(free, twins.starts[find(asking.units, twins.units)[0]])
    chosen = np.empty(len(rows), np.uint64)
    chosen[asking.order] = offered[free[ranges(firsts, asking.sizes.astype(np.int64))]]
    return chosen
