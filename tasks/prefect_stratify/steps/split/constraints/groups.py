"""Which rows must share a part: by key, by `together`, or as copies, and so on through chains."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ....core.arrays import Hashes, Ints, Mask, gather, run_heads, sort_hashes, tally
from ....core.hashing import mix
from ....dataset import Dataset, Identity

Edges = tuple[Ints, Ints]


@dataclass
class Groups:
    """Rows with equal hashes are one group."""

    identity: Identity
    tied_rows: Ints | None = None  # the rows that are not alone, if they are known already

    @cached_property
    def tied(self) -> Ints:
        if self.tied_rows is not None:
            return self.tied_rows
        return np.flatnonzero(self.identity.to_rows(self.identity.sizes > 1))

    @property
    def few(self) -> bool:
        """Whether at most a twentieth of the rows are in groups of several."""
        rows = len(self.identity.hashes)
        if self.tied_rows is None and 20 * (rows - len(self.identity.units)) > rows:
            return False
        return 20 * len(self.tied) <= rows

    def counts(self, parts: Ints, width: int) -> list[int]:
        """Count how many groups each part has."""
        if self.tied_rows is None:
            counts = tally(self.identity.part_range(parts)[0], 256)
        else:
            firsts = self.tied[Identity(self.identity.hashes[self.tied]).first_rows]
            counts = tally(parts, 256) - tally(parts[self.tied], 256) + tally(parts[firsts], 256)
        return list(map(int, counts[:width]))

    def among(self, kept: Mask) -> "Groups | None":
        identity = Identity(self.identity.hashes[kept])
        return Groups(identity) if identity.repeats else None


class Ties:
    """Keys and `together` are strict. Copies and respelled keys yield to what a history says."""

    def __init__(self, data: Dataset) -> None:
        self._data = data
        self.links = [*data.links.values()]
        self.lenient = [each for each in (data.copies, data.respellings()) if each is not None]

    @property
    def beyond_keys(self) -> bool:
        return bool(self.links or self.lenient)

    def roots(
        self, among: Mask | None = None, *, strict: bool = True, lenient: bool = True
    ) -> Ints:
        """Give each row the first row of its group. Rows that are not `among` tie nothing."""
        keys = self._data.keys
        every = np.arange(self._data.rows, dtype=np.int32)
        relations = [(every[hashes != 0], hashes[hashes != 0]) for hashes in self.links]
        relations += [(every, keys.hashes)] if keys and keys.repeats else []
        relations = (relations if strict else []) + (self.lenient if lenient else [])
        if among is not None:
            relations = [(rows[among[rows]], hashes[among[rows]]) for rows, hashes in relations]
        return _connected(every, [_edges(*relation) for relation in relations])

    def groups(self, roots: Ints) -> Groups | None:
        followers = np.flatnonzero(roots != np.arange(len(roots)))
        if not len(followers):
            return None
        tied = np.zeros(len(roots), bool)
        tied[followers] = tied[roots[followers]] = True
        return Groups(Identity(mix(roots.astype(np.uint64))), np.flatnonzero(tied))


def least(values: Ints, roots: Ints) -> Ints:
    """Give each row the least value in its group."""
    found = values.copy()
    followers = np.flatnonzero(roots != np.arange(len(roots)))
    np.minimum.at(found, roots[followers], values[followers])
    return gather(found, roots)


def _edges(rows: Ints, hashes: Hashes) -> Edges:
    """Link each row to the first one that has its hash."""
    order, ranked = sort_hashes(hashes)
    heads = run_heads(ranked)
    firsts = np.repeat(order[heads], np.diff(np.flatnonzero(heads), append=len(heads)))
    return rows[order[~heads]], rows[firsts[~heads]]


def _connected(every: Ints, edges: Iterable[Edges]) -> Ints:
    """Hook the later of two roots to the earlier, and shorten the paths, until no edge is left."""
    roots = every.copy()
    for one, other in edges:
        while len(apart := np.flatnonzero(roots[one] != roots[other])):
            one, other = roots[one[apart]], roots[other[apart]]
            np.minimum.at(roots, np.maximum(one, other), np.minimum(one, other))
            while not np.array_equal(shorter := gather(roots, roots), roots):
                roots = shorter
    return roots
