"""`split_file`: from a source to a published version, without Prefect."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any, Unpack

from ..core.errors import StaleHistory, ValidationFailed
from ..destination import Destination, Manifest
from ..destination.attempts import TRIES
from ..history import Baseline
from ..options import Reading, SplitSpec, Writing, documented, refuse_unknown
from ..options.keywords import FileOptions
from ..steps.bin import bin_if_continuous
from ..steps.load import load, source_for
from ..steps.persist import persist, unchanged
from ..steps.split import stratified_split
from ..steps.validate import validate_proportions
from ..storage import Address, Location, by_store
from ..tables import Source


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

        manifest = ps.split_file("loans.csv", "splits/loans", by="defaulted", key="customer_id")
        print(manifest.version, manifest.parts["train"].path)
    """
    refuse_unknown(options, "split_file")
    spec, writing = SplitSpec.among(options), Writing.among(options)
    storage_options = by_store(storage_options, source, destination)
    root = Location(destination, storage_options)
    head = Destination(root).head(spec.restart)
    opened = source_for(source, spec, Reading.among(options), storage_options, head.stamps())
    try:
        manifest = _unchanged(Baseline(head, opened.content_hash, spec), writing)
        manifest = manifest or _published(opened, spec, root, writing)
    except ValidationFailed as error:
        error.report.log()
        raise
    manifest.report.log()
    return manifest


def _published(source: Source, spec: SplitSpec, root: Location, writing: Writing) -> Manifest:
    for _ in TRIES:
        with suppress(StaleHistory):  # another run has published, so split again on top of it
            data = load(source, spec, root)
            strata = bin_if_continuous(data, spec)
            assignment = stratified_split(data, strata, spec, data.known)
            report = validate_proportions(data, strata, assignment, spec, data.known)
            return persist(data, assignment, report, root, writing)
    raise StaleHistory.always(root)


def _unchanged(baseline: Baseline, writing: Writing) -> Manifest | None:
    """Give the latest version, if the input and all options are its own. This reads no row."""
    gate = {"tolerance": baseline.spec.tolerance, "duplicates": baseline.spec.duplicates}
    if (latest := baseline.standing(writing)) and gate.items() <= latest.options.items():
        return unchanged(baseline.store, latest, writing)
    return None
