"""Each stratum's count in each part, against its share and against a random split."""

from dataclasses import dataclass
from fractions import Fraction

import numpy as np

from ...core.arrays import Floats, Ints, Mask, cross_tally, starts_of
from ...core.errors import shortened
from ...report import Absence, Stratum
from ..bin import Strata
from ..split import Shares, exact

DEFAULT_TOLERANCE = 0.05
_MOST_STRATA, _MOST_CELLS = 200, 2000


def count_table(strata: Strata, parts: Ints, width: int) -> Ints:
    """Tabulate the strata of all margins, one after another, by parts."""
    return np.vstack(
        [cross_tally(m.codes, len(m.sizes), m.of_rows(parts), width) for m in strata.margins]
    )


def misses(counts: Ints, shares: Shares, tolerance: float | None) -> Mask:
    """Find counts that are neither their share rounded down or up, nor within tolerance of it."""
    whole, remainder = shares.expected(counts.sum(axis=-1))
    missed: Mask = (counts < whole) | (counts > whole + (remainder > 0))
    allowed = DEFAULT_TOLERANCE if tolerance is None else tolerance
    ratio = exact(allowed) if allowed else Fraction(0)
    expected = (whole[missed] * shares.total + remainder[missed]).astype(float)
    off = np.abs((counts - whole)[missed] * shares.total - remainder[missed]).astype(float)
    missed[missed.copy()] = off * ratio.denominator > expected * ratio.numerator
    return missed


def largest_gap(counts: Ints, shares: Shares) -> float:
    whole, remainder = shares.expected(counts.sum(axis=1))
    return float(np.abs(counts - whole - remainder / shares.total).max(initial=0))


@dataclass
class Proportions:
    strata: Strata
    names: list[str]
    counts: Ints
    sizes: Ints
    random_counts: Ints
    random_sizes: Ints
    missed: Mask

    def __post_init__(self) -> None:
        self.rows = self.counts.sum(axis=1)
        self.overall = self.rows / max(1, self.sizes.sum())
        self.errors = self._errors(self.counts, self.sizes)
        self.random_errors = self._errors(self.random_counts, self.random_sizes)
        self._firsts = starts_of(np.array([len(margin.sizes) for margin in self.strata.margins]))

    def _errors(self, counts: Ints, sizes: Ints) -> Floats:
        ratios = np.ones(counts.shape)  # for a stratum whose rows are all left out
        overall = self.overall[:, None]
        np.divide(counts / np.maximum(sizes, 1), overall, out=ratios, where=overall > 0)
        errors: Floats = 100 * (ratios - 1)
        return errors

    def named(self, strata: Ints) -> list[tuple[str, str]]:
        """Give the column and name of some rows of the table."""
        owners = np.searchsorted(self._firsts, strata, "right") - 1
        margins = (self.strata.margins[owner] for owner in owners)
        return [
            (shortened(margin.column), shortened(margin.names(np.array([within]))[0]))
            for margin, within in zip(margins, strata - self._firsts[owners], strict=True)
        ]

    def worst(self) -> Ints:
        """Choose the strata that the report lists: misses first, then by error."""
        badness = np.abs(self.errors).max(axis=1, initial=0) + 1e12 * self.missed.any(axis=1)
        most = min(_MOST_STRATA, _MOST_CELLS // len(self.names), len(badness))
        if not most:
            return np.empty(0, np.intp)
        close = np.flatnonzero(badness >= np.partition(badness, -most)[-most])
        worst: Ints = close[np.argsort(-badness[close], kind="stable")[:most]]
        return worst

    def listed(self) -> list[Stratum]:
        worst = self.worst()
        ranks = np.argsort(worst)

        def by_part(values: Floats, digits: int) -> dict[str, float]:
            return dict(zip(self.names, values.round(digits).tolist(), strict=True))

        return [
            Stratum(
                column=column,
                name=name,
                rows=self.rows[at],
                overall=round(float(self.overall[at]), 10),
                counts=dict(zip(self.names, self.counts[at].tolist(), strict=True)),
                shares=by_part(self.counts[at] / np.maximum(self.sizes, 1), 10),
                errors=by_part(self.errors[at], 4),
                random_shares=by_part(
                    self.random_counts[at] / np.maximum(self.random_sizes, 1), 10
                ),
                random_errors=by_part(self.random_errors[at], 4),
                missed=bool(self.missed[at].any()),
                rank=rank,
            )
            for rank, at, (column, name) in zip(
                ranks, worst[ranks], self.named(worst[ranks]), strict=True
            )
        ]

    def classes(self) -> Mask:
        """Tell which strata are classes or labels, and have rows."""
        kinds = np.repeat([m.kind != "bins" for m in self.strata.margins], np.diff(self._firsts))
        filled: Mask = kinds & (self.rows > 0)
        return filled

    def absent(self) -> tuple[list[Absence], int]:
        """List the largest classes and labels that some part lacks, and count them all."""
        lacking = np.flatnonzero(self.classes() & (self.counts == 0).any(axis=1))
        most = min(_MOST_STRATA, _MOST_CELLS // len(self.names))
        shown = lacking[np.argsort(-self.rows[lacking], kind="stable")[:most]]
        absences = [
            Absence(
                column=column,
                name=name,
                rows=self.rows[at],
                parts=[self.names[part] for part in np.flatnonzero(self.counts[at] == 0)],
            )
            for at, (column, name) in zip(shown, self.named(shown), strict=True)
        ]
        return absences, len(lacking)
