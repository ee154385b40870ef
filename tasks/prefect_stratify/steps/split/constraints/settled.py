"""The parts that are settled before any draw: by the history, by pins, and by ties to those."""

from dataclasses import dataclass, field

import numpy as np

from ....core.arrays import Hashes, Ints, Mask, dense_ranks, tally
from ....core.errors import StratifyError, counted, quoted
from ....core.parts import LEFT_OUT, UNSET, by_names, renumbered
from ....dataset import Dataset
from ....history import Known
from ....history.known import KEPT, RECOGNISED
from .groups import Groups, Ties, least

_LONGEST_CHAIN = 64  # of new rows between two parts. Those further in are left out.


@dataclass
class Constraints:
    """Parts are numbered as in `names`, with UNSET for a row that is still to be drawn."""

    data: Dataset
    names: list[str]
    known: Known | None
    parts: Ints = field(init=False)
    groups: Groups | None = field(init=False, default=None)

    def __post_init__(self) -> None:
        self.ties, known = Ties(self.data), self.known
        self.lost = np.zeros(len(self.names), np.int64)  # rows that conflicts cost each part
        self.conflicts = 0
        self.begun = bool(known or self.data.pins)  # whether any row may have a part already
        self._pins: Ints | None = None
        if known is None:
            self.parts = np.full(self.data.rows, UNSET, np.uint8)
            self.remembered = [self.parts.copy() for _ in self.data.links]
            return
        self.parts, disputed, *self.remembered = (
            by_names(parts, known.names, self.names)
            for parts in (known.parts, known.disputed, *known.together.values())
        )
        self.leave_out(np.flatnonzero(self.parts == LEFT_OUT), disputed)

    def pin(self, pins: Ints) -> None:
        """Give pinned rows their parts, unless that goes against the history or their group."""
        data, parts = self.data, self.parts
        if self.known:  # recognition may be wrong, so it is no ground for an error
            torn = (self.known.status == RECOGNISED) & (pins != UNSET) & (pins != parts)
            self.leave_out(rows := np.flatnonzero(torn & (parts < LEFT_OUT)), pins[rows])
        fresh = (pins != UNSET) & (pins != parts) & (parts != LEFT_OUT)
        wanted, roots = np.where(fresh, pins, parts), self.ties.roots(parts != LEFT_OUT)
        for held, why in (
            (parts, "the history has it in"),
            *((each, "its `together` value has been in") for each in self.remembered),
            *((each, "its group or a copy of it is in") for each in _bounds(wanted, roots)),
        ):
            for row in np.flatnonzero(fresh & (held < LEFT_OUT) & (held != pins))[:1]:
                raise StratifyError(
                    f"`pin` puts {data.row_name(row)} in {quoted(self.names[pins[row]])}, but "
                    f"{why} {quoted(self.names[held[row]])}. Change or empty that pin."
                )
        self.parts, self._pins = wanted, pins

    def pinned(self) -> Mask:
        """Find the rows that are pinned, or tied to one that is."""
        if self._pins is None:
            return np.zeros(self.data.rows, bool)
        pinned: Mask = least(self._pins, self.ties.roots()) != UNSET
        return pinned

    def follow_ties(self) -> None:
        """Give each row the part of those that it is tied to, and find the groups."""
        keys = self.data.keys
        if not self.ties.beyond_keys and not (keys and keys.repeats and self.data.pins):
            self.groups = Groups(keys) if keys and keys.repeats else None
            return
        if self.ties.links:
            self._keep_parts_apart()
        roots = self.ties.roots(self.parts != LEFT_OUT)
        if self.ties.lenient and (self.ties.links or keys):
            self._take(self.ties.roots(self.parts != LEFT_OUT, lenient=False))
        self._take(roots)
        # Known copies in different parts stay there, and are no longer one group.
        low, high = _bounds(self.parts, roots)
        roots = np.where((low != high) & (low != UNSET), np.arange(len(roots)), roots)
        self.groups = (
            Groups(keys) if keys and not self.ties.beyond_keys else self.ties.groups(roots)
        )

    def leave_out(self, rows: Ints, *costs: Ints) -> None:
        """Leave rows out as conflicts.

        `costs` are the parts that each of those rows would have been in.
        """
        self.parts[rows] = LEFT_OUT
        self.conflicts += len(rows)
        for parts in costs:
            self.lost += tally(parts, UNSET + 1)[: len(self.names)]

    def _take(self, roots: Ints) -> None:
        """Give rows without a part the largest of those that their group is in."""
        parts = self.parts
        sizes = tally(self.parts, UNSET + 1)[: len(self.names)]
        order = np.argsort(-sizes, kind="stable").astype(np.uint8)
        ranks = renumbered(np.where(parts == LEFT_OUT, np.uint8(UNSET), parts), order.argsort())
        self.parts = np.where(
            self.parts == UNSET, renumbered(least(ranks, roots), order), self.parts
        )

    def _keep_parts_apart(self) -> None:
        """Spread the known parts along `together`, and leave out the rows where two would meet."""
        keys, parts = self.data.keys, self.parts
        if (parts == UNSET).all() and all((each == UNSET).all() for each in self.remembered):
            return
        values = [_values(hashes) for hashes in self.ties.links]
        for column, own, remembered in zip(self.data.links, values, self.remembered, strict=True):
            self._refuse_shared(column, own, remembered)
        values += [_values(keys.hashes)] if keys and keys.repeats else []
        # Each value's part: that of its known rows, or else the one that it has been in.
        held = [np.full(own.max() + 1, UNSET, np.uint8) for own in values]
        for at, (own, theirs) in enumerate(zip(values, held, strict=True)):
            for source in (*self.remembered[at : at + 1], parts):
                theirs[own[source < LEFT_OUT]] = source[source < LEFT_OUT]
            theirs[0] = UNSET
        for step in range(_LONGEST_CHAIN + 1):
            rows = np.flatnonzero(parts == UNSET)
            seen = np.array([theirs[own[rows]] for own, theirs in zip(values, held, strict=True)])
            reached = seen.min(axis=0) != UNSET
            if not len(rows := rows[reached]):
                return
            low, high = (
                seen[:, reached].min(axis=0),
                (seen[:, reached] + np.uint8(1)).max(axis=0) - 1,
            )
            agreed = low == high
            if step == _LONGEST_CHAIN:
                low_of, high_of = _bounds(parts, self.ties.roots(parts != LEFT_OUT))
                rows = np.flatnonzero((parts == UNSET) & (low_of != high_of))
                self.leave_out(rows, low_of[rows], high_of[rows])
                return
            for own, theirs in zip(values, held, strict=True):
                claiming = agreed & (theirs[own[rows]] == UNSET) & (own[rows] > 0)
                np.minimum.at(theirs, own[rows[claiming]], low[claiming])
                agreed &= (theirs[own[rows]] == low) | (own[rows] == 0)
            parts[rows[agreed]] = low[agreed]
            self.leave_out(rows[~agreed], low[~agreed], high[low != high])

    def _refuse_shared(self, column: str, values: Ints, remembered: Ints) -> None:
        parts = self.parts

        def shared() -> Mask:
            low, high = _bounds(parts, _firsts(values))
            return (low != high) & (parts < LEFT_OUT)  # type: ignore[no-any-return]

        # A known key may have brought new rows, and those are conflicts like any others.
        if self.known:
            strays = (parts < LEFT_OUT) & (remembered != parts) & ((remembered != UNSET) | shared())
            newcomers, keys = self.known.status != KEPT, self.data.keys
            if keys and keys.repeats:
                newcomers = keys.to_rows(keys.total(strays) <= keys.total(newcomers))
            rows = np.flatnonzero(strays & newcomers)
            self.leave_out(rows, parts[rows], remembered[rows])
        if len(rows := np.flatnonzero(shared())):
            raise StratifyError(
                f"{counted(len(rows), 'known row')} in different parts share "
                f"{counted(len(np.unique(values[rows])), 'value')} of {quoted(column)}, first in "
                f"{self.data.row_name(rows[0])}. Known rows keep their parts, so leave one side "
                "out with `where`. Or set `restart` to split anew, in which all rows could move."
            )


def _values(hashes: Hashes) -> Ints:
    """Give each row's value as a number, with 0 for a missing one."""
    ranks = dense_ranks(hashes)[0]
    return ranks if (hashes == 0).any() else ranks + 1


def _firsts(values: Ints) -> Ints:
    """Give each row one row that has its value, or itself if the value is missing."""
    rows = np.arange(len(values))
    holders = np.zeros(values.max() + 1, np.intp)
    holders[values] = rows
    return np.where(values > 0, holders[values], rows)


def _bounds(parts: Ints, roots: Ints) -> tuple[Ints, Ints]:
    """Find the first and the last part that each row's group is in, or UNSET."""
    settled = np.where(parts == LEFT_OUT, np.uint8(UNSET), parts)
    flipped = least(np.where(settled == UNSET, settled, LEFT_OUT - settled), roots)
    return least(settled, roots), np.where(flipped == UNSET, flipped, LEFT_OUT - flipped)
