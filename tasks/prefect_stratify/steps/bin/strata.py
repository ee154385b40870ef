"""Which stratum each row is in."""

import math
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
import pyarrow as pa

from ...core import arrow
from ...core.arrays import (
    Floats,
    Hashes,
    Ints,
    Mask,
    code_type,
    dense_ranks,
    gather,
    ranges,
    starts_of,
    tally,
)
from ...core.hashing import Dice, checksum, fingerprint
from ...dataset import Column

MISSING_NAME = "(missing)"


@dataclass
class Margin:
    """One way to stratify the rows: a column's classes, its bins, or all the labels."""

    column: str
    kind: Literal["classes", "bins", "labels"]
    values: pa.Array  # what the strata are called; one more stratum may hold the missing
    sizes: Ints
    codes: Ints
    rows: Ints | None = None  # for labels, the row of each code; otherwise there is one a row
    source: Column | None = None
    points: Floats | None = None  # for bins, the source's distinct values as numbers
    binning: str | None = None
    edges: list[float] | None = None

    def names(self, strata: Ints) -> list[str]:
        named = strata < len(self.values)
        values = iter(arrow.pick(self.values, strata[named]).to_pylist())
        return [_spell(next(values)) if is_named else MISSING_NAME for is_named in named]

    def of_rows(self, values: Ints) -> Ints:
        """Give each code the value of its row."""
        return values if self.rows is None else gather(values, self.rows)

    def take(self, rows: Ints, count: int) -> "Margin":
        """Give the margin of some of `count` rows, which may repeat.

        Every stratum keeps its number.
        """
        if self.rows is None:
            codes, owners = self.codes[rows], None
        else:
            wanted = np.zeros(count, bool)
            wanted[rows] = True
            entries = np.flatnonzero(gather(wanted, self.rows))
            entries = entries[np.argsort(self.rows[entries], kind="stable")]
            first, last = (np.searchsorted(self.rows[entries], rows, s) for s in ("left", "right"))
            codes = self.codes[entries[ranges(first, last - first)]]
            owners = np.repeat(np.arange(len(rows)), last - first)
        sizes = tally(codes, len(self.sizes))
        return replace(self, sizes=sizes, codes=codes, rows=owners, source=None)


def _spell(value: object) -> str:
    return repr(value).removesuffix(".0") if isinstance(value, float) else str(value)


class Strata:
    def __init__(self, margins: list[Margin], rows: int, rare: Mask | None, warnings: list[str]):
        self.margins, self.rows, self.warnings = margins, rows, warnings
        self.rare = rare  # the rows that `rare` sends to the largest part

    def __repr__(self) -> str:
        return f"Strata({sum(len(margin.sizes) for margin in self.margins)} strata)"

    def digest(self) -> str:
        """Hash all that a split learns from the strata."""
        arrays = [self.rare, *(a for margin in self.margins for a in (margin.codes, margin.rows))]
        hashes = [None if a is None else checksum(np.ascontiguousarray(a)) for a in arrays]
        return fingerprint([hashes, [margin.kind for margin in self.margins]])

    @property
    def only(self) -> Margin | None:
        """The margin, if there is just one and it puts each row in one stratum."""
        first, *others = self.margins
        return None if others or first.kind == "labels" else first

    @property
    def continuous(self) -> Column | None:
        """The first column that is binned."""
        return next((m.source for m in self.margins if m.kind == "bins" and m.source), None)

    def codes(self) -> Ints:
        """Give each row's stratum as a number. Rows share one if they agree in every column."""
        if self.only:
            return self.only.codes
        # A label is a column of two values.
        widths = [len(m.sizes) if m.rows is None else 1 << len(m.sizes) for m in self.margins]
        if (count := math.prod(widths)) <= max(1 << 16, self.rows // 2):
            kind = code_type(count + 1)
            cells = np.zeros(self.rows, kind)
            for margin, width in zip(self.margins, widths, strict=True):
                cells *= kind(width)
                if margin.rows is None:
                    np.add(cells, margin.codes, out=cells, casting="unsafe")
                else:
                    np.add.at(cells, margin.rows, kind(1) << margin.codes.astype(kind))
            used = tally(cells, count) > 0
            return cells if used.all() else gather(starts_of(used).astype(kind), cells)
        hashes: Hashes = np.zeros(self.rows, np.uint64)
        for at, margin in enumerate(self.margins):
            tags = gather(Dice("combination", at).roll(len(margin.sizes)), margin.codes)
            if margin.rows is None:
                hashes += tags
            else:
                np.add.at(hashes, margin.rows, tags)
        return dense_ranks(hashes)[0]
