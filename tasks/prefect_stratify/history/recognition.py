"""When rows vanish and others appear: which newcomers are vanished rows, edited or rekeyed."""

import numpy as np

from ..core.arrays import Hashes, Ints, Sieve, dense_ranks, places_among
from ..core.parts import LEFT_OUT, by_names
from ..dataset import Identity
from .comparison import Comparison, Side
from .lookup import Claim
from .matching import match, telling
from .model import History, Index

_SAMPLED_ROWS, _COMPARED_COLUMNS, _PROBED_COLUMNS = 10_000, 40, 3


def recognise(
    comparison: Comparison, history: History, way: int, newcomers: Ints, lost: Hashes
) -> Claim | None:
    """Match some of today's rows with the last version's rows that have the `lost` hashes."""
    if not comparison.columns:
        return None
    last, sieve = comparison.last, Sieve(lost)
    sample = comparison.old(_sampled(last.parts), comparison.columns)
    order = telling(sample.cells)[:_COMPARED_COLUMNS]
    columns, reference = [comparison.columns[at] for at in order], sample.cells[order]
    new = comparison.new(newcomers, columns)
    # In a large table, a few fine columns show quickly that the newcomers are other rows.
    fine = sum(len(np.unique(c)) > 0.9 * len(sample.rows) for c in reference[:_PROBED_COLUMNS])
    probed = columns[:fine] if fine > 1 and not comparison.is_held else []
    if comparison.way.key:
        vanished = comparison.old_where(sieve, probed)
        if probed and not _share_a_cell(vanished.cells, new):
            return None
    else:
        vanished, entries = _with_their_twins(comparison.old_where(None, []), sieve)
    if not len(vanished.rows):
        return None
    old = comparison.old(vanished.rows, columns).cells
    if probed and not _share_a_cell(old[:fine], new):
        return None
    parts = by_names(last.parts[vanished.rows], last.names, history.parts)
    others = reference[:, ~np.isin(sample.rows, vanished.rows)]
    found = match(old, parts, dense_ranks(vanished.exact)[0], new, others)
    rows, found = newcomers[found >= 0], found[found >= 0]
    hashes = vanished.exact[found]
    if not comparison.way.key:  # of identical rows, each newcomer takes another one's entry
        which, places = places_among(Identity(hashes).by_occurrence.hashes, entries.hashes)
        hashes[which] = entries["entry"][places]
    which, places = places_among(hashes, history.index(way).hashes)
    return Claim(rows[which], way, places, parts[found[which]], recognised=True)


def _sampled(parts: Ints) -> Ints:
    """Pick rows from all over a small version, and from the start of a large one."""
    rows = np.flatnonzero(parts[: 20 * _SAMPLED_ROWS] != LEFT_OUT)
    large = len(parts) > 20 * _SAMPLED_ROWS
    return rows[:_SAMPLED_ROWS] if large else rows[:: len(rows) // _SAMPLED_ROWS + 1]


def _share_a_cell(old: Ints, new: Ints) -> bool:
    return any(np.isin(ours, theirs).any() for theirs, ours in zip(old, new, strict=False))


def _with_their_twins(old: Side, lost: Sieve) -> tuple[Side, Index]:
    """Find the keyless rows that may have vanished, since any of several identical ones may have.

    The index leads from the first, second or later loss of a row's values to the entry lost.
    """
    entries = Identity(old.exact).by_occurrence.hashes
    values = old.exact[rows := lost.found_in(entries)]
    losses = Index.of(Identity(values).by_occurrence.hashes, entry=entries[rows])
    return old.take(Sieve(values).found_in(old.exact)), losses
