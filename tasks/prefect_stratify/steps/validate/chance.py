"""Whether a random split would often be as far from a share as this one is."""

from dataclasses import dataclass

import numpy as np

from ...core.arrays import Floats, Hashes, Ints, Mask, gather, starts_of
from ...core.hashing import GOLDEN
from ...dataset import Dataset, Identity
from ..bin import Strata

_DEVIATIONS = 2  # a random split is further off than this about once in twenty times


@dataclass
class Chance:
    data: Dataset
    strata: Strata

    def covers_sizes(self, off: Floats, shares: Floats, parts: Mask) -> bool:
        """Judge how many rows some parts' sizes are off by."""
        if not parts.any():
            return True
        spread = [(Identity(each[each != 0]).sizes ** 2.0).sum() for each in self._groupings()]
        return bool(_covered(off, shares, np.array(max([self.data.rows, *spread])))[parts].all())

    def covers_counts(self, off: Floats, shares: Floats, cells: Mask) -> bool:
        """Judge some `cells` of a table of strata by parts."""
        margins, asked = self.strata.margins, np.asarray(cells.any(axis=1))
        firsts = starts_of(np.array([len(margin.sizes) for margin in margins]))
        spread = np.concatenate([margin.sizes for margin in margins]).astype(float)
        for hashes in self._groupings():
            for margin, first, end in zip(margins, firsts, firsts[1:], strict=False):
                groups = margin.of_rows(hashes)
                chosen = np.flatnonzero(gather(asked[first:end], margin.codes) & (groups != 0))
                if len(chosen):
                    codes = margin.codes[chosen]
                    units = Identity(groups[chosen] + codes.astype(np.uint64) * GOLDEN)
                    squares = np.bincount(codes[units.first_rows], units.sizes**2.0, end - first)
                    spread[first:end] = np.maximum(spread[first:end], squares)
        return bool(_covered(off, shares, spread[:, None])[cells].all())

    def _groupings(self) -> list[Hashes]:
        """List the hashes that tie rows together. Such rows make a random split vary more."""
        data = self.data
        rows = data.keys or (data.contents if data.copies else None)
        tied = [each for each in data.links.values() if each.any()]
        return [rows.hashes, *tied] if rows and rows.repeats else tied


def _covered(off: Floats, shares: Floats, squares: Ints) -> Mask:
    """Compare with a random count, whose variance grows with its groups' squared sizes."""
    covered: Mask = np.abs(off) <= _DEVIATIONS * np.sqrt(shares * (1 - shares) * squares) + 0.5
    return covered
