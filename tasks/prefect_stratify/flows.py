"""The flow `split-dataset`, and the one that undoes a run of it."""

from contextlib import suppress
from datetime import UTC, datetime
from typing import Annotated, Unpack

from prefect import flow
from pydantic import Field

from . import tasks
from .core.errors import StaleHistory, StratifyError
from .destination import Manifest
from .destination.attempts import TRIES
from .interfaces.versions import rollback
from .options import (
    DESTINATION,
    FLOW_FIELDS,
    SOURCE,
    Access,
    Reading,
    SplitSpec,
    Writing,
    spelled_out,
)
from .options.keywords import FlowOptions
from .tables.sources.common.streams import is_stream
from .tasks.announcing import announce, refusals
from .tasks.credentials import locate
from .tasks.embedded import Records

__all__ = ["roll_back_dataset", "split_dataset"]


# The options check themselves, with clearer messages than Prefect's validation gives.
@flow(name="split-dataset", validate_parameters=False, persist_result=False)
@spelled_out(FLOW_FIELDS)
def split_dataset(
    source: Annotated[str | list[str], Field(description=SOURCE)],
    destination: Annotated[str, Field(description=DESTINATION)],
    **options: Unpack[FlowOptions],
) -> Manifest:
    """Split a table into parts that keep the target's distribution, and publish them.

    For example:

        split_dataset("loans.csv", "splits/loans", by="defaulted", key="customer_id")
    """
    with refusals(destination, options.get("dry_run") is True):
        if is_stream(source):  # Prefect records a flow's parameters, and may read a stream's rows
            raise StratifyError(
                "The flow's source must be an address. Give a stream to tasks.load or split_file."
            )
        spec, writing = SplitSpec.among(options), Writing.among(options)
        credentials = Access.among(options).credentials
        loading = Reading.among(options).model_dump() | {"dry_run": writing.dry_run}
        root = locate(destination, credentials, source)
    with Records() as recorded:
        load, bin_if_continuous = recorded(tasks.load), recorded(tasks.bin_if_continuous)
        split, validate = recorded(tasks.stratified_split), recorded(tasks.validate_proportions)
        persist = recorded(tasks.persist)
        for _ in TRIES:
            with suppress(StaleHistory):  # another run has published, so split again on top of it
                data = load(source, spec, root, credentials=credentials, **loading)
                strata = bin_if_continuous(data, spec)
                assignment = split(data, strata, spec)
                # `persist` publishes the artifact, under the destination's key.
                report = validate(data, strata, assignment, spec, artifact=False)
                return persist(data, assignment, report, root, **writing.model_dump())
    raise StaleHistory.always(root)


@flow(name="roll-back-dataset", persist_result=False)
def roll_back_dataset(destination: str, version: int, credentials: str | None = None) -> Manifest:
    """Publish an earlier version's parts again, and announce them as any new version.

    For example:

        roll_back_dataset("splits/loans", 1)
    """
    started, root = datetime.now(UTC), locate(destination, credentials)
    manifest = rollback(root, version)
    announce(root, manifest, started)
    return manifest
