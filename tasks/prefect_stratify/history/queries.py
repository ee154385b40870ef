"""Which part a key is in, and since when."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache

import numpy as np
import pyarrow as pa

from ..core import arrow
from ..core.arrays import Hashes, Ints, places_among
from ..core.errors import StratifyError, listed, quoted
from ..core.parts import LEFT_OUT
from ..dataset import Identity
from ..dataset.later_passes import spelling_hashes
from ..destination import Destination, Manifest
from ..destination.reading import read_part
from ..destination.versions import DamagedDestination
from ..tables.columns import Names, fold
from ..tables.formats.assignment import refuse_unfit
from .lookup import Hashed, by_spelling, hashed
from .model import History, Way
from .storage import read_history
from .versions import history_at


@dataclass
class Whereabouts:
    part: str
    since: int | None
    present: bool  # in the version that was asked about
    earlier: list[tuple[str, int | None, int]] = field(default_factory=list)
    """The other parts that it has been in, each with its first and last version, newest first."""


def assignment_of(store: Destination, manifest: Manifest) -> pa.Table:
    refuse_unfit(manifest.options["key"], ("part", "since"))
    keys, hashes, codes = _keys_in(store, manifest)
    since = _since(store, manifest, hashes, codes)
    parts = arrow.texts(list(manifest.parts)).cast(pa.string()).take(arrow.from_numpy(codes))
    return keys.append_column("part", parts).append_column(
        "since", arrow.from_numpy(since, since > 0)
    )


def whereabouts(
    store: Destination, keys: Sequence[str], version: int | None = None
) -> Iterator[Whereabouts | None]:
    """Look up keys as they are typed, with commas between their columns. None is for a stranger.

    Without a `version`, the earlier ones are searched too.
    """
    history = history_at(store, store.manifest(version))
    if not history.way.key:
        raise StratifyError(f"{store} was split without a `key`, so there is none to look up.")
    at = cache(lambda number: history_at(store, store.manifest(number)))

    def look(among: History, key: str) -> Whereabouts | None:
        found = (_found(among, history.way, _hashes(cells)) for cells in _readings(history, key))
        return next(filter(None, found), None)

    for key in keys:
        now = then = look(history, key)
        with suppress(StratifyError):  # the oldest histories may be gone
            while version is None and now and then and (last := (then.since or 1) - 1):
                part, then = then.part, look(at(last), key)
                if then and then.part != part:
                    now.earlier.append((then.part, then.since, last))
                elif then and now.earlier:
                    now.earlier[-1] = (part, then.since, now.earlier[-1][2])
        yield now


def _readings(history: History, key: str) -> Iterator[list[pa.Array]]:
    """Give a key's cells as text, and then with the times and flags that their columns hold."""
    texts = key.split(",") if history.way.key[1:] else [key]
    if len(texts) != len(history.way.key):
        raise StratifyError(
            f"The key is {listed(history.way.key)}, but {quoted(key)} is not "
            f"{len(history.way.key)} values. Put commas between them."
        )
    cells = [arrow.texts([text]) for text in texts]
    yield cells
    kinds = dict(history.schema)
    for at, name in enumerate(history.way.key):
        kind = kinds.get(Names(kinds).find(name) or "", "")
        for typed in (pa.timestamp("us"), pa.timestamp("us", "UTC"), pa.bool_()):
            if kind.startswith("bool" if typed == pa.bool_() else ("date", "timestamp")):
                with suppress(pa.ArrowException):
                    cells[at] = cells[at].cast(typed)
                    break
    yield cells


def _found(history: History, like: Way, key: Hashed) -> Whereabouts | None:
    """Look in each index that the same key has had, the newest first."""
    for number, way in reversed(list(enumerate(history.ways))):
        index = history.index(number)
        if list(map(fold, way.key)) == list(map(fold, like.key)):
            found = (places_among(key.exact, index.hashes), by_spelling(key.folded, index))
            for at in np.concatenate([places for _, places in found]).tolist():
                if (part := index["part"][at]) != LEFT_OUT:
                    present = number == history.present and bool(index["rows"][at])
                    since = int(index["since"][at]) or None
                    return Whereabouts(history.parts[part], since, present)
    return None


def _hashes(cells: Sequence[pa.Array]) -> Hashed:
    columns = {str(at): column for at, column in enumerate(cells)}
    return hashed(Way(key=list(columns)), columns)


def _keys_in(store: Destination, manifest: Manifest) -> tuple[pa.Table, Hashes, Ints]:
    """Read each spelling of a version's keys once, its hash and its part."""
    key = manifest.options["key"]
    tables = [read_part(store, manifest, name, key) for name in manifest.parts]
    codes = np.repeat(np.arange(len(tables), dtype=np.uint8), list(map(len, tables)))
    keys = pa.concat_tables(tables).replace_schema_metadata()
    keys = keys.select(Names(keys.column_names).require_all(key, "the part"))
    keys = keys.cast(pa.schema(map(arrow.without_views, keys.schema)))
    columns = dict(zip(keys.column_names, map(arrow.whole, keys.columns), strict=True))
    hashes, identity = _hashes(list(columns.values())).exact, Identity(spelling_hashes(columns))
    if not identity.repeats:
        return keys, hashes, codes
    rows = np.sort(identity.first_rows)
    return keys.take(arrow.from_numpy(rows)), hashes[rows], codes[rows]


def _since(store: Destination, manifest: Manifest, hashes: Hashes, codes: Ints) -> Ints:
    """Ask the version's history or, if that is gone, a later one. Earlier parts tell the rest."""
    since, later = np.zeros(len(hashes), np.int64), manifest
    while manifest.parent and later.parent:
        with suppress(DamagedDestination):
            index = read_history(store, later).index()
            rows, places = places_among(hashes, index.hashes)
            since[rows] = index["since"][places] * (index["since"][places] <= manifest.version)
            break
        if later.version == max(store.versions()):
            break
        later = store.manifest(later.version + 1)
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
