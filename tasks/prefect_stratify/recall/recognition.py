"""When rows vanish and others appear: which newcomers are vanished rows, edited or rekeyed."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from ..core import arrow
from ..core.arrays import Hashes, Ints, Sieve, dense_ranks, places_among, starts_of
from ..core.parts import LEFT_OUT, UNSET
from ..dataset import Identity
from ..dataset.keys import key_hashes
from ..dataset.later_passes import cell_hashes, cells_of, content_hashes, fetch_from
from ..dataset.scan import Columns, scan
from ..tables.hashes import tagged_hashes
from .aliases import tags_among
from .comparing import Comparing
from .last import Rows
from .lookup import Lookup
from .matching import match, telling

_SAMPLED_ROWS, _SAMPLED_COLUMNS, _COMPARED_COLUMNS = 10_000, 200, 40
_PROBED_CELLS, _PROBED_COLUMNS = 20_000_000, 3


@dataclass
class Recognised:
    likely: Ints | None = None  # for each of today's rows, the part that it had
    rows: int = 0  # of the vanished ones
    respelled: int = 0  # of those, by their keys alone


def recognise(lookup: Lookup, last: Rows) -> Recognised:
    data, known = lookup.data, lookup.known
    comparing, newcomers = (
        Comparing(data, last, known.history.key),
        known.identity.rows_of(lookup.strangers),
    )
    sampled = _sampled(last)
    columns, probed = _chosen_columns(comparing, sampled)
    vanished, hashes, probes = _vanished(lookup, comparing, probed)
    if not len(vanished):
        return Recognised()

    found = np.full(len(newcomers), -1)
    if data.keys and known.history.format == 1:  # which kept no folded keys
        old = comparing.old_keys(vanished)
        order = np.argsort(folded := old.hashes if old.folded is None else old.folded)
        ours = data.keys.hashes if data.folded is None else data.folded
        which, places = places_among(ours[newcomers], folded[order])
        found[which] = order[places]
    respelled = int((found >= 0).sum())

    # In a large table, a few fine columns show quickly that the newcomers are other rows.
    hopeless = probed and not any(
        len(Sieve(theirs).found_in(ours))
        for theirs, ours in zip(probes, cell_hashes(data, newcomers, probed), strict=True)
    )
    if columns and not hopeless and len(waiting := np.flatnonzero(found < 0)):
        found[waiting] = match(
            comparing.old(vanished, columns),
            last.parts[vanished],
            dense_ranks(hashes)[0],
            comparing.new(newcomers[waiting], columns),
            comparing.old(np.setdiff1d(sampled, vanished, assume_unique=True), columns),
        )
    if not (matched := found >= 0).any():
        return Recognised()
    likely = np.full(data.rows, UNSET, np.uint8)
    likely[newcomers[matched]] = last.parts[vanished[found[matched]]]
    # One row of a key stands for its others, on either side.
    identity = known.identity
    theirs = len(Sieve(hashes[found[matched]]).found_in(hashes))
    placed = np.minimum.reduceat(likely[identity.order], identity.starts) != UNSET
    return Recognised(likely, min(theirs, int(identity.sizes[placed].sum())), respelled)


def _sampled(last: Rows) -> Ints:
    """Rows from all over a small version, and from the start of a large one."""
    rows = np.flatnonzero(last.parts[: 20 * _SAMPLED_ROWS] != LEFT_OUT)
    large = len(last.parts) > 20 * _SAMPLED_ROWS
    return rows[:_SAMPLED_ROWS] if large else rows[:: len(rows) // _SAMPLED_ROWS + 1]


def _chosen_columns(comparing: Comparing, sampled: Ints) -> tuple[list[str], list[str]]:
    """The columns to compare, and in a large table the finest few, to be tried first."""
    if not (columns := comparing.columns(_SAMPLED_COLUMNS)):
        return [], []
    sample = comparing.old(sampled, columns)
    order = telling(sample)[:_COMPARED_COLUMNS]
    fine = [at for at in order[:_PROBED_COLUMNS] if len(np.unique(sample[at])) > 0.9 * len(sampled)]
    large = len(comparing.last.parts) * len(order) > _PROBED_CELLS and len(fine) > 1
    return [columns[at] for at in order], [columns[at] for at in fine if large]


def _vanished(
    lookup: Lookup, comparing: Comparing, probed: list[str]
) -> tuple[Ints, Hashes, Hashes]:
    """The last version's rows that are gone, their keys or contents, and some of their cells."""
    history, last, extent = lookup.known.history, comparing.last, comparing.last.extent
    assert lookup.vanished is not None
    sieve = Sieve(history.units[lookup.vanished > 0])
    if lookup.data.keys:
        key = comparing.old_key
        names = list(dict.fromkeys([*key, *probed]))
        found = scan(
            extent.source, names, partial(_of_keys, key, probed, sieve), shards=extent.shards()
        )
        starts = starts_of(np.array([batch.rows for batch in found]))
        rows = np.concatenate(
            [batch.kept[0] + at for batch, at in zip(found, starts, strict=False)]
        )
        cells, placed = np.hstack([batch.kept[1] for batch in found]), last.parts[rows] != LEFT_OUT
        return rows[placed], cells[0, placed], cells[1:, placed]
    tags, rows = (
        tags_among(history, extent.source.names.find),
        np.flatnonzero(last.parts != LEFT_OUT),
    )
    hashed = scan(extent.source, list(tags), partial(content_hashes, tags), shards=extent.shards())
    hashes = np.concatenate([batch.kept for batch in hashed])[rows]
    lost = Sieve(hashes[sieve.found_in(Identity(hashes).by_occurrence.hashes)]).found_in(hashes)
    probes = (
        cells_of(fetch_from(extent, rows[lost], probed)) if probed and len(lost) else hashes[:0]
    )
    return rows[lost], hashes[lost], probes


def _of_keys(
    key: list[str], probed: list[str], sieve: Sieve, columns: Columns
) -> tuple[Ints, Hashes]:
    hashes = key_hashes({name: columns[name] for name in key}, checked=False).hashes
    rows = sieve.found_in(hashes)
    cells = (arrow.pick(arrow.plain(columns[name]), rows) for name in probed)
    return rows, np.array(
        [hashes[rows], *(tagged_hashes(at, own, loose=True) for at, own in enumerate(cells))]
    )
