"""Recall: what a history says about today's rows, however they have changed since."""

from dataclasses import dataclass, replace

import numpy as np

from ..core.arrays import Ints, places_among
from ..core.errors import StratifyError
from ..core.hashing import checksum, fingerprint
from ..core.parts import LEFT_OUT, UNSET
from ..dataset import FILE_CONTENT, Dataset, with_contents
from ..options import SplitSpec
from ..report import Changes
from . import guards, warning_signs
from .accounting import Accounting
from .known import NEW, RETURNED, Known
from .last_version import LastVersion
from .lookup import Claim, Lookup, look_up
from .migration import completed
from .model import History
from .night import Night
from .rekeying import Bridge, bridge, entries_of
from .rule import Verdict, decide, former_claims
from .settings import changed_columns, changed_options, last_schema, refuse_crossing


@dataclass(frozen=True, repr=False, eq=False)
class Recall:
    """`known` is for the split. The rest is for recording that split in the history afterwards."""

    known: Known
    stored: History
    history: History  # the same, with the ways that today's key needs
    lookup: Lookup  # of today's rows, in the present way
    claims: list[Claim]
    verdict: Verdict
    bridge: int  # the way that today's rows were compared with the last version's in
    churned: bool = False  # whether rows vanished and appeared that only a user could explain


def recall(data: Dataset, spec: SplitSpec, stored: History, last: LastVersion) -> Recall:
    """Look today's rows up, and fail where known rows might move unnoticed."""
    spec = data.settled(spec)
    options, schema = changed_options(stored, data, spec), last_schema(stored, last)
    found, bridged = _recalled(data, stored, last, "where" in options)
    known, accounting = found.known, bridged.accounting
    night = Night(
        data,
        spec,
        found.stored,
        last,
        schema,
        options,
        accounting,
        bridged.lookalikes,
        known.status,
    )
    accepted, columns = guards.check(night), changed_columns(schema, data.schema())
    before = stored.options.get("sizes", {})
    resized = [
        name
        for name, size in spec.parts.items()
        if name in stored.resized
        or ("sizes" in options and (before.get(name) != size or size == "rest"))
    ]
    known = replace(
        known,
        cuts={} if "time" in options else stored.cuts,
        resized=resized,
        changes=Changes(
            kept=0, new=0, returned=0, gone=accounting.gone, options=options, columns=columns
        ),
        warnings=[*accepted.values(), *warning_signs.warnings(night, accepted)],
        notes=[] if accepted else list(warning_signs.notes(night)),
    )
    churned = "vanished" in accepted and night.appeared > 0
    return replace(found, known=replace(known, digest=_digest(known)), churned=churned)


def recall_unguarded(data: Dataset, stored: History, last: LastVersion) -> Known | None:
    """Look the rows up only so that a restart can say how many of them it moves."""
    try:
        return _recalled(data, stored, last, True)[0].known
    except StratifyError:
        return None


def _recalled(
    data: Dataset, stored: History, last: LastVersion, filtered: bool
) -> tuple[Recall, Bridge]:
    stored = completed(stored, last, entries_of)
    bridged = bridge(data, stored, last)
    history, accounting = bridged.history, bridged.accounting
    if filtered:
        accounting.set_aside_excluded()
    accounting.recognise()
    lookup, new_key = accounting.lookup, history.present != stored.present
    if lookup.way != history.present:
        lookup = look_up(with_contents(data), history, history.present)
    claims = _claims(history, accounting, lookup, new_key)
    verdict = decide(history, lookup, claims, new_key)
    if new_key and data.keys:
        refuse_crossing(len(np.unique(data.keys.hashes[verdict.conflicts])), data.spec.key, stored)
    parts, status = lookup.identity.to_rows(verdict.parts), accounting.status()
    for claim in claims:
        rows = claim.rows[history.index(claim.way)["rows"][claim.places] == 0]
        status[rows[status[rows] == NEW]] = RETURNED
    parts[verdict.conflicts] = LEFT_OUT
    together = {name: _parts_of(history, name, hashes) for name, hashes in data.links.items()}
    if FILE_CONTENT in together and not lookup.identity.repeats:  # its bytes outrank its path
        parts = np.where(together[FILE_CONTENT] == UNSET, parts, together[FILE_CONTENT])
    known = Known(
        names=history.parts,
        parts=parts,
        disputed=verdict.disputed,
        status=status,
        together=together,
        entries=len(history.index())
        + new_key * int((~lookup.found & (verdict.parts != UNSET)).sum()),
        changes=Changes(kept=0, new=0, returned=0, gone=accounting.gone),
    )
    return Recall(known, stored, history, lookup, claims, verdict, accounting.lookup.way), bridged


def _claims(history: History, accounting: Accounting, lookup: Lookup, new_key: bool) -> list[Claim]:
    """Collect what every way but the present one's exact hashes says."""
    first = accounting.lookup
    claims = [claim for claim in accounting.claims if len(claim.rows)]
    if not (claims or sum(bool(way.names) for way in history.ways) > 1):
        return []
    unknown = ~first.identity.to_rows(first.found)
    if first is not lookup:
        claims = [accounting.exact_claim(), *(claim.only(unknown[claim.rows]) for claim in claims)]
    former = former_claims(history, lookup, unknown, new_key, claims)
    return claims + [claim for claim in former if claim.way != first.way]


def _parts_of(history: History, column: str, hashes: Ints) -> Ints:
    """Give each row the part that its value in a `together` column has been in."""
    parts = np.full(len(hashes), UNSET, np.uint8)
    if (number := history.way_for(column)) is not None:
        rows, places = places_among(hashes, history.index(number).hashes)
        parts[rows] = history.index(number)["part"][places]
    return parts


def _digest(known: Known) -> str:
    arrays = (known.parts, known.disputed, known.status, *known.together.values())
    changes = known.changes and known.changes.model_dump_json()
    facts = [known.names, known.entries, known.cuts, known.resized, known.warnings, known.notes]
    return fingerprint([list(map(checksum, arrays)), changes, facts])
