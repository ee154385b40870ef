"""Whether known keys still carry their own rows. A key that is a row number does not."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from ..core.arrays import Hashes, Ints, Mask, Sieve, dense_ranks, starts_of
from ..core.hashing import mix
from ..core.parts import LEFT_OUT
from ..dataset import Dataset, Identity
from ..dataset.later_passes import hashes_of
from ..dataset.scan import Columns
from . import sample
from .comparison import SMALL_CELLS, Comparison, are_targets, cell_hashes, spread
from .last_version import Rows
from .matching import match, paired, summed
from .model import History
from .sample import Keyed, kept_spots, keyed, read_keyed, spots, stored_sample

_COLUMNS, _TRIED_ROWS, _MOST_ROWS = 40, 3000, 200_000
_SHARE = 0.1


@dataclass(frozen=True)
class Carrying:
    """What became of some of the last version's rows whose keys are still here."""

    changed: float  # the share that are not as they were
    own: int  # those that are plainly their key's row, changed or not
    other: int = 0  # and those that are plainly under another key
    recognised: int = 0  # of the own rows, the changed ones
    explained: bool = False  # whether nearly all the changed ones are their key's own
    relabelled: float = 0  # the share of all known rows that have another label
    sampled_from: float = 1  # the share of all known rows that are in changed files

    @property
    def renumbered(self) -> bool:
        return self.other >= 3 and self.other > _SHARE * (self.own + self.other)

    @property
    def same_keys(self) -> bool:
        return self.own > 9 * self.other and (self.changed <= 0.01 or self.recognised > 2)


def carrying(
    data: Dataset,
    history: History,
    known: Mask,
    readers: Ints,
    compared: Callable[[], Comparison | None],
) -> Carrying | None:
    """Compare the `known` rows of the changed `readers`. Give None if none can be compared."""
    assert data.keys
    bounds = starts_of(data.extents[0].counts)
    bounds = bounds if data.kept is None else starts_of(data.kept)[bounds]
    counts = {at: np.count_nonzero(known[bounds[at] : bounds[at + 1]]) for at in readers.tolist()}
    if not (changed := [at for at, count in counts.items() if count]):
        return None
    if not (comparison := compared()):
        columns, old = stored_sample(history, data)
        rows = kept_spots(data, changed, data.rows * len(columns) <= SMALL_CELLS)
        return _followed(data, old, columns, rows, read_keyed) if columns else None
    whole = comparison.is_small
    columns = spread(comparison.columns, _COLUMNS if whole else sample.COLUMNS, data)
    if not (columns and len(olds := _old_spots(comparison.last, whole))):
        return None

    def read(data: Dataset, rows: Ints, columns: list[str]) -> Keyed:
        return keyed(data, rows, comparison.new(rows, columns))

    side = comparison.old(olds, columns)
    old = Keyed(side.folded, side.cells)
    found: Carrying | None
    if whole:
        rows = kept_spots(data, changed, whole)
        pairs = _Pairs(old, read(data, rows[known[rows]], columns), True, True)
        found = pairs.judged(data, columns)
    else:
        found = _followed(data, old, columns, np.empty(0, np.intp), read)
    if not found:
        return None
    share = sum(counts.values()) / np.count_nonzero(known)
    return replace(found, relabelled=found.relabelled * share, sampled_from=share)


def _followed(
    data: Dataset,
    old: Keyed,
    columns: list[str],
    rows: Ints,
    read: Callable[[Dataset, Ints, list[str]], Keyed],
) -> Carrying | None:
    """Compare some old rows with today's `rows`, and with those that have their keys."""
    assert data.keys
    theirs = Sieve(old.keys).found_in(data.folded_keys())
    complete, even = len(theirs) <= _MOST_ROWS, not data.keys.repeats
    if not len(rows := np.union1d(rows, theirs[:_MOST_ROWS])):
        return None
    found = _Pairs(old, read(data, rows, columns), complete, even).judged(data, columns)
    if found.renumbered or found.changed <= _SHARE or found.explained or len(rows) == data.rows:
        return found
    # The rows may have gone anywhere in a large table, which takes a pass to tell.
    sums = data.only(hashes_of(data, _row_sums, columns))
    rows = np.union1d(rows, Sieve(summed(old.cells)).found_in(sums)[:_MOST_ROWS])
    return _Pairs(old, read(data, rows, columns), complete, even).judged(data, columns)


def _row_sums(cells: Columns) -> Hashes:
    return summed(np.array(list(map(cell_hashes, cells.values()))))


