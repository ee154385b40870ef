"""Accounting for every row of the last version: it is still here, it was recognised, or it went."""

from functools import cached_property

import numpy as np

from ..core.arrays import Ints, Mask, gather, places_among, ranges, run_heads
from ..dataset import Dataset, Identity
from .comparison import Comparison
from .known import NEW, RECOGNISED, RETURNED
from .last_version import LastVersion, Rows
from .lookup import Claim, Hashed, claims_on, look_up
from .model import History, Way
from .recognition import recognise
from .renumbering import Carrying, carrying
from .window import slides


class Accounting:
    """Today's rows against the last version's, in a way that both can be known by."""

    def __init__(self, data: Dataset, history: History, way: int, last: LastVersion, then: Way):
        """Look the rows up. `then` is the last version's way, before any column was renamed."""
        self.history, self.index, self._last, self._then = history, history.index(way), last, then
        self.lookup = lookup = look_up(data, history, way)
        before = gather(self.index["rows"], lookup.places) * lookup.found
        self.total = int(self.index["rows"].sum())
        # For each unit, the rows that it kept under its own hash, and those under another.
        self._staying = np.minimum(lookup.identity.sizes, before)
        self._absorbed = np.zeros_like(self._staying)
        self._lost = np.zeros(0, np.uint8)  # for each entry, the rows that are not accounted for
        if self.total > self._staying.sum():
            self._lost = self.index["rows"].copy()
            self._lost[lookup.places[lookup.found]] -= self._staying[lookup.found].astype(
                before.dtype
            )
        self.vanished = int(self._lost.sum())
        self.claims: list[Claim] = []
        self.recognised: int | None = None  # by their cells; None if none could be compared
        self.displaced: Claim | None = None  # recognised rows that have an absent row's key now
        self._filtered = self._relabelled = 0
        rows = lookup.identity.rows_of(~lookup.found)
        exact = lookup.identity.hashes[rows]
        known = Hashed(exact, exact if data.folded is None else data.folded[rows])
        for claim in claims_on(lookup.data, history, way, rows, known):
            self._absorb(claim)
        self.strangers: Mask = (self._staying == 0) & (self._absorbed == 0)  # new or returned units

    @property
    def gone(self) -> int:
        return self.vanished + self._filtered

    @cached_property
    def carrying(self) -> Carrying | None:
        """Whether the keys that stayed still have their own rows, where that can be told."""
        if not self.lookup.data.keys or not len(readers := self._changed_readers):
            return None
        known = np.ones(self.lookup.data.rows, bool)
        known[self.lookup.identity.rows_of(self.strangers)] = False
        return carrying(self.lookup.data, self.history, known, readers, lambda: self._comparison)

    @property
    def relabelled(self) -> float:
        """The share of the rows that stayed whose label is another now."""
        by_key = self.carrying.relabelled * int(self._staying.sum()) if self.carrying else 0
        return (by_key + self._relabelled) / max(1, self.total - self.gone)

    @cached_property
    def slides(self) -> bool:
        """Whether the rows that vanished were at one end, and the new ones are at the other."""
        data, newcomers = self.lookup.data, np.flatnonzero(self.status() >= NEW)
        if not (self.vanished and len(newcomers) and (rows := self._last.rows)):
            return False
        today, lost = data.keys or data.contents, np.repeat(self.index.hashes, self._lost)
        assert today
        return slides(rows, self._way_in(rows), lost, today.hashes, newcomers)

    def vanished_by(self, column: str) -> Ints:
        """Count the vanished rows by their entries' `part`, or by their `since`."""
        entries = np.flatnonzero(self._lost)
        return np.bincount(self.index[column][entries], self._lost[entries]).astype(np.int64)

    def set_aside_excluded(self) -> None:
        """Take the rows that a changed `where` leaves out as gone, but not as vanished."""
        data = self.lookup.data
        if self.vanished and data.excluded is not None:
            excluded = Identity(data.excluded)
            units = excluded.units if data.keys else excluded.by_occurrence.units
            places = places_among(units, self.index.hashes)[1]
            self._filtered = int(self._lost[places].sum())
            self._lost[places] = 0
            self.vanished -= self._filtered

    def recognise(self) -> None:
        if not (self.vanished and self.strangers.any() and self._comparison):
            return
        newcomers, before = self.lookup.identity.rows_of(self.strangers), self.vanished
        lost = self.index.hashes[self._lost > 0]
        if found := recognise(self._comparison, self.history, self.lookup.way, newcomers, lost):
            self._absorb(found.claim)
            self._relabelled = found.relabelled
            units = self.lookup.identity.units_of(found.claim.rows)
            self.displaced = found.claim.only(self.lookup.found[units])
        self.recognised = before - self.vanished

    def exact_claim(self) -> Claim:
        lookup = self.lookup
        rows = lookup.identity.rows_of(lookup.found)
        places = lookup.identity.to_rows(lookup.places)[rows]
        return Claim(rows, lookup.way, places, self.index["part"][places])

    def status(self) -> Ints:
        """Tell each row's status. In a group that has grown, the last rows count as new."""
        identity = self.lookup.identity
        status = np.zeros(len(identity.hashes), np.uint8)
        units = np.flatnonzero(identity.sizes > self._staying)
        staying = self._staying[units].astype(np.int64)
        first = (identity.starts[units] if identity.repeats else units) + staying
        gained = identity.sizes[units] - staying
        kinds = np.where(self.lookup.found[units] & (staying == 0), RETURNED, NEW)
        status[identity.order[ranges(first, gained)]] = np.repeat(kinds, gained)
        status[identity.order[ranges(first, self._absorbed[units].astype(np.int64))]] = RECOGNISED
        return status

    def _absorb(self, claim: Claim) -> None:
        """Credit the claimed entries' lost rows to the units that they have become."""
        self.claims.append(claim)
        if not (len(self._lost) and len(claim.rows)):
            return
        identity = self.lookup.identity
        pairs = np.sort(identity.units_of(claim.rows).astype(np.int64) << 32 | claim.places)
        units, places = np.divmod(pairs[run_heads(pairs)], 1 << 32)
        wanted = (identity.sizes[units] - self._absorbed[units]).astype(np.int64)
        offered = self._lost[places].astype(np.int64)
        for counts, owners, limit, amounts, sign in (
            (self._absorbed, units, wanted, offered, 1),
            (self._lost, places, offered, wanted, -1),
        ):
            owner = np.unique(owners, return_inverse=True)[1]
            counts[owners] = counts[owners] + sign * np.minimum(
                limit, np.bincount(owner, amounts)[owner]
            )
        self.vanished = int(self._lost.sum())

    def _way_in(self, rows: Rows) -> Way:
        way = self.history.ways[self.lookup.way]
        return way if way.fits(rows.extent.source.names) else self._then

    @cached_property
    def _changed_readers(self) -> Ints:
        readers = np.arange(len(self.lookup.data.extents[0].counts))
        return readers[~np.isin(readers, list(self._last.unchanged))]

    @cached_property
    def _comparison(self) -> Comparison | None:
        if not (rows := self._last.changed_rows):
            return None
        data, way = self.lookup.data, self._way_in(rows)
        changed = int(data.extents[0].counts[self._changed_readers].sum())
        return Comparison(data, rows, way, changed, bool(self.vanished and self.strangers.any()))
