"""Today's rows, looked up in a history that knows rows the same way."""

from dataclasses import dataclass, replace

import numpy as np

from ..core.arrays import Hashes, Ints, Mask, Sieve, find, gather, places_among, ranges, sort_hashes
from ..core.parts import UNSET
from ..dataset import Dataset, Identity, with_contents
from ..dataset.identity import occurring
from ..report import Changes
from ..steps.split import History, Known
from .aliases import otherwise_known, tags_of


@dataclass
class Lookup:
    known: Known
    data: Dataset  # with its rows known as the history knows them
    vanished: Ints | None  # for each of the history's units, the rows that are not accounted for
    strangers: Mask  # today's units that were not in the last version


def look_up(data: Dataset, history: History) -> Lookup:
    if data.keys:
        identity, seconds = data.keys, data.folded_units()
    else:
        whole, data = data, with_contents(data, tags_of(history, data))
        identity, seconds, history = _by_content(data, whole, history)
    places, found = find(identity.units, history.units)
    parts = gather(history.codes, places)
    now, before = identity.sizes, gather(history.rows, places) * found
    staying, strangers, seen = np.minimum(now, before), before == 0, found
    kept, respelled, vanished = int(staying.sum()), 0, None
    if gone := int(history.rows.sum()) - kept:
        vanished = history.rows.copy()
        vanished[places[found]] -= staying[found].astype(vanished.dtype)

    if len(unknown := np.flatnonzero(~found)):
        parts[unknown], seen = UNSET, found.copy()
        for units, codes, own in otherwise_known(data, history, identity, seconds, unknown):
            fresh = ~seen[units]
            units, codes = units[fresh], codes[fresh]
            parts[units], seen[units] = codes, True
            if own is not None and vanished is not None:
                own, firsts = np.unique(own[fresh], return_index=True)
                taken = np.minimum(now[units[firsts]], vanished[own])
                vanished[own] -= taken.astype(vanished.dtype)
                strangers[units[firsts][taken > 0]] = False
                respelled += int(taken.sum())
    returned = int(now[seen & strangers].sum())
    kept += respelled
    changes = Changes(
        kept=kept,
        new=data.rows - kept - returned,
        returned=returned,
        gone=gone - respelled,
        recognised=respelled,
    )
    known = Known(history, identity, seconds, places, found, identity.to_rows(parts), changes)
    return Lookup(known, data, vanished, strangers)


def _by_content(
    data: Dataset, whole: Dataset, history: History
) -> tuple[Identity, Hashes | None, History]:
    """Twins go by their order, unless columns that came later tell them apart."""
    assert data.contents
    contents, names = data.contents, data.source.names
    identity = contents.by_occurrence
    if history.seconds is not None and all(map(names.find, history.details)):
        details = with_contents(whole, {name: name for name in history.details}).identity().hashes
        order, seconds = sort_hashes(history.seconds)
        rows, places = places_among(details, seconds)
        hashes, others = identity.hashes.copy(), np.delete(np.arange(data.rows), rows)
        hashes[rows] = history.units[order[places]]
        hashes[others] = _unclaimed(contents, hashes[rows], others)
        identity = Identity(hashes)
    if len(whole.columns) <= len(history.columns) or not (contents.repeats or history.details):
        return identity, None, replace(history, seconds=None, details=())
    details = with_contents(whole).identity().hashes
    same = list(history.details) == whole.columns
    history = replace(history, seconds=history.seconds if same else None, details=whole.columns)
    return identity, details[identity.first_rows], history


def _unclaimed(twins: Identity, claimed: Hashes, rows: Ints) -> Hashes:
    """For some rows, the earliest occurrences of their hashes that no other row has claimed."""
    own, sizes = Identity(twins.hashes[rows]), twins.sizes.astype(np.int64)
    offered = occurring(np.repeat(twins.units, sizes), ranges(np.zeros_like(sizes), sizes))
    free = np.delete(np.arange(len(offered)), Sieve(claimed).found_in(offered))
    firsts = np.searchsorted(free, twins.starts[find(own.units, twins.units)[0]])
    chosen = np.empty(len(rows), np.uint64)
    chosen[own.order] = offered[free[ranges(firsts, own.sizes.astype(np.int64))]]
    return chosen
