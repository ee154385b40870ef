"""Finding a way in which both today's rows and the last version's can be known."""

from dataclasses import dataclass

import numpy as np

from ..core.arrays import places_among
from ..core.errors import StratifyError, listed
from ..core.parts import LEFT_OUT, by_names
from ..dataset import Dataset, Identity
from ..dataset.later_passes import with_key
from ..tables.columns import fold
from .accounting import Accounting
from .comparison import scanned
from .last_version import LastVersion, Rows
from .links import links_between
from .model import LINKS, History, Index, Way
from .price import or_restart
from .renames import with_renames
from .settings import refuse_crossing


@dataclass
class Bridge:
    history: History  # whose present way is that of today's rows
    accounting: Accounting
    lookalikes: int = 0  # rows that the columns which are left cannot tell from another part's


def bridge(data: Dataset, stored: History, last: LastVersion) -> Bridge:
    """Choose the way to compare by: the present one if the key is the same, or else a new one."""
    history, key, number = with_renames(stored, data), data.spec.key, stored.present
    old, fits = history.way, history.way.fits(data.source.names)

    def accounting(data: Dataset, history: History, way: int) -> Accounting:
        return Accounting(data, history, way, last, stored.way)

    if fits and list(map(fold, key)) == list(map(fold, old.key)):
        return Bridge(history, accounting(data, history, number))
    rows, new, found = last.rows, way_of(data), None
    had_new_key = bool(key and rows and new.fits(rows.extent.source.names))
    if fits and (old.key or not had_new_key):
        found = accounting(with_key(data, list(old.key)), history, number)
        if found.carrying and found.carrying.renumbered:
            history, found = history.with_way(number, ignored=True), None
    if rows and had_new_key:
        history = _reindexed(history, stored.way, rows, new)[0]
        return Bridge(history, found or accounting(data, history, history.present))
    if found:
        return Bridge(history.under(new), found)
    if not rows:
        lacking = old.key or [name for name in old.columns if not data.source.names.find(name)]
        raise StratifyError(
            f"Earlier rows are known by {listed(lacking)}, which is gone or renumbered, and the "
            "last version's rows are not at hand. Bring it back as it was, for one run with the "
            f"new `key`. {or_restart(stored)}"
        )
    if key and len(key) == len(old.key) and not fits:  # the key may only have been renamed
        found = accounting(data, renamed := history.with_way(number, key=key), number)
        if found.carrying and found.carrying.same_keys:
            return Bridge(renamed, found)
    theirs, former = rows.extent.source.names, set(map(fold, old.key))
    if not (shared := {n: n for n in data.columns if theirs.find(n) and fold(n) not in former}):
        raise StratifyError(
            "The table shares no column with the last version. Check the source. "
            f"{or_restart(stored)}"
        )
    history, lookalikes = _reindexed(history, stored.way, rows, Way(columns=shared))
    found = accounting(with_key(data, []), history, history.present)
    return Bridge(history.under(new) if key else history, found, lookalikes)


def way_of(data: Dataset) -> Way:
    """Describe how a new history would know these rows."""
    return Way(key=data.spec.key) if data.spec.key else Way(columns={n: n for n in data.columns})


def entries_of(history: History, last: Rows, way: Way) -> tuple[Index, Identity, int]:
    """Index the last version's rows. Also give their units, and count the lookalikes."""
    side = scanned(last.extent, way, [])
    side = side.take(np.flatnonzero((last.parts != LEFT_OUT) & ((side.exact != 0) | (not way.key))))
    identity, parts = (
        Identity(side.exact),
        by_names(last.parts[side.rows], last.names, history.parts),
    )
    low, high = identity.part_range(parts)
    refuse_crossing(int((low < high).sum()) if way.key else 0, way.key, history)
    lookalikes = int(identity.sizes[low < high].sum())
    identity = identity if way.key else identity.by_occurrence
    columns = {"part": parts[identity.first_rows], "rows": identity.sizes}
    if (side.folded != side.exact).any():
        columns["alternate"] = side.folded[identity.first_rows]
    return Index(identity.units, columns), identity, lookalikes


def _reindexed(history: History, old: Way, last: Rows, new: Way) -> tuple[History, int]:
    """Begin a new way with the last version's rows, each linked to its entry under the old one."""
    entries, identity, lookalikes = entries_of(history, last, new)
    before, history = history.present, history.under(new)
    since = np.full(len(entries), history.version, np.int32)
    if old.fits(last.extent.source.names):
        hashes = scanned(last.extent, old, []).exact[last.parts != LEFT_OUT]
        if len(hashes) == len(identity.hashes):
            units, places = places_among(hashes[identity.first_rows], history.index(before).hashes)
            since[units] = history.index(before)["since"][places]
            if old.key or not Identity(hashes).repeats:
                links = links_between(before, hashes, history.present, identity.hashes)
                history = history.with_entries(LINKS, links)
    history = history.with_entries(history.present, entries.take(slice(None), since=since))
    return history, lookalikes
