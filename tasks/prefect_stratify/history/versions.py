"""Two versions' histories, set against each other."""

from dataclasses import replace

import numpy as np

from ..core.arrays import Ints, find, gather, places_among
from ..core.errors import StratifyError
from ..core.parts import by_names
from ..destination import Destination, Manifest
from ..destination.versions import DamagedDestination
from ..options import AuditSpec
from ..report import Changes
from ..tables.columns import fold
from .known import moves_between
from .last_version import PublishedParts
from .links import linked
from .migration import outlines_from
from .model import History, Index, Way
from .rekeying import entries_of
from .settings import changed_columns
from .storage import read_history


def history_at(store: Destination, manifest: Manifest) -> History:
    """Read a version's history. An old format's may be gone, and is then made from its parts."""
    try:
        return read_history(store, manifest)
    except DamagedDestination:
        if manifest.history_files or manifest.version == max(store.versions()):
            raise
    if not (rows := PublishedParts(store, manifest).rows):
        raise StratifyError(
            f"Version {manifest.version} of {store} is from a release that kept no history of "
            "earlier versions, and its rows are not at hand. Choose a later version."
        )
    key, columns = manifest.options["key"], rows.extent.source.content()
    history = History(
        version=manifest.version,
        options=AuditSpec.among(manifest.options).lasting(),
        parts=list(manifest.parts),
        targets=outlines_from(manifest.report),
    ).under(Way(key=key) if key else Way(columns={name: name for name in columns}))
    return history.with_entries(history.present, entries_of(history, rows, history.way)[0])


def continues(store: Destination, later: Manifest, earlier: Manifest) -> bool:
    """Tell whether one version's history goes on from another's, with the same ways' numbers."""
    return bool(earlier.history_files) and _without_restart(store, later, earlier)


def _without_restart(store: Destination, later: Manifest, earlier: Manifest) -> bool:
    return all(store.manifest(n).parent for n in range(earlier.version + 1, later.version + 1))


def hash_alike(one: Way, other: Way) -> bool:
    """Tell whether two ways give a row the same hash."""
    return [*map(fold, one.key), *sorted(one.columns.values())] == [
        *map(fold, other.key),
        *sorted(other.columns.values()),
    ]


def changes_between(store: Destination, first: Manifest, second: Manifest) -> Changes:
    """Count what the second version has kept, gained, lost and moved, against the first."""
    recorded = second.report.changes
    if second.parent == first.version and recorded and (recorded.moves or not recorded.moved):
        return recorded
    old, new = history_at(store, first), history_at(store, second)
    earlier, later = sorted((first, second), key=lambda manifest: manifest.version)
    links = (new if later is second else old) if _without_restart(store, later, earlier) else None
    if links and not earlier.history_files:
        old, new = _numbered_as(links, old), _numbered_as(links, new)
    if hash_alike(old.way, new.way) or (links and old.present == new.present):
        return counted_between(old, new, links)
    # The links follow edits but not a group's single rows, and hashing the rows again the reverse.
    found = []
    if links and max(each.index()["rows"].max() for each in (old, new)) == 1:
        found.append(counted_between(old, new, links))
    if rehashed := _under(new.way, store, first, old):
        found.append(counted_between(rehashed, new, None))
    if rehashed := _under(old.way, store, second, new):
        found.append(counted_between(old, rehashed, None))
    if not found:
        raise StratifyError(
            f"Versions {first.version} and {second.version} know their rows by different "
            "columns, and cannot be matched. Compare each version between them with the next."
        )
    return max(found, key=lambda changes: changes.kept)


def _numbered_as(other: History, history: History) -> History:
    """Give a history that was made from an old format's parts the way's number in another."""
    alike = [at for at, way in enumerate(other.ways) if hash_alike(way, history.way)]
    if history.present in alike:
        return history
    ways = [*other.ways, history.way]
    number = alike[0] if alike else len(other.ways)
    return replace(history, ways=ways, present=number, indexes={str(number): history.index()})


def counted_between(old: History, new: History, links: History | None) -> Changes:
    """Pair entries by their hashes and, where rows were edited or rekeyed, by the `links`."""
    before, after = old.index().take(old.index()["rows"] > 0), new.index()
    alike = hash_alike(old.way, new.way) or old.present == new.present
    targets, found = find(before.hashes, after.hashes)
    found &= (gather(after["rows"], targets) > 0) & alike
    targets = np.where(found, targets, -1)
    if links:
        open_ = np.setdiff1d(np.flatnonzero(after["rows"]), targets)
        here = after.hashes[after["rows"] > 0]
        for way, hashes, entries in linked(links, new.present, after.hashes[open_], open_, here):
            which, places = places_among(
                hashes if way == old.present else hashes[:0], before.hashes
            )
            targets[places] = np.where(targets[places] < 0, entries[which], targets[places])
    paired, rows = np.flatnonzero(targets >= 0), after["rows"].astype(np.int64)
    kept = np.minimum(rows, _totals(targets[paired], before["rows"][paired], len(after)))
    places, known = find(after.hashes, old.index().hashes)
    returned = known & (kept == 0) & (rows > 0) & alike
    parts = gather(old.index()["part"], places)
    parts[targets[paired]] = before["part"][paired]
    staying = kept + rows * returned
    moved = np.flatnonzero((by_names(parts, old.parts, new.parts) != after["part"]) & (staying > 0))
    return Changes(
        kept=kept.sum(),
        new=(rows - staying).sum(),
        returned=rows[returned].sum(),
        gone=before["rows"].sum() - kept.sum(),
        recognised=(kept.sum() - kept[targets[found]].sum()) * alike,
        moved=staying[moved].sum(),
        moves=moves_between(
            old.parts, parts[moved], new.parts, after["part"][moved], staying[moved]
        ),
        options={
            name: (old.options[name], value)
            for name, value in new.options.items()
            if old.options.get(name, value) != value
        },
        columns=changed_columns(old.schema, new.schema),
    )


def _totals(places: Ints, values: Ints, count: int) -> Ints:
    return np.bincount(places, values, count).astype(np.int64)


def _under(way: Way, store: Destination, manifest: Manifest, history: History) -> History | None:
    """Hash a version's rows in another way, if they are at hand and it tells their parts apart."""
    rows = PublishedParts(store, manifest).rows
    if not (rows and way.fits(rows.extent.source.names)):
        return None
    try:
        entries: Index = entries_of(history, rows, way)[0]
    except StratifyError:
        return None
    return replace(history, ways=[way], present=0, indexes={"0": entries})
