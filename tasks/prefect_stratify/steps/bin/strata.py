"""Which stratum each row is in."""

import math
from dataclasses import dataclass
from typing import Literal

import numpy as np
import pyarrow as pa

from ...core import arrow
from ...core.arrays import Floats, Ints, Mask, Words, dense_ranks, gather, starts_of, tally
from ...core.hashing import Dice
from ..load import Column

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
        """Some value of each code's row."""
        return values if self.rows is None else gather(values, self.rows)


def _spell(value: object) -> str:
    return repr(value).removesuffix(".0") if isinstance(value, float) else str(value)


class Strata:
    def __init__(self, margins: list[Margin], rows: int, rare: Mask | None, warnings: list[str]):
        self.margins, self.rows, self.warnings = margins, rows, warnings
        self.rare = rare  # the rows that `rare` sends to the largest part

    def __repr__(self) -> str:
        return f"Strata({sum(len(margin.sizes) for margin in self.margins)} strata)"

    @property
    def only(self) -> Margin | None:
        """The margin, if there is just one and it puts each row in one stratum."""
        first, *others = self.margins
        return None if others or first.kind == "labels" else first

    def codes(self) -> Ints:
        """Each row's stratum as a number. Rows share one if they agree in every column."""
        if self.only:
            return self.only.codes
        counts = [len(margin.sizes) for margin in self.margins]
        if math.prod(counts) <= 1 << 16 and all(margin.rows is None for margin in self.margins):
            cells = np.ravel_multi_index([margin.codes for margin in self.margins], counts)
            return gather(starts_of(tally(cells, math.prod(counts)) > 0), cells)
        words: Words = np.zeros(self.rows, np.uint64)
        for at, margin in enumerate(self.margins):
            tags = gather(Dice("combination", at).roll(len(margin.sizes)), margin.codes)
            if margin.rows is None:
                words += tags
            else:
                np.add.at(words, margin.rows, tags)
        return dense_ranks(words)[0]
