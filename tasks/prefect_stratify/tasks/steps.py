"""The five steps as Prefect tasks. Each is thin: a plain function in `steps` does the work."""

from dataclasses import replace
from datetime import UTC, datetime
from typing import Any

from prefect import task
from prefect.cache_policies import NO_CACHE
from prefect.logging import get_run_logger
from prefect.serializers import JSONSerializer
from prefect.transactions import get_transaction

from ..core.errors import StaleHistory, TransientStorageError
from ..destination import Destination, Manifest
from ..options import Reading, SplitSpec, Writing
from ..report import Report
from ..steps import bin as binning
from ..steps import load as loading
from ..steps import persist as persisting
from ..steps import split as splitting
from ..steps import validate as validating
from ..steps.bin import Strata
from ..steps.load import Loaded
from ..steps.split import Assignment
from ..storage import Address, by_store
from .announcing import announce, publish_report, refusals
from .caching import PREFIX, SplitCache, cache_key
from .credentials import loaded_with, locate, storage_options
from .shards import fan_out


def _transient(_task: Any, _run: Any, state: Any) -> bool:
    return isinstance(state.result(raise_on_failure=False), TransientStorageError)


# Prefect's default policy would hash every input, and store every result.
_UNCACHED: dict[str, Any] = {"cache_policy": NO_CACHE, "persist_result": False}
_RETRIED: dict[str, Any] = {
    "retries": 3,
    "retry_delay_seconds": [1, 5, 25],
    "retry_condition_fn": _transient,
}


@task(name="load", **_UNCACHED, **_RETRIED)
def load(
    source: Any,
    spec: SplitSpec,
    destination: Address | None = None,
    *,
    credentials: str | None = None,
    dry_run: bool = False,
    **reading: Any,
) -> Loaded:
    """Hash a file, folder, glob, list of those or table, and read the columns that decide.

    The rows are looked up in the `destination`, and files that it has seen are not hashed again.

        data = load("loans.csv", spec, "splits/loans")
    """
    with refusals(destination, dry_run):
        options = by_store(storage_options(credentials), source, destination)
        head = Destination(destination, options).head(spec.restart) if destination else None
        opened = loading.source_for(
            source, spec, Reading(**reading), options, head.stamps() if head else None
        )
        opened.fan_out = fan_out
        data = loading.load(opened, spec, head.destination.root if head else None)
    return replace(data, dry_run=dry_run)


@task(name="bin-if-continuous", **_UNCACHED)
def bin_if_continuous(data: Loaded, spec: SplitSpec) -> Strata:
    """Turn each `by` column into strata: its classes, or bins if it is continuous.

    For example:

        strata = bin_if_continuous(data, spec)
    """
    with refusals(data.destination, data.dry_run):
        return binning.bin_if_continuous(data, spec)


@task(
    name="stratified-split",
    cache_policy=SplitCache(),
    persist_result=True,
    result_serializer=JSONSerializer(),
    **_RETRIED,
)
def stratified_split(
    data: Loaded,
    strata: Strata,
    spec: SplitSpec,
    destination: Address | None = None,
    *,
    credentials: str | None = None,
) -> Assignment:
    """Give every row a part, building on the destination's history if one is given.

    For example:

        assignment = stratified_split(data, strata, spec, "splits/loans")
    """
    with refusals(destination or data.destination, data.dry_run):
        data, transaction = loaded_with(data, spec, destination, credentials), get_transaction()
        key = str(transaction and transaction.key) if destination else ""
        # Otherwise a split on one history would be stored under the key of another.
        if PREFIX in key and cache_key(data, strata, spec) not in key:
            raise StaleHistory(f"Another run has just published in {destination}. Split again.")
        return splitting.stratified_split(data, strata, spec, data.known)


@task(name="validate-proportions", **_UNCACHED)
def validate_proportions(
    data: Loaded, strata: Strata, assignment: Assignment, spec: SplitSpec, *, artifact: bool = True
) -> Report:
    """Apply the gate, and return the report whether it passed or not.

    For example:

        report = validate_proportions(data, strata, assignment, spec)
    """
    known = data.known if data.known and data.known.digest == assignment.built_on else None
    report = validating.validate_proportions(data, strata, assignment, spec, known)
    report.log(get_run_logger())
    if artifact:
        publish_report(report)
    return report


@task(name="persist", **_UNCACHED, **_RETRIED)
def persist(
    data: Loaded,
    assignment: Assignment,
    report: Report,
    destination: Address,
    *,
    credentials: str | None = None,
    **writing: Any,
) -> Manifest:
    """Publish the next version, with the destination's artifact and the event.

    For example:

        manifest = persist(data, assignment, report, "splits/loans")
    """
    started, writing = datetime.now(UTC), {"dry_run": data.dry_run, **writing}
    with refusals(destination, writing["dry_run"]):
        root = locate(destination, credentials, data.source.place)
        manifest = persisting.persist(data, assignment, report, root, Writing(**writing))
    announce(root, manifest, started)
    return manifest
