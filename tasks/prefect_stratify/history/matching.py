"""Which new rows are plainly old ones, cell by cell.

Tables here have a row for each column, and a hash for each cell. Evidence is in bits: a
cell that agrees counts by the rarity of its value. A match needs so much of it that strangers
would hardly ever have as much with any old row. Columns may go together, which makes agreement
likelier than that, so real strangers are tried too, and a match must beat them.
"""

import math
from collections.abc import Iterator

import numpy as np

from ..core.arrays import Hashes, Ints, Mask, find, places_among, ranges, sort_hashes
from ..core.hashing import Dice, mix
from ..dataset import Identity

_STRANGERS = 200  # one in so many may match
_REFERENCE_ROWS, _TRIED_STRANGERS = 30_000, 2000
_CANDIDATES = 6  # old rows that agree in some columns. More than these are no lead.
_HALVES, _PATTERNS = 12, 8
_DOUBT = 4  # odds within which two old rows are equally good


def telling(sample: Ints) -> Ints:
    """Order the columns, those with the most different values first."""
    return np.argsort([-len(np.unique(column)) for column in sample], kind="stable")


def summed(cells: Ints, columns: Ints | None = None) -> Hashes:
    """Hash each row, from some of its cells or from all."""
    total, factors = np.zeros(cells.shape[1], np.uint64), Dice("cells").roll(len(cells))
    for at in range(len(cells)) if columns is None else columns:
        total += cells[at] * factors[at]
    return total


def paired(ours: Hashes, theirs: Hashes) -> tuple[Ints, Ints]:
    """Pair equal hashes one to one, the first with the first, and give their positions."""
    order, ranked = sort_hashes(Identity(theirs).by_occurrence.hashes)
    rows, places = places_among(Identity(ours).by_occurrence.hashes, ranked)
    return rows, order[places]


def relabelled(old: Ints, new: Ints) -> Mask:
    """Tell which rows had a value that is another now. Filling in a missing one is no change."""
    changed: Mask = ((old != new) & (old != 0)).any(axis=0)
    return changed


def filled_in(old: Ints, new: Ints) -> Ints:
    """For each new row, find an old one that differs only where it had no value, or give -1."""
    found, patterns = np.full(new.shape[1], -1), Identity(summed(old == 0))
    commonest = np.argsort(-patterns.sizes.astype(np.int64), kind="stable")[:_PATTERNS]
    for first in sorted(patterns.first_rows[commonest], key=lambda at: (old[:, at] == 0).sum()):
        if 2 * len(columns := np.flatnonzero(old[:, first])) >= len(old):
            olds = np.flatnonzero(patterns.hashes == patterns.hashes[first])
            waiting = np.flatnonzero(found < 0)
            rows, places = paired(summed(new, columns)[waiting], summed(old, columns)[olds])
            found[waiting[rows]] = olds[places]
    return found


