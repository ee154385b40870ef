"""The one rule for knowing a row: collect what every way says of every row of its unit.

A unit that the present way knows keeps its part. For any other, the claims must agree, or else
it is a conflict. Neither the order of the claims nor that of the rows makes a difference.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from ..core.arrays import Ints, Mask, gather
from ..core.parts import LEFT_OUT, UNSET
from ..dataset import Identity
from .lookup import Claim, Lookup, claims_on
from .model import History

_TRIED_ROWS, _STRAYS = 2000, 0.02


@dataclass(frozen=True)
class Verdict:
    parts: Ints  # for each unit; UNSET if nothing is known, and LEFT_OUT for a lasting conflict
    since: Ints  # for each unit, the version in which it got that part
    conflicts: Ints  # rows
    disputed: Ints  # the parts that those rows were said to be in


def decide(history: History, lookup: Lookup, claims: Sequence[Claim], new_key: bool) -> Verdict:
    """Apply the rule. On the first night of a `new_key`, it has no more say than the others."""
    identity, index = lookup.identity, history.index(lookup.way)
    parts = np.where(lookup.found, gather(index["part"], lookup.places), np.uint8(UNSET))
    since = gather(index["since"], lookup.places) * lookup.found
    if not (claims := [claim for claim in claims if len(claim.rows)]):
        return Verdict(parts, since, np.empty(0, int), np.empty(0, np.uint8))
    rows, said = (np.concatenate([getattr(c, name) for c in claims]) for name in ("rows", "parts"))
    recognised = np.repeat([c.recognised for c in claims], [len(c.rows) for c in claims])
    units = identity.units_of(rows)
    speaking = ~lookup.found[units]
    np.minimum.at(parts, units[speaking], said[speaking])
    dates = np.concatenate([history.index(claim.way)["since"][claim.places] for claim in claims])
    since = since.astype(np.result_type(since, dates))
    np.maximum.at(since, units[speaking], dates[speaking])
    # A key of a group does not know the group's rows one by one, so a former way may object.
    objecting = (said != parts[units]) & (speaking | new_key | ~recognised)
    torn = np.zeros(len(parts), bool)
    torn[units[objecting & speaking]] = True
    conflicts = np.union1d(rows[objecting], identity.rows_of(torn))
    parts[torn] = UNSET
    parts[units[torn[units] & recognised]] = LEFT_OUT  # or the next night would find it new
    return Verdict(parts, since, conflicts, said[objecting | torn[units]])


def former_claims(
    history: History, lookup: Lookup, unknown: Mask, new_key: bool, others: Sequence[Claim]
) -> Iterator[Claim]:
    """Ask each former key, and former values, about the rows that are `unknown` otherwise.

    A row that joins a known group is asked about too, if its entry still waits for it to return.
    The `others` claims help to tell whether a former key has become a row number.
    """
    data = lookup.data
    grouped = bool(data.keys and data.keys.repeats) and not new_key
    for number, way in enumerate(history.ways):
        if number == lookup.way or way.ignored or not way.fits(data.source.names):
            continue
        waiting = history.index(number)["rows"] == 0
        asked = unknown | (grouped and bool(waiting.any()))
        if not (asked.any() and (way.key or waiting.any())):
            continue
        asked[np.flatnonzero(~unknown)[-_TRIED_ROWS:] if way.key else []] = True
        claims = list(claims_on(data, history, number, np.flatnonzero(asked)))
        if claims and not _numbers_rows(history, lookup, claims[0], unknown, others):
            for claim in claims:
                yield claim.only(unknown[claim.rows] | (grouped & waiting[claim.places]))


def _numbers_rows(
    history: History, lookup: Lookup, claim: Claim, unknown: Mask, others: Sequence[Claim]
) -> bool:
    """Tell whether a former key has become a row number, by what it says of rows that are known."""
    units = lookup.identity.units_of(claim.rows)
    parts = gather(history.index(lookup.way)["part"], lookup.places[units])
    recognised = np.full(len(unknown), UNSET, np.uint8)
    for other in (other for other in others if other.recognised):
        recognised[other.rows] = other.parts
    parts = np.where(lookup.found[units] & ~unknown[claim.rows], parts, recognised[claim.rows])
    judged = (parts != UNSET) & (history.index(claim.way)["rows"][claim.places] > 0)
    if Identity(claim.places[judged].astype(np.uint64)).repeats:
        return False
    strays = np.count_nonzero(judged & (parts != claim.parts))
    return bool(strays > max(2, _STRAYS * np.count_nonzero(judged)))
