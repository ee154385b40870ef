"""Publishing a version, or finding that the latest one already is this split."""

from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime

from ...core.arrays import tally
from ...core.errors import StaleHistory, StratifyError, ValidationFailed
from ...core.parts import UNSET
from ...destination import Destination, Manifest
from ...destination.attempts import Attempt, prune, sweep
from ...destination.manifest import NO_FILE, Part, Recalled
from ...destination.reuse import Reuse
from ...destination.stamps import intact, listed_files, sealed
from ...history import History, changes_after, write_history
from ...options import Writing
from ...report import Changes, Report
from ...storage import Location, storage_errors
from ...tables import Output, format_of, output_for
from ..load import Loaded, loaded_for
from ..split import ALGORITHM, Assignment
from ..validate import restarted, unexplained_moves
from .writing import write_parts


def persist(
    data: Loaded, assignment: Assignment, report: Report, destination: Location, writing: Writing
) -> Manifest:
    """Publish a version, or return the latest if it already is this split."""
    data = loaded_for(data, assignment.spec, destination)
    baseline = data.baseline
    assert baseline
    store, repeats = baseline.store, baseline.repeats
    with store.unless_overtaken(baseline.head.version):
        _refuse_mismatch(data, assignment, report, store)
    if manifest := baseline.standing(writing):
        data.source.verify()
        return unchanged(store, manifest, writing)
    if repeats and baseline.parent:
        all_kept = Changes(kept=report.rows, new=0, returned=0, gone=0)
        report = report.model_copy(update={"changes": all_kept})
    elif baseline.spec.restart and baseline.head.version and not repeats:
        report = restarted(report, baseline.before_restart(data), assignment)
    format = writing.format or format_of(data.source)
    output = output_for(data.source, format, data.codes, data.spec.key)
    planned = _planned(data, assignment, report, output)
    with storage_errors(f"write to {store}"):
        if writing.dry_run:
            data.source.verify()
            if repeats and repeats.format == format and baseline.history:
                return repeats.without_files() if _only_lost_files(store, repeats) else planned
            return planned
        sweep(store, baseline.head.version)
        with Attempt(store, baseline.head.version + 1) as attempt:
            with store.unless_overtaken(baseline.head.version), storage_errors(f"write to {store}"):
                manifest = _write(attempt, planned, data, assignment, output)
            data.source.verify()
            if repeats and baseline.history and _restore(store, repeats, manifest):
                return repeats
            attempt.commit(manifest)
        if writing.keep:
            prune(store, manifest.version, writing.keep)
    return manifest


def unchanged(store: Destination, latest: Manifest, writing: Writing) -> Manifest:
    """End a run that has nothing to publish. It still clears up and prunes."""
    if writing.dry_run:
        return latest.without_files()
    with storage_errors(f"write to {store}"):
        sweep(store, latest.version)
        if writing.keep:
            prune(store, latest.version, writing.keep)
    return latest


def _refuse_mismatch(
    data: Loaded, assignment: Assignment, report: Report, store: Destination
) -> None:
    if not report.passed:
        raise ValidationFailed(report)
    sizes = dict(zip(assignment.names, tally(assignment.parts, UNSET + 1).tolist(), strict=False))
    if assignment.made_from != data.order_hash or sizes != report.sizes():
        raise StratifyError(
            "The data, the assignment and the report do not belong together. "
            "Pass persist what the other four steps made from one source."
        )
    if assignment.built_on != (data.known and data.known.digest):
        raise StaleHistory(
            f"The assignment was not built on the current history of {store}, so rows could "
            "move. Pass `destination` to stratified_split, and split again."
        )
    if failures := unexplained_moves(data.known, assignment):
        raise ValidationFailed(report.model_copy(update={"passed": False, "failures": failures}))


def _planned(data: Loaded, assignment: Assignment, report: Report, output: Output) -> Manifest:
    """Describe the next version, all but its files."""
    assert data.baseline
    parent, version = data.baseline.parent, data.baseline.head.version + 1
    recalled = Recalled(
        digest=assignment.built_on, warnings=assignment.warnings, notes=assignment.notes
    )
    return Manifest.model_validate(
        {
            "algorithm": ALGORITHM,
            "version": version,
            "parent": parent.version if parent else None,
            "created": datetime.now(UTC),
            "destination": str(data.baseline.store),
            "sources": data.source.described(),
            "content_hash": data.content_hash,
            "table_version": data.source.table_version,
            "options": assignment.spec.as_json(),
            "rows": report.rows,
            "left_out": report.left_out,
            "format": output.format,
            "source_format": format_of(data.source),
            "text": output.stored,
            "parts": {
                name: Part(path="", rows=rows, checksum="", files=[])
                for name, rows in report.sizes().items()
            },
            "history": NO_FILE,
            "recalled": None if assignment.adopted else recalled,
            "built_on": parent.history.checksum if parent else None,
            "page": "",
            "recent": parent.recent_with(version, report) if parent else {version: report.sizes()},
            "report": report,
        }
    )


def _write(
    attempt: Attempt, planned: Manifest, data: Loaded, assignment: Assignment, output: Output
) -> Manifest:
    assert data.baseline
    store, parent = attempt.destination, data.baseline.parent

    def write_the_rest() -> Manifest:
        sampled = output.once_per_key
        changes = changes_after(data.recall, data, assignment, attempt.version, sampled=sampled)
        before = data.recall.stored if data.recall else None
        return recorded(attempt, planned, changes, before, parent)

    with ThreadPoolExecutor(1) as aside:
        manifest = aside.submit(write_the_rest)
        reuse = Reuse(data.extents[0], output, store, data.baseline.head.latest)
        parts, shards = write_parts(data, assignment, output, attempt.folder, reuse)
    written = {"parts": sealed(parts, attempt.folder), "shards": shards, "text": output.stored}
    return manifest.result().model_copy(update=written | {"created": datetime.now(UTC)})


def recorded(
    attempt: Attempt,
    planned: Manifest,
    changes: History,
    before: History | None,
    parent: Manifest | None,
) -> Manifest:
    """Write a version's history and its page, and add them to its manifest."""
    log, files = write_history(changes, before, parent, attempt.destination, attempt.name)
    (page := attempt.folder / "report.html").write(planned.html().encode())
    return planned.model_copy(update={"history": log, "history_files": files, "page": str(page)})


def _only_lost_files(store: Destination, latest: Manifest) -> bool:
    """Tell whether all the files that a version still has are as they were published."""
    there = listed_files(store.file(latest.page).parent)
    return len(intact(store, latest)) == sum(file.path in there for file in latest.files())


def _restore(store: Destination, latest: Manifest, fresh: Manifest) -> bool:
    """Move the files that the latest version has lost out of a fresh copy of it.

    If the copy's bytes differ, as after an upgrade of Arrow, or a file was changed and not
    deleted, the copy becomes the next version instead.
    """
    if [file.checksum for file in latest.files()] != [file.checksum for file in fresh.files()]:
        return False
    if not _only_lost_files(store, latest):
        return False
    there = listed_files(store.file(latest.page).parent)
    for old, new in zip(latest.files(), fresh.files(), strict=True):
        if old.path not in there:
            store.file(new.path).move_to(store.file(old.path))
    if latest.page not in there:
        store.file(latest.page).write(latest.html().encode())
    return True