def match(old: Ints, labels: Ints, kin: Ints, new: Ints, others: Ints, strictness: int = 1) -> Ints:
    """For each new row, find an old one or give -1. A tie between different `labels` is no match.

    Old rows of the same `kin` are no strangers to each other. `others` are more of the old table.
    """
    some = np.arange(old.shape[1])[:: old.shape[1] // _REFERENCE_ROWS + 1]
    matcher = _Matcher(old, labels, np.hstack([old[:, some], others]))
    least = _bits(old.shape[1] * _STRANGERS * strictness)
    found, evidence = matcher.best(new, least)
    if (found < 0).all():
        return found
    some = some[:: len(some) // _TRIED_STRANGERS + 1]
    others = others[:, :: others.shape[1] // _TRIED_STRANGERS + 1]
    own = np.append(kin[some], np.full(others.shape[1], -1))
    strangers = np.hstack([old[:, some], others])
    theirs = matcher.best(strangers, least, (kin, own), copies=False)[1]
    # A copy is no stranger, unless near misses show that it may be one by chance.
    if 20 * np.count_nonzero(theirs) > len(theirs):
        theirs = matcher.best(strangers, least, (kin, own))[1]
    return np.where(
        evidence > np.sort(theirs)[-1 - len(theirs) // (_STRANGERS * strictness)], found, -1
    )


def _bits(odds: float) -> int:
    """Express odds in sixteenths of a bit, so that every machine adds them up alike."""
    return round(16 * math.log2(odds))


class _Matcher:
    def __init__(self, old: Ints, labels: Ints, reference: Ints) -> None:
        self.old, self.labels, self.width = old, labels, len(old)
        self.rarities = [_Rarity(column) for column in reference]
        self.choices = np.array([_bits(math.comb(self.width, n)) for n in range(self.width + 1)])
        # Of identical rows with one label, the first stands for all.
        self.distinct = np.sort(Identity(mix(summed(old) + labels.astype(np.uint64))).first_rows)
        self.leads = old if len(self.distinct) == old.shape[1] else old[:, self.distinct]

    def best(
        self, new: Ints, least: int, kin: tuple[Ints, Ints] | None = None, *, copies: bool = True
    ) -> tuple[Ints, Ints]:
        """Find each row's old row or -1, and the evidence.

        With `kin`, the rows are a control group.
        """
        found, evidence = np.full(new.shape[1], -1), np.zeros(new.shape[1], np.int64)
        waiting = np.arange(new.shape[1])
        for choices in self._rounds():
            if not len(waiting) or not choices:
                break
            cells = new[:, waiting]
            pairs = np.unique(np.concatenate(list(self._pairs(cells, choices))))
            rows, olds = np.divmod(pairs, self.old.shape[1])
            bits, agreeing = self._evidence(cells, rows, olds)
            good = (bits >= least) & (2 * agreeing >= self.width)
            if kin:
                good &= (kin[0][olds] != kin[1][waiting[rows]]) & (copies | (agreeing < self.width))
            order = np.flatnonzero(good)[np.lexsort((-bits[good], rows[good]))]
            rows, olds, bits = rows[order], olds[order], bits[order]
            heads = np.flatnonzero(np.diff(rows, prepend=-1))
            best = np.repeat(heads, np.diff(heads, append=len(rows)))
            found[waiting[rows[heads]]], evidence[waiting[rows[heads]]] = olds[heads], bits[heads]
            close = bits >= bits[best] - _bits(_DOUBT)
            found[waiting[rows[close & (self.labels[olds] != self.labels[olds[best]])]]] = -1
            waiting = np.delete(waiting, rows[heads])
        return found, evidence

    def _rounds(self) -> Iterator[list[Ints]]:
        """List sets of columns to pair rows by: all; all but one; then one alone, or half."""
        every = np.arange(self.width)
        yield [every]
        yield [np.delete(every, at) for at in every if self.width > 1]
        lots = Dice("halves").roll(_HALVES * self.width).reshape(_HALVES, -1).argsort(axis=1)
        fine = [every[at : at + 1] for at in every if self.rarities[at].fine]
        yield [*fine[:_HALVES], *lots[:, : (self.width + 1) // 2]] if self.width > 2 else []

    def _pairs(self, new: Ints, choices: list[Ints]) -> Iterator[Ints]:
        sides = [(each, summed(each)) for each in (self.leads, new)]
        for columns in choices:
            rest = np.delete(np.arange(self.width), columns)
            theirs, ours = (
                total - summed(each, rest) if len(rest) < len(columns) else summed(each, columns)
                for each, total in sides
            )
            held, (order, ranked) = Identity(theirs), sort_hashes(ours)
            places, found = find(ranked, held.units)
            rows, places = order[found], places[found]
            counts = held.sizes[places].astype(np.int64)
            counts *= counts <= _CANDIDATES
            olds = self.distinct[held.order[ranges(held.starts[places], counts)]]
            yield np.repeat(rows.astype(np.int64), counts) * self.old.shape[1] + olds

    def _evidence(self, new: Ints, rows: Ints, olds: Ints) -> tuple[Ints, Ints]:
        bits, agreeing = np.zeros(len(rows), np.int64), np.zeros(len(rows), np.int64)
        for ours, theirs, rarity in zip(new, self.old, self.rarities, strict=True):
            cells = ours[rows]
            agrees = cells == theirs[olds]
            bits[agrees] += rarity.bits(cells[agrees])
            agreeing += agrees
        return bits - self.choices[agreeing], agreeing


class _Rarity:
    """How unlikely a stranger is to have each value of a column."""

    def __init__(self, cells: Ints) -> None:
        values, counts = np.unique(cells, return_counts=True)
        once, twice = int((counts == 1).sum()), int((counts == 2).sum())
        self.fine = 4 * len(values) > len(cells) or len(values) > 1000
        self._values = values[counts > 1]
        # Good and Turing: a value seen once recurs about as often as those seen twice suggest.
        rare = len(cells) * max(1, once / (2 * twice + 0.1))
        odds = np.append(len(cells) / counts[counts > 1], rare)
        self._bits = np.rint(16 * np.log2(odds)).astype(np.int64)

    def bits(self, cells: Ints) -> Ints:
        if not len(self._values):
            return np.full(len(cells), self._bits[-1])
        places = np.searchsorted(self._values, cells)
        known = self._values.take(places, mode="clip") == cells
        bits: Ints = self._bits[np.where(known, places, -1)]
        return bits
