"""From a source to a published version. `split_file` and the flow both run this."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any, Unpack

from ..core.errors import StaleHistory, ValidationFailed, counted
from ..dataset import Dataset, keys_of, with_copies
from ..destination import Destination, Head, Manifest
from ..options import Reading, SplitSpec, Writing, documented, refuse_unknown
from ..options.keywords import FileOptions
from ..recall import Last, recall, recall_anyhow
from ..report import Report
from ..steps import persist as persisting
from ..steps.bin import Strata, bin_if_continuous
from ..steps.load import load, source_for
from ..steps.persist import Basis, tidy
from ..steps.split import Assignment, History, Known, extend, stratified_split
from ..steps.validate import validate_proportions
from ..storage import Address, Location, by_store

_RACES = 50  # a run loses one only when another publishes


@dataclass
class Steps:
    """The steps after `load`: as plain functions, or as Prefect tasks."""

    bin: Callable[[Dataset, SplitSpec], Strata]
    split: Callable[[Dataset, Strata, SplitSpec, Location], Assignment]
    validate: Callable[[Dataset, Strata, Assignment, SplitSpec], Report]
    persist: Callable[..., Manifest]


def publish(steps: Steps, data: Dataset, destination: Location, writing: Writing) -> Manifest:
    """Run the steps. A run that loses a race splits again on top of the winner."""
    spec, races = data.spec, 0
    strata = steps.bin(data, spec)
    while True:
        try:
            assignment = steps.split(data, strata, spec, destination)
            report = steps.validate(data, strata, assignment, spec)
            return steps.persist(data, assignment, report, destination, **writing.model_dump())
        except StaleHistory:
            if (races := races + 1) == _RACES:
                raise


def basis_for(data: Dataset, spec: SplitSpec, destination: Address) -> Basis:
    return Basis.of(
        Destination(destination).head(spec.restart), data.content_hash, data.settled(spec)
    )


def split_onto(data: Dataset, strata: Strata, spec: SplitSpec, basis: Basis | None) -> Assignment:
    """Split on top of a destination's history, and record what the split was made from."""
    known = _known(data, spec, basis) if basis else None
    assignment = stratified_split(with_copies(data, spec), strata, spec, known)
    stamp: dict[str, Any] = {
        "made_from": data.source.order_hash,
        "built_on": basis and basis.built_on,
    }
    # The latest history gives that version's parts again, but not what was new in it.
    if basis and basis.repeats and not basis.restart:
        stamp["changes"] = basis.repeats.report.changes or assignment.changes
    assignment = assignment.model_copy(update=stamp)
    assignment._known = known
    return assignment


def _known(data: Dataset, spec: SplitSpec, basis: Basis) -> Known | None:
    if not (basis.parent and basis.latest_history):
        return None
    return recall(data, spec, basis.latest_history, Last.stored(basis.store, basis.parent, data))


def restarted(report: Report, known: Known | None, assignment: Assignment) -> Report:
    """With how many rows a restart moves, if the history before it can tell."""
    if known is None:
        note = "This restarts the history. How many rows that moves cannot be told."
        return report.model_copy(update={"notes": [note, *report.notes]})
    changes = known.changes_after(assignment.parts, assignment.names)
    note = f"This restarts the history, and {counted(changes.moved, 'known row')} moved."
    return report.model_copy(update={"changes": changes, "notes": [note, *report.notes]})


def validate(data: Dataset, strata: Strata, assignment: Assignment, spec: SplitSpec) -> Report:
    return validate_proportions(data, strata, assignment, spec, naming=partial(keys_of, data))


def persist(
    data: Dataset, assignment: Assignment, report: Report, destination: Address, **writing: Any
) -> Manifest:
    basis = basis_for(data, assignment.spec, destination)
    if basis.restart and basis.head.version and not basis.repeats:
        latest, before = basis.head.latest, basis.latest_history
        known = (
            recall_anyhow(data, before, Last.stored(basis.store, latest, data))
            if latest and before
            else None
        )
        report = restarted(report, known, assignment)

    def history(version: int) -> History:
        return extend(
            assignment._known or _known(data, assignment.spec, basis), data, assignment, version
        )

    return persisting.persist(data, assignment, report, history, basis, Writing(**writing))


def _split(data: Dataset, strata: Strata, spec: SplitSpec, destination: Location) -> Assignment:
    return split_onto(data, strata, spec, basis_for(data, spec, destination))


@documented("split_file")
def split_file(
    source: Any,
    destination: Address,
    *,
    storage_options: Mapping[str, Any] | None = None,
    **options: Unpack[FileOptions],
) -> Manifest:
    """Split a file, folder, glob, list of those, or table into the destination's next version.

    Rows that the destination already knows keep their part. If nothing has changed, the latest
    version is returned. `storage_options` go to fsspec, for remote addresses.
    """
    refuse_unknown(options, "split_file")
    spec, writing = SplitSpec.among(options), Writing.among(options)
    storage_options = by_store(storage_options, source, destination)
    root = Location(destination, storage_options)
    head = Destination(root).head(spec.restart)
    opened = source_for(source, spec, Reading.among(options), storage_options, head.stamps())
    steps = Steps(bin_if_continuous, _split, validate, persist)
    try:
        manifest = _unchanged(head, opened.content_hash, spec, writing) or publish(
            steps, load(opened, spec), root, writing
        )
    except ValidationFailed as error:
        error.report.log()
        raise
    manifest.report.log()
    return manifest


def _unchanged(head: Head, content_hash: str, spec: SplitSpec, writing: Writing) -> Manifest | None:
    """The latest version, if the input and all options are its own. This reads no row."""
    basis = Basis.of(head, content_hash, spec)
    gate = {"tolerance": spec.tolerance, "duplicates": spec.duplicates}
    with suppress(StaleHistory):
        if (latest := basis.standing(writing)) and gate.items() <= latest.options.items():
            tidy(basis.store, latest.version, writing)
            return latest
    return None