class _Pairs:
    """Old rows beside new ones.

    They are `complete` if each old key has all of today's rows here, and `even` if it also has all
    of its old ones.
    """

    def __init__(self, old: Keyed, new: Keyed, complete: bool, even: bool) -> None:
        self.old, self.new, self.complete, self.even = old, new, complete, even
        self.old_sums, self.new_sums = summed(old.cells), summed(new.cells)
        self.staying = _among(old.keys, new.keys)
        self.same = self._kept(self.old_sums, self.new_sums)
        self.changed = self.staying & ~self.same

    def judged(self, data: Dataset, columns: list[str]) -> Carrying:
        labels, groups = are_targets(columns, data), bool(data.keys and data.keys.repeats)
        staying, same = max(1, int(self.staying.sum())), int(self.same.sum())
        if same >= 0.99 * staying:
            return Carrying(1 - same / staying, same)
        found = Carrying(1 - same / staying, same, relabelled=self._relabelled(labels, groups))
        varying = [at for at, cells in enumerate(self.old.cells) if cells.min() < cells.max()]
        kept = [self._kept(self.old.cells[at], self.new.cells[at]).sum() for at in varying]
        # A recomputed feature changes one column, and a row under another key nearly all.
        most_columns = 2 * sum(count < 0.995 * staying for count in kept) > len(varying)
        distinct = len(Identity(self.old_sums).units) >= 0.9 * len(self.old_sums)
        if len(varying) > 1 and (most_columns or distinct) and (copies := self._copied()):
            return replace(found, other=copies)
        others = np.flatnonzero(~self.same)
        tried = others[:: (step := len(others) // _TRIED_ROWS + 1)]
        kin, new = dense_ranks(self.new.keys)[0], self.new.cells
        matches = match(
            new, kin, kin, self.old.cells[:, tried], new[:, :0], max(1, len(tried) // 50)
        )
        own = int((self.new.keys[matches] == self.old.keys[tried])[matches >= 0].sum())
        other = (int((matches >= 0).sum()) - own) * most_columns
        return replace(
            found,
            own=same // step + own,
            other=other,
            recognised=own,
            explained=own > 0.9 * len(tried),
        )

    def _kept(self, old: Ints, new: Ints) -> Mask:
        """Tell which old rows have some value that their key still has."""
        return _among(mix(self.old.keys + old), mix(self.new.keys + new))

    def _relabelled(self, labels: Mask, groups: bool) -> float:
        if not (labels.any() and self.complete):
            return 0
        # Within a group, a row is known by its other cells.
        rest = np.flatnonzero(~labels & groups)
        old, new = summed(self.old.cells, rest), summed(self.new.cells, rest)
        changed = np.zeros(len(old), bool)
        for before, now in zip(self.old.cells[labels], self.new.cells[labels], strict=True):
            changed |= (before != 0) & ~self._kept(old + before, new + now)
        return float((changed & self._kept(old, new)).sum() / max(1, self.staying.sum()))

    def _copied(self) -> int:
        """Count the changed rows, if nearly all are here under other keys, and not by chance."""
        if self.old.runs is not None and self.new.runs is not None:
            runs = Identity(self.new.runs)
            found = _among(self.old.runs[self.changed], runs.units[runs.sizes == 1])
            return len(found) if 2 * found.sum() > len(found) else 0
        altered = _among(self.new.keys, self.old.keys) & ~_among(
            mix(self.new.keys + self.new_sums), mix(self.old.keys + self.old_sums)
        )
        old, new = self.old_sums[self.changed], self.new_sums[altered]
        if not (self.even and (rows := min(len(old), len(new)))):
            return 0
        lacking = rows - len(paired(old, new)[0])
        # In a coarse table, rows that were drawn anew would lack about so many of the old ones.
        expected = np.sqrt(Identity(old).sizes / math.pi).sum() * rows / len(old)
        unlikely = max(min(2, expected / 4), expected - 1.3 * math.sqrt(rows))
        return len(old) if lacking <= min(_SHARE * rows, unlikely) else 0


def _among(hashes: Hashes, others: Hashes) -> Mask:
    found = np.zeros(len(hashes), bool)
    found[Sieve(others).found_in(hashes)] = True
    return found


def _old_spots(before: Rows, whole: bool) -> Ints:
    if whole:
        return np.flatnonzero(before.parts != LEFT_OUT)
    # Each part's files go through the source from start to end, as a table in memory does.
    readers = before.extent.source.readers
    firsts = before.parts.take(starts_of(before.extent.counts)[:-1], mode="clip")
    firsts = firsts if readers[0].portable else np.zeros_like(firsts)
    runs = [np.flatnonzero(firsts == part).tolist() for part in np.unique(firsts)[:8]]
    counts = before.extent.counts
    shares = [max(1, round(sample.SPOTS * counts[run].sum() / counts.sum())) for run in runs]
    rows = np.unique(
        np.concatenate(
            [spots(before.extent, run, False, n) for run, n in zip(runs, shares, strict=True)]
        )
    )
    placed: Ints = rows[before.parts[rows] != LEFT_OUT]
    return placed
