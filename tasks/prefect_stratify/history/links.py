"""Links between entries that stand for the same row, along which a deliberate move spreads.

A row that was edited, respelled or given another key has an entry for each way that it was known
by. If `redraw` or ageing moved only one of them, the row would go back when another came into use.
"""

from collections.abc import Iterator

import numpy as np

from ..core.arrays import Hashes, Ints, Sieve, places_among
from ..core.hashing import salt
from .model import LINKS, History, Index


def links_between(old_way: int, old: Hashes, new_way: int, new: Hashes) -> Index:
    """Link entries in pairs, unless the old ones are groups that the new ones divide."""
    ends = old + _salt(old_way)
    links = Index.of(ends + new + _salt(new_way), end=ends)
    return links if len(links) <= 1.1 * len(Index.of(old)) else Index()


def spread_moves(history: History, moves: Index, here: Hashes) -> Iterator[tuple[int, Index]]:
    """Find each way's entries that follow some moves of the present way's.

    The entries that are `here` today have rows of their own, and follow no others.
    """
    for way, hashes, parts in linked(history, history.present, moves.hashes, moves["part"], here):
        which, places = places_among(hashes, history.index(way).hashes)
        yield way, history.index(way).take(places, part=parts[which], since=history.version)


def linked(
    history: History, way: int, hashes: Hashes, values: Ints, closed: Hashes
) -> Iterator[tuple[int, Hashes, Ints]]:
    """Carry a value from some of a way's entries along their links, but not to `closed` ones.

    Gives, step by step, the hashes that the entries reached would have in each way, and the values.
    """
    links, offset = history.index(LINKS), _salt(way)
    if not (len(links) and len(hashes)):
        return
    one = np.concatenate([links["end"], links.hashes - links["end"]])
    other = np.roll(one, len(links))
    open_ = np.ones(len(one), bool)
    open_[Sieve(closed + offset).found_in(other)] = False
    reached = Index.of(hashes + offset, value=values)
    while len(edges := Sieve(reached.hashes).found_in(one)):
        which, places = places_among(one[edges := edges[open_[edges]]], reached.hashes)
        reached = Index.of(other[edges[which]], value=reached["value"][places])
        open_[Sieve(reached.hashes).found_in(other)] = False
        for number in range(len(history.ways)):
            yield number, reached.hashes - _salt(number), reached["value"]


def _salt(way: int) -> np.uint64:
    """Make a way's own offset, since two keys may both have the value 7."""
    return salt("way", way)
