"""Which part a key is in, and since when."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from ..core import arrow
from ..core.arrays import Hashes, Ints, places_among
from ..core.errors import StratifyError, listed, quoted
from ..dataset import Identity
from ..dataset.keys import Keys, key_hashes
from ..dataset.later_passes import spelling_hashes
from ..destination import Destination, Manifest
from ..destination.reading import read_part
from ..steps.persist.history_file import read_history
from ..steps.split import History
from ..tables.columns import Names
from ..tables.formats.assignment import refuse_unfit
from .aliases import by_spelling


@dataclass
class Whereabouts:
    part: str
    since: int | None
    present: bool  # in the latest version


def assignment_of(store: Destination, manifest: Manifest) -> pa.Table:
    refuse_unfit(manifest.options["key"], ("part", "since"))
    keys, hashes, codes = _keys_in(store, manifest)
    since = _since(store, manifest, hashes, codes)
    parts = arrow.texts(list(manifest.parts)).cast(pa.string()).take(arrow.from_numpy(codes))
    return keys.append_column("part", parts).append_column(
        "since", arrow.from_numpy(since, since > 0)
    )


def whereabouts(store: Destination, keys: Sequence[str]) -> Iterator[Whereabouts | None]:
    """Of keys as they are typed, with commas between their columns. None for one never seen."""
    history = read_history(store, store.manifest())
    if not history.key:
        raise StratifyError(f"{store} was split without a `key`, so there is none to look up.")
    for key in keys:
        found = (_place(history, _words(cells)) for cells in _readings(history, key))
        if (at := next((each for each in found if each is not None), None)) is None:
            yield None
            continue
        since = None if history.since is None else int(history.since[at]) or None
        yield Whereabouts(history.parts[history.codes[at]], since, bool(history.rows[at]))


def _readings(history: History, key: str) -> Iterator[list[pa.Array]]:
    """A key's cells as text, and then with the times and flags that their columns hold."""
    texts = key.split(",") if history.key[1:] else [key]
    if len(texts) != len(history.key):
        raise StratifyError(
            f"The key is {listed(history.key)}, but {quoted(key)} is not {len(history.key)} "
            "values. Put commas between them."
        )
    cells = [arrow.texts([text]) for text in texts]
    yield cells
    kinds = dict(history.schema)
    for at, name in enumerate(history.key):
        kind = kinds.get(Names(kinds).find(name) or "", "")
        for typed in (pa.timestamp("us"), pa.timestamp("us", "UTC"), pa.bool_()):
            if kind.startswith("bool" if typed == pa.bool_() else ("date", "timestamp")):
                with suppress(pa.ArrowException):
                    cells[at] = cells[at].cast(typed)
                    break
    yield cells


def _place(history: History, keys: Keys) -> int | None:
    folded = keys.hashes if keys.folded is None else keys.folded
    found = (places_among(keys.hashes, history.units), *by_spelling(folded, history))
    return next((int(places[0]) for _, places in found if len(places)), None)


def _words(cells: Sequence[pa.Array]) -> Keys:
    return key_hashes({str(at): each for at, each in enumerate(cells)}, checked=False)


def _keys_in(store: Destination, manifest: Manifest) -> tuple[pa.Table, Hashes, Ints]:
    """Each spelling of a version's keys once, its hash and its part."""
    key = manifest.options["key"]
    tables = [read_part(store, manifest, name, key) for name in manifest.parts]
    codes = np.repeat(np.arange(len(tables), dtype=np.uint8), list(map(len, tables)))
    keys = pa.concat_tables(tables).replace_schema_metadata()
    keys = keys.select(Names(keys.column_names).require_all(key, "the part"))
    keys = keys.cast(pa.schema(map(arrow.without_views, keys.schema)))
    columns = dict(zip(keys.column_names, map(arrow.whole, keys.columns), strict=True))
    hashes, identity = _words(list(columns.values())).hashes, Identity(spelling_hashes(columns))
    if not identity.repeats:
        return keys, hashes, codes
    rows = np.sort(identity.first_rows)
    return keys.take(arrow.from_numpy(rows)), hashes[rows], codes[rows]


def _since(store: Destination, manifest: Manifest, hashes: Hashes, codes: Ints) -> Ints:
    """The latest history knows it for keys that have stayed put. Earlier parts tell the rest."""
    if manifest.parent is None:
        return np.full(len(hashes), manifest.version, np.int64)
    since, latest = np.zeros(len(hashes), np.int64), store.manifest()
    line = latest
    while line.parent and line.version > manifest.version:
        line = store.manifest(line.parent)
    if (
        line.version == manifest.version
        and (history := read_history(store, latest)).since is not None
    ):
        rows, places = places_among(hashes, history.units)
        own = history.since[places]
        since[rows] = np.where(own <= manifest.version, own, 0)
    if len(rows := np.flatnonzero(since == 0)):
        since[rows] = _walked_back(store, manifest, hashes[rows], codes[rows])
    return since


def _walked_back(store: Destination, manifest: Manifest, hashes: Hashes, codes: Ints) -> Ints:
    names, key = np.array(list(manifest.parts))[codes], manifest.options["key"]
    since, searching = np.full(len(hashes), manifest.version, np.int64), np.ones(len(hashes), bool)
    while manifest.parent and searching.any():
        manifest = store.manifest(manifest.parent)
        if manifest.options["key"] != key or store.marked(manifest.version, "pruned"):
            since[searching] = 0
            break
        _, theirs, parts = _keys_in(store, manifest)
        order = theirs.argsort()
        rows, places = places_among(hashes, theirs[order])
        searching[rows[np.array(list(manifest.parts))[parts[order[places]]] != names[rows]]] = False
        since[rows[searching[rows]]] = manifest.version
    return since
