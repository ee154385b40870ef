"""Cells of today's rows and of the last version's, side by side."""

from dataclasses import dataclass

import numpy as np

from ..core import arrow
from ..core.arrays import Hashes, Ints
from ..dataset import Dataset
from ..dataset.keys import Keys, key_hashes
from ..dataset.later_passes import cell_hashes, cells_of, fetch_from
from .last import Rows


@dataclass
class Comparing:
    data: Dataset
    last: Rows
    old_key: list[str]

    def __post_init__(self) -> None:
        if not all(map(self.last.extent.source.names.find, self.old_key)):
            self.old_key = self.data.spec.key

    def columns(self, most: int) -> list[str]:
        """Those that both have, but for the key."""
        ours, theirs = self.data.source.names, self.last.extent.source.names
        key = set(map(ours.find, self.data.spec.key))
        shared = [n for n in self.data.columns if theirs.find(n) and ours.find(n) not in key]
        return shared[:: (len(shared) - 1) // most + 1 or 1]

    def new(self, rows: Ints, columns: list[str]) -> Ints:
        return _narrowed(cell_hashes(self.data, rows, columns))

    def old(self, rows: Ints, columns: list[str]) -> Ints:
        if not len(rows):
            return np.empty((len(columns), 0), np.uint32)
        return _narrowed(cells_of(fetch_from(self.last.extent, rows, columns)))

    def old_keys(self, rows: Ints) -> Keys:
        table = fetch_from(self.last.extent, rows, self.old_key)
        return key_hashes({name: arrow.whole(table[name]) for name in self.old_key}, checked=False)


def _narrowed(hashes: Hashes) -> Ints:
    return (hashes >> 32).astype(np.uint32)
