"""Step 5: write the parts, the history and the report as the destination's next version."""

from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime
from typing import Any

from ...core.arrays import tally
from ...core.errors import StaleHistory, StorageError, StratifyError, ValidationFailed
from ...options import Writing
from ...report import Changes, Report
from ...storage import Address, storage_errors
from ..load import Dataset
from ..split import ALGORITHM, Assignment, History, extend
from .attempts import Attempt, prune, sweep
from .destination import DamagedDestination, Destination, Head, write_history
from .manifest import Manifest, StoredFile, TextFormat
from .output import Output, format_of
from .reading import read_split
from .writing import write_parts

__all__ = ["Destination", "Head", "Manifest", "persist", "read_split", "standing"]

_RECENT_VERSIONS = 12


def persist(
    data: Dataset, assignment: Assignment, report: Report, destination: Address, **options: Any
) -> Manifest:
    """Publish a version; or return the latest, if it already is this split."""
    writing, spec = Writing(**options), assignment.spec
    _refuse_mismatch(data, assignment, report)
    store = Destination(destination)
    head = store.head(spec.restart)
    if assignment.built_on != head.basis(data.content_hash, spec):
        raise StaleHistory(
            f"The assignment was not built on the current history of {store}, so rows could move. "
            "Pass `destination` to stratified_split, and split again."
        )
    repeat = head.latest if head.holds(data.content_hash, spec) else None
    if repeat and (manifest := standing(head, writing, spec.restart)):
        data.source.verify()
        return manifest
    if repeat and not spec.restart:
        report = report.model_copy(
            update={"changes": Changes(kept=data.rows, new=0, returned=0, gone=0)}
        )
    parent = None if spec.restart else head.latest
    history = head.history() if parent else None
    with data.source.steady():
        output = Output.of(data.source, writing.format)

    with storage_errors(f"write to {store}"):
        sweep(store, head.version)
        with Attempt(store, head.version + 1) as attempt:
            manifest = _write(attempt, data, assignment, report, output, parent, history)
            data.source.verify()
            if repeat and _restore(head, manifest):
                return repeat
            attempt.commit(manifest)
        if writing.keep:
            prune(store, manifest.version, writing.keep)
    return manifest


def standing(head: Head, writing: Writing, restart: bool) -> Manifest | None:
    """The latest version, if it is whole and in the format asked for."""
    latest, store = head.latest, head.destination
    if latest is None or latest.format != (writing.format or latest.source_format):
        return None
    if not _history_is_whole(head, restart):
        return None
    with storage_errors(f"read {store}"):
        sizes = _sizes(store, latest)
        if any(sizes.get(file.path) != file.size for file in latest.files()):
            return None
        sweep(store, head.version)
        if writing.keep:
            prune(store, head.version, writing.keep)
    return latest


def _history_is_whole(head: Head, restart: bool) -> bool:
    try:
        head.history()
    except DamagedDestination:
        if not restart:
            raise
        return False
    return True


def _sizes(store: Destination, manifest: Manifest) -> dict[str, int]:
    folder = store.file(manifest.page).parent
    return {str(folder / path): info["size"] for path, info in folder.files().items()}


def _refuse_mismatch(data: Dataset, assignment: Assignment, report: Report) -> None:
    if not report.passed:
        raise ValidationFailed(report)
    sizes = dict(
        zip(assignment.names, tally(assignment.parts, len(assignment.names)).tolist(), strict=False)
    )
    reported = {name: part.rows for name, part in report.parts.items()}
    if (
        assignment.content_hash != data.content_hash
        or sizes != reported
        or report.rows != data.rows
    ):
        raise StratifyError(
            "The data, the assignment and the report do not belong together. "
            "Pass persist what the other four steps made from one source."
        )


def _write(
    attempt: Attempt,
    data: Dataset,
    assignment: Assignment,
    report: Report,
    output: Output,
    parent: Manifest | None,
    history: History | None,
) -> Manifest:
    store, page = attempt.destination, attempt.folder / "report.html"
    earlier = sorted(parent.recent.items())[1 - _RECENT_VERSIONS :] if parent else []
    recent = {**dict(earlier), attempt.version: {n: part.rows for n, part in report.parts.items()}}

    def write_the_rest() -> StoredFile:
        stored = write_history(extend(history, data, assignment), store.history_file(attempt.name))
        page.write(report.html(f"{store.root.name}, version {attempt.version}", recent).encode())
        return stored

    with ThreadPoolExecutor(1) as aside:
        stored_history = aside.submit(write_the_rest)
        parts = write_parts(data, assignment, output, attempt.folder)
    dialect = output.dialect
    text = TextFormat(
        encoding=dialect.encoding,
        delimiter=dialect.delimiter,
        header=bool(dialect.header),
        columns=output.schema.names if output.format == "csv" else [],
    )
    manifest = Manifest.model_validate(
        {
            "algorithm": ALGORITHM,
            "version": attempt.version,
            "parent": parent.version if parent else None,
            "created": datetime.now(UTC),
            "destination": str(store),
            "sources": data.source.described(),
            "content_hash": data.content_hash,
            "options": assignment.spec.as_json(),
            "rows": data.rows,
            "left_out": data.source_rows - data.rows,
            "format": output.format,
            "source_format": format_of(data.source),
            "text": None if output.format == "parquet" else text,
            "parts": parts,
            "history": stored_history.result(),
            "built_on": parent.history.checksum if parent else None,
            "page": str(page),
            "recent": recent,
            "report": report,
        }
    )
    # On a cluster, a worker that does not share this storage would have written to its own.
    sizes = _sizes(store, manifest)
    if lost := [file.path for file in manifest.files() if sizes.get(file.path) != file.size]:
        raise StorageError(
            f"{lost[0]} is not there as it was written. Use storage that all workers share."
        )
    return manifest


def _restore(head: Head, fresh: Manifest) -> bool:
    """Move the files that the latest version has lost out of a fresh copy of it.

    If the copy's bytes differ, as after an upgrade of Arrow, or a file was changed and not
    deleted, the copy becomes the next version instead.
    """
    store, latest = head.destination, head.latest
    assert latest
    sizes, pairs = _sizes(store, latest), list(zip(latest.files(), fresh.files(), strict=False))
    if len(latest.files()) != len(fresh.files()) or not _history_is_whole(head, restart=True):
        return False
    if any(
        old.checksum != new.checksum or sizes.get(old.path, old.size) != old.size
        for old, new in pairs
    ):
        return False
    for old, new in pairs:
        if old.path not in sizes:
            store.file(new.path).move_to(store.file(old.path))
    if latest.page not in sizes:
        heading = f"{store.root.name}, version {latest.version}"
        store.file(latest.page).write(latest.report.html(heading, latest.recent).encode())
    return True
