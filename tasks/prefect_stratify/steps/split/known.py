"""What a history says of today's rows, and the history once they are split."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from ...core.arrays import (
    Hashes,
    Ints,
    Mask,
    code_type,
    gather,
    places_among,
    run_heads,
    sort_hashes,
)
from ...core.parts import LEFT_OUT, UNSET, renumbered
from ...dataset import Dataset, Identity
from ...report import Changes
from .assignment import Assignment
from .history import FORMAT, History, Ledger, merged


@dataclass
class Known:
    """Parts are numbered as in the history, with UNSET for none."""

    history: History  # of the units that rows are known by today
    identity: Identity
    seconds: Hashes | None  # for each of today's units
    places: Ints  # where each of those is in the history
    found: Mask  # and whether it is there
    parts: Ints  # for each row
    changes: Changes
    likely: Ints | None = None  # for each row: the part of a vanished one that it plainly is
    warnings: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def gained(self) -> Ints:
        """For each row, how many more its unit has than in the last version."""
        before = gather(self.history.rows, self.places) * self.found
        return self.identity.to_rows(self.identity.sizes.astype(np.int64) - before)

    def changes_after(self, parts: Ints, names: list[str]) -> Changes:
        """With the rows that moved, and without those that are left out."""
        numbers = [names.index(n) if n in names else LEFT_OUT - 1 for n in self.history.parts]
        differing = np.flatnonzero(renumbered(self.parts, np.array(numbers)) != parts)
        moved = (self.parts[differing] != UNSET) & (parts[differing] != LEFT_OUT)
        update = {"moved": int(moved.sum())}
        if len(out := differing[parts[differing] == LEFT_OUT]):
            before = self.identity.to_rows(gather(self.history.rows, self.places) * self.found)[out]
            new = (self.parts[out] == UNSET) | ((self.gained()[out] > 0) & (before > 0))
            for name, rows in (
                ("new", new),
                ("kept", ~new & (before > 0)),
                ("returned", ~new & (before == 0)),
            ):
                update[name] = max(0, getattr(self.changes, name) - int(rows.sum()))
        return self.changes.model_copy(update=update)

    def linked(self, column: str, hashes: Hashes) -> Ints:
        """For each row, the part that its value in a `together` column has been in."""
        parts = np.full(len(hashes), UNSET, np.uint8)
        for ledger in self.history.ledgers:
            if ledger.about.get("together") == column and len(ledger.units):
                rows, places = places_among(hashes, ledger.units)
                parts[rows] = ledger.codes[places]
        return parts


def extend(known: Known | None, data: Dataset, assignment: Assignment, version: int) -> History:
    """The history after a split: today's units, and those that are absent today."""
    names, parts = assignment.names, assignment.parts
    identity = known.identity if known else data.identity()
    units, rows, codes = identity.units, identity.sizes, gather(parts, identity.first_rows)
    seconds = known.seconds if known else data.folded_units()
    since = np.full(len(units), version, code_type(version + 1))
    if assignment.left_out and identity.repeats:
        ordered = gather(parts, identity.order)
        codes = np.minimum.reduceat(ordered, identity.starts)
        rows = np.add.reduceat(ordered != LEFT_OUT, identity.starts, dtype=np.int64)
    rows = rows.astype(code_type(int(rows.max()) + 1), copy=False)
    old = (
        known.history
        if known
        else History(
            {}, names, [] if data.keys else data.columns, units[:0], codes[:0], rows[:0], misread=()
        )
    )
    columns = [(codes, old.codes if old.parts == names else old.numbers(names)[old.codes])]
    columns += [(rows, np.zeros(len(old.units), np.uint8))]
    columns += [(since, np.zeros(len(old.units), np.uint8) if old.since is None else old.since)]
    if known and len(old.units):
        stayed = known.found & (gather(columns[0][1], known.places) == codes)
        np.copyto(since, gather(columns[2][1], known.places), "unsafe", where=stayed)
    if seconds is not None or old.seconds is not None:
        columns += [
            (
                units if seconds is None else seconds,
                old.units if old.seconds is None else old.seconds,
            )
        ]
    if assignment.left_out:  # such a unit keeps what the history has for it
        placed = codes != LEFT_OUT
        units, columns = units[placed], [(own[placed], theirs) for own, theirs in columns]
    complete = not assignment.left_out and (not known or known.found.sum() == len(old.units))
    units, codes, rows, since, *rest = (
        [units, *(own for own, _ in columns)] if complete else merged(units, old.units, *columns)
    )
    return replace(
        old,
        options=assignment.spec.lasting(),
        parts=names,
        units=units,
        codes=codes,
        rows=rows,
        format=FORMAT,
        version=version,
        since=since,
        seconds=rest[0] if rest else None,
        cuts=list(assignment.cuts.items()),
        schema=data.schema(),
        ledgers=_ledgers(old, data, parts, names),
    )


def _ledgers(old: History, data: Dataset, parts: Ints, names: list[str]) -> Sequence[Ledger]:
    ledgers = [replace(each, codes=old.numbers(names)[each.codes]) for each in old.ledgers]
    for column, hashes in data.links.items():
        rows = np.flatnonzero((hashes != 0) & (parts != LEFT_OUT))
        order, ranked = sort_hashes(hashes[rows])
        heads, about = run_heads(ranked), {"together": column}
        units, codes = ranked[heads], parts[rows[order[heads]]]
        for before in [each for each in ledgers if each.about == about and len(units)]:
            units, codes = merged(units, before.units, (codes, before.codes))
        if len(units):
            ledgers = [each for each in ledgers if each.about != about]
            ledgers.append(Ledger(about, units, codes, np.zeros(len(units), np.uint8)))
    return ledgers
