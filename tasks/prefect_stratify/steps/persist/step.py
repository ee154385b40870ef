"""Publishing a version, or finding that the latest one already is this split."""

from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime

from ...core.arrays import tally
from ...core.errors import StaleHistory, StratifyError, ValidationFailed
from ...core.parts import UNSET
from ...destination import Destination, Manifest, StoredFile
from ...destination.attempts import Attempt, prune, sweep
from ...destination.manifest import Recalled
from ...destination.reuse import Reuse
from ...destination.stamps import intact, listed_files, sealed
from ...history import changes_after, write_history
from ...options import Writing
from ...report import Changes, Report
from ...storage import Location, storage_errors
from ...tables import Output, format_of, output_for
from ..load import Loaded, loaded_for
from ..split import ALGORITHM, Assignment
from ..validate import restarted, unexplained_moves
from .writing import write_parts

_RECENT_VERSIONS = 12


def persist(
    data: Loaded, assignment: Assignment, report: Report, destination: Location, writing: Writing
) -> Manifest:
    """Publish a version, or return the latest if it already is this split."""
    data = loaded_for(data, assignment.spec, destination)
    baseline = data.baseline
    assert baseline
    store, repeats = baseline.store, baseline.repeats
    with baseline.unless_overtaken():
        _refuse_mismatch(data, assignment, report, store)
    if manifest := baseline.standing(writing):
        data.source.verify()
        tidy(store, manifest.version, writing)
        return manifest
    if repeats and baseline.parent:
        unchanged = Changes(kept=report.rows, new=0, returned=0, gone=0)
        report = report.model_copy(update={"changes": unchanged})
    elif baseline.spec.restart and baseline.head.version and not repeats:
        report = restarted(report, baseline.before_restart(data), assignment)
    format = writing.format or format_of(data.source)
    output = output_for(data.source, format, data.codes, data.spec.key)
    with storage_errors(f"write to {store}"):
        sweep(store, baseline.head.version)
        with Attempt(store, baseline.head.version + 1) as attempt:
            with baseline.unless_overtaken(), storage_errors(f"write to {store}"):
                manifest = _write(attempt, data, assignment, report, output)
            data.source.verify()
            if repeats and baseline.history and _restore(store, repeats, manifest):
                return repeats
            attempt.commit(manifest)
        if writing.keep:
            prune(store, manifest.version, writing.keep)
    return manifest


def tidy(store: Destination, latest: int, writing: Writing) -> None:
    """What even a run that publishes nothing does."""
    with storage_errors(f"write to {store}"):
        sweep(store, latest)
        if writing.keep:
            prune(store, latest, writing.keep)


def _refuse_mismatch(
    data: Loaded, assignment: Assignment, report: Report, store: Destination
) -> None:
    if not report.passed:
        raise ValidationFailed(report)
    sizes = dict(zip(assignment.names, tally(assignment.parts, UNSET + 1).tolist(), strict=False))
    reported = {name: part.rows for name, part in report.parts.items()}
    if assignment.made_from != data.order_hash or sizes != reported:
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


def _write(
    attempt: Attempt, data: Loaded, assignment: Assignment, report: Report, output: Output
) -> Manifest:
    assert data.baseline
    store, parent, page = attempt.destination, data.baseline.parent, attempt.folder / "report.html"
    earlier = sorted(parent.recent.items())[1 - _RECENT_VERSIONS :] if parent else []
    recent = {**dict(earlier), attempt.version: {n: part.rows for n, part in report.parts.items()}}

    def write_the_rest() -> tuple[StoredFile, list[StoredFile]]:
        changes = changes_after(data.recall, data, assignment, attempt.version)
        before = data.recall.stored if data.recall else None
        stored = write_history(changes, before, parent, store, attempt.name)
        page.write(report.html(f"{store.root.name}, version {attempt.version}", recent).encode())
        return stored

    with ThreadPoolExecutor(1) as aside:
        stored_history = aside.submit(write_the_rest)
        reuse = Reuse(data.extents[0], output, store, data.baseline.head.latest)
        parts, shards = write_parts(data, assignment, output, attempt.folder, reuse)
    return Manifest.model_validate(
        {
            "algorithm": ALGORITHM,
            "version": attempt.version,
            "parent": parent.version if parent else None,
            "created": datetime.now(UTC),
            "destination": str(store),
            "sources": data.source.described(),
            "content_hash": data.content_hash,
            "table_version": data.source.table_version,
            "options": assignment.spec.as_json(),
            "rows": report.rows,
            "left_out": report.left_out,
            "format": output.format,
            "source_format": format_of(data.source),
            "text": output.stored,
            "parts": sealed(parts, attempt.folder),
            "shards": shards,
            "history": stored_history.result()[0],
            "history_files": stored_history.result()[1],
            "recalled": None
            if assignment.adopted
            else Recalled(
                digest=assignment.built_on, warnings=assignment.warnings, notes=assignment.notes
            ),
            "built_on": parent.history.checksum if parent else None,
            "page": str(page),
            "recent": recent,
            "report": report,
        }
    )


def _restore(store: Destination, latest: Manifest, fresh: Manifest) -> bool:
    """Move the files that the latest version has lost out of a fresh copy of it.

    If the copy's bytes differ, as after an upgrade of Arrow, or a file was changed and not
    deleted, the copy becomes the next version instead.
    """
    if [file.checksum for file in latest.files()] != [file.checksum for file in fresh.files()]:
        return False
    there = listed_files(store.file(latest.page).parent)
    if len(intact(store, latest)) != sum(file.path in there for file in latest.files()):
        return False
    for old, new in zip(latest.files(), fresh.files(), strict=True):
        if old.path not in there:
            store.file(new.path).move_to(store.file(old.path))
    if latest.page not in there:
        heading = f"{store.root.name}, version {latest.version}"
        store.file(latest.page).write(latest.report.html(heading, latest.recent).encode())
    return True
