"""The five steps as Prefect tasks. Each is thin: a plain function in `steps` does the work."""

from typing import Any

from prefect import task
from prefect.cache_policies import NO_CACHE
from prefect.logging import get_run_logger
from prefect.serializers import JSONSerializer

from ..core.errors import TransientStorageError
from ..dataset import Dataset
from ..destination import Destination, Manifest
from ..interfaces import pipeline
from ..options import Reading, SplitSpec
from ..report import Report
from ..steps import bin as binning
from ..steps import load as loading
from ..steps.bin import Strata
from ..steps.split import Assignment
from ..storage import Address, by_store
from .announcing import announce, publish_report
from .caching import SplitCache, basis_for
from .credentials import locate, storage_options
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
    **reading: Any,
) -> Dataset:
    """Hash a file, folder, glob, list of those or table, and read the columns that decide.

    Files that the `destination` has seen are not hashed again.
    """
    options = by_store(storage_options(credentials), source, destination)
    head = Destination(destination, options).head(spec.restart) if destination else None
    opened = loading.source_for(
        source, spec, Reading(**reading), options, head.stamps() if head else None
    )
    opened.fan_out = fan_out
    return loading.load(opened, spec)


@task(name="bin-if-continuous", **_UNCACHED)
def bin_if_continuous(data: Dataset, spec: SplitSpec) -> Strata:
    """Turn each `by` column into strata."""
    return binning.bin_if_continuous(data, spec)


@task(
    name="stratified-split",
    cache_policy=SplitCache(),
    persist_result=True,
    result_serializer=JSONSerializer(),
    **_RETRIED,
)
def stratified_split(
    data: Dataset,
    strata: Strata,
    spec: SplitSpec,
    destination: Address | None = None,
    *,
    credentials: str | None = None,
) -> Assignment:
    """Give every row a part, building on the destination's history if one is given."""
    return pipeline.split_onto(
        data, strata, spec, basis_for(data, strata, spec, destination, credentials)
    )


@task(name="validate-proportions", **_UNCACHED)
def validate_proportions(
    data: Dataset, strata: Strata, assignment: Assignment, spec: SplitSpec, *, artifact: bool = True
) -> Report:
    """Apply the gate, and return the report whether it passed or not."""
    report = pipeline.validate(data, strata, assignment, spec)
    report.log(get_run_logger())
    if artifact:
        publish_report(report, data=data)
    return report


@task(name="persist", **_UNCACHED, **_RETRIED)
def persist(
    data: Dataset,
    assignment: Assignment,
    report: Report,
    destination: Address,
    *,
    credentials: str | None = None,
    **writing: Any,
) -> Manifest:
    """Publish the next version, with the destination's artifact and the event."""
    root = locate(destination, credentials, data.source.place)
    if not report.passed:
        publish_report(report, root, data=data)
    manifest = pipeline.persist(data, assignment, report, root, **writing)
    publish_report(manifest.report, root, manifest)
    announce(root, manifest)
    return manifest
