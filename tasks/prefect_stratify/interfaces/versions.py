"""Comparing a destination's versions, and going back to an earlier one."""

from collections.abc import Mapping
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any

from ..core.errors import StaleHistory, StratifyError
from ..core.parallel import on_threads
from ..destination import Destination, Manifest, StoredFile
from ..destination.attempts import TRIES, Attempt, sweep
from ..destination.manifest import FORMAT_VERSION, Part, Recalled
from ..destination.stamps import intact, sealed
from ..history import History, combined
from ..history.restoring import changes_to_restore
from ..history.storage import read_history
from ..history.versions import changes_between, counted_between, history_at
from ..report import Changes, Report
from ..steps.persist import recorded
from ..steps.validate import move_warnings
from ..storage import Address, Location, storage_errors
from .reading import opened


def diff(
    destination: Address,
    first: int,
    second: int,
    *,
    storage_options: Mapping[str, Any] | None = None,
    credentials: str | None = None,
) -> Changes:
    """Count the rows that the second version kept, gained, lost and moved, against the first.

    It works on pruned versions too, and gives what `report.changes` does:

        changes = ps.diff("splits/loans", 1, 2)
        print(changes.new, changes.gone, changes.moves)
    """
    store = opened(destination, storage_options, credentials)
    return changes_between(store, store.manifest(first), store.manifest(second))


def rollback(
    destination: Address,
    version: int,
    *,
    storage_options: Mapping[str, Any] | None = None,
    credentials: str | None = None,
) -> Manifest:
    """Publish an earlier version's parts again, as the next version. No key changes its part.

    Mend the source or pause its schedule first, or the next run publishes the same rows again.

        manifest = ps.rollback("splits/loans", 1)
        print(manifest.version, manifest.restores)
    """
    store = opened(destination, storage_options, credentials)
    for _ in TRIES:
        latest, wanted = store.manifest(), store.manifest(version)
        with suppress(StaleHistory), store.unless_overtaken(latest.version):
            return _restored(store, latest, wanted)
    raise StaleHistory.always(store)


def _restored(store: Destination, latest: Manifest, wanted: Manifest) -> Manifest:
    with storage_errors(f"write to {store}"):
        same = wanted.version in (latest.version, latest.restores)
        if same and len(intact(store, latest)) == len(latest.files()):
            return latest
        if len(intact(store, wanted)) < len(wanted.files()):
            raise _incomplete(store, wanted)
        stored = read_history(store, latest)
        changes = changes_to_restore(store, latest, stored, wanted, history_at(store, wanted))
        report = _report(wanted, stored, combined([stored, changes]))
        planned = wanted.model_copy(
            update={
                "format_version": FORMAT_VERSION,
                "version": changes.version,
                "parent": latest.version,
                "restores": wanted.version,
                "created": datetime.now(UTC),
                "options": wanted.options | {"restart": False, "accept": None},
                "recalled": None,
                "built_on": latest.history.checksum,
                "recent": latest.recent_with(changes.version, report),
                "report": report,
            }
        )
        sweep(store, latest.version)
        with Attempt(store, changes.version) as attempt:
            try:
                parts = sealed(_copied(store, wanted, attempt.folder), attempt.folder)
            except FileNotFoundError:  # another run is pruning it
                raise _incomplete(store, wanted) from None
            manifest = recorded(attempt, planned, changes, stored, latest)
            attempt.commit(manifest := manifest.model_copy(update={"parts": parts}))
    return manifest


def _report(wanted: Manifest, before: History, after: History) -> Report:
    """Keep what a version's report says of its parts, but not of the version before it."""
    report, old = wanted.report, wanted.recalled or Recalled()
    outdated = {*old.warnings, *old.notes, *move_warnings(report.changes)}
    note = f"This is a rollback, which restores the rows of version {wanted.version}."
    notes = [each for each in report.notes if not each.startswith(("This restarts", "This is a"))]
    return report.model_copy(
        update={
            "changes": counted_between(before, after, after),
            "warnings": [each for each in report.warnings if each not in outdated],
            "notes": [note, *(each for each in notes if each not in outdated)],
        }
    )


def _copied(store: Destination, wanted: Manifest, folder: Location) -> dict[str, Part]:
    old_folder = wanted.page.rpartition("/")[0]

    def moved(path: str) -> Location:
        return folder / path.removeprefix(f"{old_folder}/")

    def copied(file: StoredFile) -> StoredFile:
        linked = store.file(file.path).copy_to(copy := moved(file.path))
        return file.model_copy(update={"path": str(copy), "verified": linked})

    return {
        name: part.model_copy(
            update={
                "path": str(moved(part.path)),
                "files": on_threads(copied, part.files, 1 if folder.local else 16),
            }
        )
        for name, part in wanted.parts.items()
    }


def _incomplete(store: Destination, wanted: Manifest) -> StratifyError:
    reason = "some of its files are missing or damaged"
    if store.marked(wanted.version, "pruned"):
        reason = "it was pruned: `keep` deleted its data files"
    return StratifyError(
        f"Version {wanted.version} cannot be restored, because {reason}. Choose another version, "
        "or mend the source and split again."
    )
