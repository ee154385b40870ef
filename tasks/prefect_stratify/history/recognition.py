"""When rows vanish and others appear: which newcomers are vanished rows, edited or rekeyed."""

from typing import NamedTuple

import numpy as np

from ..core.arrays import Hashes, Ints, Sieve, dense_ranks, places_among
from ..core.parts import LEFT_OUT, by_names
from ..dataset import Identity
from .comparison import Comparison, Side, are_targets
from .lookup import Claim
from .matching import filled_in, match, relabelled, telling
from .model import History, Index

_SAMPLED_ROWS, _COMPARED_COLUMNS, _PROBED_COLUMNS = 10_000, 40, 3


class Recognised(NamedTuple):
    claim: Claim
    relabelled: int  # how many of those rows have another label now


def recognise(
    comparison: Comparison, history: History, way: int, newcomers: Ints, lost: Hashes
) -> Recognised | None:
    """Match some of today's rows with the last version's rows that have the `lost` hashes."""
    if not comparison.columns:
        return None
    last, sieve, index = comparison.last, Sieve(lost), history.index(way)
    sample = comparison.old(_sampled(last.parts), comparison.columns)
    order = telling(sample.cells)[:_COMPARED_COLUMNS]
    columns, reference = [comparison.columns[at] for at in order], sample.cells[order]
    fine = sum(len(np.unique(c)) > 0.9 * len(sample.rows) for c in reference[:_PROBED_COLUMNS])
    vanished: Side | None
    if keyless := not comparison.way.key:
        vanished, entries = _with_their_twins(comparison.old_where(None, []), sieve)
    elif fine > 1 and not comparison.is_held and 2 * len(lost) <= len(index):
        # In a large table, a few fine columns show quickly that the newcomers are other rows.
        vanished = comparison.probe(sieve, newcomers, columns[:fine])
    else:
        vanished = comparison.old_where(sieve, [])
    if vanished is None or not len(vanished.rows):
        return None
    old, new = comparison.old(vanished.rows, columns).cells, comparison.new(newcomers, columns)
    parts = by_names(last.parts[vanished.rows], last.names, history.parts)
    found = filled_in(old, new) if keyless else np.full(len(newcomers), -1)
    if len(rest := np.flatnonzero(found < 0)):
        others = reference[:, ~np.isin(sample.rows, vanished.rows)]
        found[rest] = match(old, parts, dense_ranks(vanished.exact)[0], new[:, rest], others)
    matched = np.flatnonzero(found >= 0)
    rows, found, hashes = newcomers[matched], found[matched], vanished.exact[found[matched]]
    if keyless:  # of identical rows, each newcomer takes another one's entry
        which, places = places_among(Identity(hashes).by_occurrence.hashes, entries.hashes)
        hashes[which] = entries["entry"][places]
    which, places = places_among(hashes, index.hashes)
    labels = are_targets(columns, comparison.data)
    return Recognised(
        Claim(rows[which], way, places, index["part"][places], recognised=True),
        int(relabelled(old[labels][:, found], new[labels][:, matched]).sum()),
    )


def _sampled(parts: Ints) -> Ints:
    """Pick rows from all over a small version, and from the start of a large one."""
    rows = np.flatnonzero(parts[: 20 * _SAMPLED_ROWS] != LEFT_OUT)
    large = len(parts) > 20 * _SAMPLED_ROWS
    return rows[:_SAMPLED_ROWS] if large else rows[:: len(rows) // _SAMPLED_ROWS + 1]


def _with_their_twins(old: Side, lost: Sieve) -> tuple[Side, Index]:
    """Find the keyless rows that may have vanished, since any of several identical ones may have.

    The index leads from the first, second or later loss of a row's values to the entry lost.
    """
    entries = Identity(old.exact).by_occurrence.hashes
    values = old.exact[rows := lost.found_in(entries)]
    losses = Index.of(Identity(values).by_occurrence.hashes, entry=entries[rows])
    return old.take(Sieve(values).found_in(old.exact)), losses
