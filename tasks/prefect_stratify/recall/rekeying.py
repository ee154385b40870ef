"""Carrying a history over to another way of knowing rows: another key, or other columns."""

from dataclasses import replace
from functools import cache, partial
from itertools import islice, permutations

import numpy as np

from ..core import arrow
from ..core.arrays import Hashes, Ints, code_type, find, gather, places_among
from ..core.errors import StratifyError, counted, listed
from ..core.parts import LEFT_OUT, UNSET
from ..dataset import Dataset, Identity
from ..dataset.keys import key_hashes
from ..dataset.later_passes import content_hashes, fetch
from ..dataset.scan import Columns, scan
from ..steps.split import History, Known, Ledger
from ..steps.split.history import merged
from ..tables.columns import fold
from ..tables.hashes import tagged_hashes
from .aliases import tags_of
from .guards import ELSEWHERE
from .last import Rows

_TRIED_ROWS, _TRIED_NAMINGS = 500, 1000


def with_renames(history: History, data: Dataset) -> History | None:
    """A keyless history with its columns under today's names, if they are all there under some."""
    names, tags = data.source.names, tags_of(history, data)
    if not (gone := [tag for name, tag in tags.items() if not names.find(name)]):
        return history
    held, before = set(map(names.find, tags)), [name.casefold() for name, _ in history.schema]
    came = [n for n in data.source.content() if n not in held and n.casefold() not in before]
    if len(came) < len(gone):
        return None
    gone.sort(key=lambda tag: before.index(tag) if tag in before else 0)
    tags = {name: tag for name, tag in tags.items() if tag not in gone}
    rows = np.arange(data.rows)[:: data.rows // _TRIED_ROWS + 1]
    (table,) = fetch(data, rows, [*tags, *came])
    cells = {name: arrow.whole(table[name]) for name in table.column_names}
    rest = content_hashes(tags, cells) if tags else np.zeros(len(rows), np.uint64)
    word = cache(lambda tag, name: tagged_hashes(tag, cells[name], loose=True))

    def known(naming: tuple[str, ...]) -> int:
        return len(places_among(sum(map(word, gone, naming), rest), history.units)[0])

    best = max(islice(permutations(came, len(gone)), _TRIED_NAMINGS), key=known)
    if 2 * known(best) < len(rows) * min(1, history.rows.sum() / data.rows):
        return None
    return replace(history, renamed=[*history.renamed, *zip(gone, best, strict=True)])


def with_key_renamed(history: History, key: list[str]) -> History:
    """Rows that wait in a ledger may be known by those columns too."""
    new = dict(zip(map(fold, history.key), key, strict=True))

    def renamed(ledger: Ledger) -> Ledger:
        if "columns" not in ledger.about:
            return ledger
        names = {new.get(fold(name), name): tag for name, tag in ledger.about["columns"].items()}
        return replace(ledger, about={"columns": names})

    return replace(history, ledgers=[*map(renamed, history.ledgers)])


def from_rows(
    history: History, last: Rows, key: list[str], columns: list[str]
) -> tuple[History, int]:
    """The last version's rows, known by a key or else by some columns.

    Also gives how many are twins in different parts, and so cannot be told apart.
    """
    hashing = _of_key if key else partial(content_hashes, {name: name for name in columns})
    found = scan(last.extent.source, key or columns, hashing, shards=last.extent.shards())
    hashes = np.concatenate([batch.kept for batch in found])
    placed = (last.parts != LEFT_OUT) & ((hashes != 0) | (not key))
    identity, parts = Identity(hashes[placed]), last.parts[placed]
    low, high = _range_of(identity, parts)
    if key:
        _refuse_crossing(low != high, key)
    mixed, identity = (
        int(identity.sizes[low != high].sum()),
        identity if key else identity.by_occurrence,
    )
    since = np.full(len(identity.units), history.version, code_type(history.version + 1))
    begun = _begun(history, history.rows, key, columns)
    return replace(
        begun,
        units=identity.units,
        codes=parts[identity.first_rows],
        rows=identity.sizes,
        since=since,
    ), mixed


def carried(before: Known, data: Dataset, stored: History | None) -> History:
    """Today's rows as `data` knows them, with the parts that they have `before`.

    `stored` has the last version's rows, where they hold today's key.
    """
    history, identity, parts = before.history, data.identity(), before.parts
    parts = parts if before.likely is None else np.where(parts == UNSET, before.likely, parts)
    low, high = _range_of(identity, parts)
    known = low != UNSET
    crossing = known & (low != high)
    if stored:
        places, found = find(identity.units, stored.units)
        crossing |= found & known & (gather(stored.codes, places) != low)
    _refuse_crossing(crossing, data.spec.key)
    since = np.zeros(len(low), np.int32)
    if history.since is not None:
        own = before.identity.to_rows(gather(history.since, before.places) * before.found)
        since = np.maximum.reduceat(own[identity.order], identity.starts).astype(np.int32)
    units, codes, rows, since = (
        identity.units[known],
        low[known],
        identity.sizes[known],
        since[known],
    )
    if stored and stored.since is not None:
        absent = np.zeros(len(stored.units), np.uint8)
        units, codes, rows, since = merged(
            units, stored.units, (codes, stored.codes), (rows, absent), (since, stored.since)
        )
    here = np.zeros(len(history.units), np.uint8)
    here[before.places[before.found]] = 1
    begun = _begun(history, here, data.spec.key, [] if data.keys else data.columns)
    return replace(begun, units=units, codes=codes, rows=rows, since=since)


def _of_key(cells: Columns) -> Hashes:
    return key_hashes(cells, checked=False).hashes


def _begun(history: History, here: Ints, key: list[str], columns: list[str]) -> History:
    """With the units so far set aside. Those that are not `here` wait for their rows to return."""
    ledgers = [
        replace(each, rows=np.zeros_like(each.rows)) if each.about == {"key": key} else each
        for each in history.ledgers
    ]
    if history.key:
        ledgers.append(
            Ledger({"key": history.key}, history.units, history.codes, (here > 0).view(np.uint8))
        )
    elif (absent := here == 0).any():
        names = {dict(history.renamed).get(tag, tag): tag for tag in history.columns}
        ledgers.append(
            Ledger({"columns": names}, history.units[absent], history.codes[absent], here[absent])
        )
    options = history.options | {"key": key}
    return replace(
        history,
        options=options,
        columns=columns,
        seconds=None,
        details=(),
        renamed=(),
        ledgers=ledgers,
    )


def _range_of(identity: Identity, parts: Ints) -> tuple[Ints, Ints]:
    """The first and last part that each unit's rows have. The first is UNSET if they have none."""
    ordered, starts = parts[identity.order], identity.starts
    return np.minimum.reduceat(ordered, starts), np.maximum.reduceat(
        ordered * (ordered != UNSET), starts
    )


def _refuse_crossing(crossing: Ints, key: list[str]) -> None:
    if count := int(crossing.sum()):
        raise StratifyError(
            f"By the new key {listed(key)}, {counted(count, 'key is', 'keys are')} in two parts "
            f"already, and known rows keep their parts. Keep the old key. Or {ELSEWHERE}."
        )
