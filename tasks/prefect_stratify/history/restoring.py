"""The history after a rollback: an earlier version's rows are present again, and no key moves."""

from dataclasses import replace

import numpy as np

from ..core.arrays import find, gather
from ..core.errors import StratifyError, counted, listed
from ..core.parts import by_names
from ..destination import Destination, Manifest
from ..tables.columns import fold
from .model import SAMPLE, History, Index, overlaid
from .versions import continues, hash_alike


def changes_to_restore(
    store: Destination, latest: Manifest, stored: History, wanted: Manifest, then: History
) -> History:
    """Describe that history, with only the entries that change, or refuse the rollback."""
    _refuse_other_options(latest, wanted)
    ways, present = list(stored.ways), stored.present
    if continues(store, latest, wanted):
        ways[: len(then.ways)], present = then.ways, then.present
    elif hash_alike(stored.way, then.way):
        ways[present] = replace(then.way, misread=stored.way.misread)
    else:
        raise refusal(wanted, "the columns that identify a row have changed")
    index, rows = stored.index(present), then.index().take(then.index()["rows"] > 0)
    places, found = find(rows.hashes, index.hashes)
    parts = by_names(rows["part"], then.parts, stored.parts)
    if moved := int(rows["rows"][found & (gather(index["part"], places) != parts)].sum()):
        raise refusal(
            wanted, f"{counted(moved, 'of its rows has', 'of its rows have')} changed part"
        )
    if present != stored.present:  # no link may tell of a move in the other way
        for manifest in map(store.manifest, range(wanted.version + 1, latest.version + 1)):
            if manifest.report.changes and manifest.report.changes.moved:
                raise refusal(wanted, f"rows changed part in version {manifest.version}")
    version = latest.version + 1
    since = np.where(found, gather(index["since"], places), np.int32(version))
    indexes = {str(way): _all_absent(stored.index(way)) for way in (stored.present, present)}
    indexes[str(present)] = overlaid(
        [indexes[str(present)], rows.take(slice(None), part=parts, since=since)]
    )
    indexes[SAMPLE] = then.index(SAMPLE)
    fixed = {name: stored.options[name] for name in ("seed", "folds") if name in stored.options}
    return replace(
        then,
        version=version,
        options={**then.options, **fixed},
        parts=stored.parts,
        ways=ways,
        present=present,
        indexes={name: stored.index(name).lacking(each) for name, each in indexes.items()},
    )


def refusal(wanted: Manifest, reason: str) -> StratifyError:
    return StratifyError(
        f"Version {wanted.version} cannot be restored, because {reason} since, and a rollback "
        f"never moves a key. You can still read it, with version={wanted.version}. To replace "
        "the latest version, mend the source and split again."
    )


def _refuse_other_options(latest: Manifest, wanted: Manifest) -> None:
    now, then = (each.options["key"] for each in (latest, wanted))
    if list(map(fold, now)) != list(map(fold, then)):
        change = f"from {listed(then) or 'none'} to {listed(now) or 'none'}"
        raise refusal(wanted, f"`key` has changed {change}")
    if latest.parts.keys() != wanted.parts.keys():
        raise refusal(wanted, f"the parts have become {listed(list(latest.parts))}")


def _all_absent(index: Index) -> Index:
    return index.take(index["rows"] > 0, rows=0)
