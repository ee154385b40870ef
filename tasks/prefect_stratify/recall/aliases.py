"""The other hashes that a history may know a row by: another spelling, or a former key."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np
import pyarrow as pa

from ..core import arrow
from ..core.arrays import Hashes, Ints, Sieve, places_among, starts_of
from ..dataset import Dataset, Identity
from ..dataset.keys import key_hashes
from ..dataset.later_passes import content_hashes, fetch
from ..steps.split import History

Respelling = Callable[[pa.Array], pa.Array]


def tags_of(history: History, data: Dataset) -> dict[str, str]:
    """For each column that keyless rows are known by, from its name here to the history's."""
    return tags_among(history, data.source.names.find)


def tags_among(history: History, held: Callable[[str], object]) -> dict[str, str]:
    renamed = {tag: name for tag, name in history.renamed if held(name)}
    return {renamed.get(tag, tag): tag for tag in history.columns}


def by_spelling(folded: Hashes, history: History) -> Iterator[tuple[Ints, Ints]]:
    """Which of some folded keys the history knows in another spelling, and where."""
    yield places_among(folded, history.units)
    if history.seconds is not None:
        hits = Sieve(folded).found_in(history.seconds)
        hits = hits[np.lexsort((history.rows[hits] == 0, history.seconds[hits]))]
        which, places = places_among(folded, history.seconds[hits])
        yield which, hits[places]


def otherwise_known(
    data: Dataset, history: History, identity: Identity, seconds: Hashes | None, unknown: Ints
) -> Iterator[tuple[Ints, Ints, Ints | None]]:
    """Some unknown units, their parts, and their places if those are among the history's own."""
    if data.keys and (seconds is not None or history.seconds is not None):
        for which, places in by_spelling(
            (identity.units if seconds is None else seconds)[unknown], history
        ):
            yield unknown[which], history.codes[places], places
    own: dict[str, Any] = (
        {"key": data.spec.key} if data.keys else {"columns": tags_of(history, data)}
    )
    for respell in _misreadings(history, data, _names_in(own)):
        which, places = places_among(
            _hashed(data, identity.first_rows[unknown], own, respell), history.units
        )
        yield unknown[which], history.codes[places], places
    for ledger in history.ledgers:
        names = _names_in(ledger.about)
        if names and not ledger.rows.all() and all(map(data.source.names.find, names)):
            hashes = _hashed(data, identity.first_rows[unknown], ledger.about, arrow.plain)
            which, places = places_among(hashes, ledger.units)
            waiting = ledger.rows[places] == 0  # the others were carried over to today's key
            yield unknown[which[waiting]], ledger.codes[places[waiting]], None


def _names_in(about: Mapping[str, Any]) -> list[str]:
    return list(about.get("key") or about.get("columns") or ())


def _hashed(data: Dataset, rows: Ints, about: Mapping[str, Any], respell: Respelling) -> Hashes:
    order, names = np.argsort(rows), _names_in(about)
    (table,) = fetch(data, rows[order], names)
    cells = {name: respell(arrow.plain(arrow.whole(table[name]))) for name in names}
    if "key" in about:
        return key_hashes(cells, checked=False).hashes[order.argsort()]
    return Identity(content_hashes(about["columns"], cells)).by_occurrence.hashes[order.argsort()]


def _misreadings(history: History, data: Dataset, names: list[str]) -> Iterator[Respelling]:
    """The ways in which format 1 hashed these columns otherwise."""
    if not history.misread:
        return
    kinds = data.source.declared(data.source.names.require_all(names, data.source.place)).types
    if any(map(pa.types.is_decimal, kinds)):
        yield lambda cells: cells.cast(pa.string()) if pa.types.is_decimal(cells.type) else cells
    if "cp1252" in history.misread:
        yield _as_cp1252


def _as_cp1252(cells: pa.Array) -> pa.Array:
    if not arrow.is_text(cells.type):
        return cells
    data, starts = arrow.bytes_of(cells)
    letters = bytes(range(256)).decode("cp1252", "replace")
    widths = np.array([len(letter.encode()) for letter in letters], np.uint8)
    misread = arrow.slices(
        data.tobytes().decode("cp1252", "replace").encode(), starts_of(widths[data])[starts]
    )
    return arrow.null_where(misread, arrow.to_numpy(cells.is_null()))
