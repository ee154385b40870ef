"""From a source to a published version. `split_file` and the flow both run this."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from ..core.errors import StaleHistory, ValidationFailed
from ..options import FILE_FIELDS, Reading, SplitSpec, Writing, refuse_unknown, spelled_out
from ..report import Report
from ..steps.bin import Strata, bin_if_continuous
from ..steps.load import Dataset, Source, load, open_source
from ..steps.persist import Destination, Head, Manifest, persist, standing
from ..steps.split import Assignment, edit_warnings, stratified_split
from ..steps.validate import validate_proportions
from ..storage import Address, Location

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


def split_onto(data: Dataset, strata: Strata, spec: SplitSpec, head: Head | None) -> Assignment:
    """Split on top of a destination's history, and record what the split was made from."""
    history = head.history() if head and not spec.restart else None
    assignment = stratified_split(data, strata, spec, history)
    stamp: dict[str, Any] = {"content_hash": data.content_hash}
    if head and head.latest:
        stamp["built_on"] = head.basis(data.content_hash, spec)
        # The latest history gives that version's parts again, but not what was new in it.
        if head.holds(data.content_hash, spec):
            changes = head.latest.report.changes
            stamp |= {
                "changes": changes,
                "warnings": edit_warnings(changes, spec) if changes else [],
            }
    return assignment.model_copy(update=stamp)


def _split(data: Dataset, strata: Strata, spec: SplitSpec, destination: Location) -> Assignment:
    return split_onto(data, strata, spec, Destination(destination).head(spec.restart))


@spelled_out(FILE_FIELDS)
def split_file(
    source: Any,
    destination: Address,
    *,
    storage_options: Mapping[str, Any] | None = None,
    **options: Any,
) -> Manifest:
    """Split a file, folder, glob, list of those, or table into the destination's next version.

    Rows that the destination already knows keep their part. If nothing has changed, the latest
    version is returned. `storage_options` go to fsspec, for remote addresses.
    """
    refuse_unknown(options, FILE_FIELDS)
    spec, writing = SplitSpec.among(options), Writing.among(options)
    opened = open_source(source, spec.by, Reading.among(options), storage_options)
    root = Location(destination, storage_options)
    steps = Steps(bin_if_continuous, _split, validate_proportions, persist)
    try:
        manifest = _unchanged(opened, root, spec, writing) or publish(
            steps, load(opened, spec), root, writing
        )
    except ValidationFailed as error:
        error.report.log()
        raise
    manifest.report.log()
    return manifest


def _unchanged(
    source: Source, root: Location, spec: SplitSpec, writing: Writing
) -> Manifest | None:
    """The latest version, if the input and all options are its own. This reads no row."""
    head = Destination(root).head(spec.restart)
    if head.latest and head.holds(source.content_hash, spec):
        gate = {"tolerance": spec.tolerance, "duplicates": spec.duplicates}
        if gate.items() <= head.latest.options.items():
            with suppress(StaleHistory):
                return standing(head, writing, spec.restart)
    return None
