"""What each part should get of the rows that `sizes` applies to, and which counts miss that."""

from dataclasses import dataclass, replace

import numpy as np

from ...core.arrays import Floats, Ints, Mask, tally
from ...options import SplitSpec
from ...options.timing import in_time
from ..bin import Strata
from ..split import Assignment, Shares
from .proportions import count_table, largest_gap, misses


@dataclass
class Expected:
    """Tables have a column for every part, drawn or not."""

    sizes: Floats
    weights: Floats  # each part's share of a stratum's `rows`
    counts: Ints  # as they are, of the rows that `sizes` applies to
    rows: Ints
    missed: Mask
    missed_sizes: Mask
    largest: int
    largest_gap: float
    shares: Shares  # of all the parts, for a random split to compare with

    def of(self, stratum: int, part: int) -> float:
        return float(self.rows[stratum] * self.weights[part])


def expected_counts(
    strata: Strata,
    assignment: Assignment,
    spec: SplitSpec,
    parts: Ints,
    counts: Ints,
    sizes: Ints,
    as_they_are: bool,
) -> Expected:
    """Compute what each part should get.

    `parts` has one more number, for the rows in no part. Sizes may be taken `as_they_are`.
    """
    width = len(sizes)
    drawn = [assignment.names.index(name) for name in assignment.drawn]
    open_sizes, open_counts = sizes[drawn], counts[:, drawn]
    if strata.rare is not None:
        aside = np.where(strata.rare, np.uint8(width), parts)
        open_sizes = tally(aside, width + 1)[drawn]
        open_counts = count_table(strata, aside, width + 1)[:, drawn]
    rows, total = int(sizes[drawn].sum()), int(open_sizes.sum())
    if as_they_are or not total:
        shares = Shares(open_sizes, max(1, total), int(open_sizes.argmax()) if drawn else 0)
        # The sizes that were asked for may have been rounded to these, either way.
        possible = [replace(shares, weights=np.maximum(open_sizes + by, 0)) for by in (-1, 0, 1)]
    else:
        possible = [
            shares := Shares.of(
                {name: spec.parts[name] for name in assignment.drawn}, rows, rows - total
            )
        ]

    missed, missed_sizes = np.zeros(counts.shape, bool), np.zeros(width, bool)
    missed[:, drawn] = np.logical_and.reduce(
        [misses(open_counts, each, spec.tolerance) for each in possible]
    )
    missed_sizes[drawn] = misses(open_sizes, shares, spec.tolerance)
    weights, expected = np.zeros(width), sizes.astype(float)
    weights[drawn] = shares.weights / shares.total
    expected[drawn] = weights[drawn] * rows
    if not (drawn or as_they_are or any(map(in_time, spec.sizes.values()))):  # cut by share
        asked = Shares.of(spec.sizes, len(parts))
        expected[list(map(assignment.names.index, spec.sizes))] = (
            asked.weights / asked.total * sizes.sum()
        )
    largest = drawn[shares.largest] if drawn else int(sizes.argmax())
    whole = shares if drawn == list(range(width)) else Shares(sizes, int(sizes.sum()), largest)
    gap, drawn_counts = largest_gap(open_counts, shares), np.zeros_like(counts)
    drawn_counts[:, drawn] = open_counts
    return Expected(
        expected,
        weights,
        drawn_counts,
        open_counts.sum(axis=1),
        missed,
        missed_sizes,
        largest,
        gap,
        whole,
    )
