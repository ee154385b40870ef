"""The flow `split-dataset`."""

from contextlib import suppress
from typing import Annotated, Unpack

from prefect import flow
from pydantic import Field

from . import tasks
from .core.errors import StaleHistory, StratifyError
from .destination import Manifest
from .destination.attempts import TRIES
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
from .tasks.credentials import locate
from .tasks.embedded import Records

__all__ = ["split_dataset"]


# The options check themselves, with clearer messages than Prefect's validation gives.
@flow(name="split-dataset", validate_parameters=False, persist_result=False)
@spelled_out(FLOW_FIELDS)
def split_dataset(
    source: Annotated[str | list[str], Field(description=SOURCE)],
    destination: Annotated[str, Field(description=DESTINATION)],
    **options: Unpack[FlowOptions],
) -> Manifest:
    """Split a table into parts that keep the target's distribution, and publish them."""
    if is_stream(source):  # Prefect records a flow's parameters, and may read rows out of a stream
        raise StratifyError(
            "The flow's source must be an address. Give a stream to tasks.load, or to split_file."
        )
    spec, reading, writing = (
        SplitSpec.among(options),
        Reading.among(options),
        Writing.among(options),
    )
    credentials = Access.among(options).credentials
    root = locate(destination, credentials, source)
    with Records() as recorded:
        load, bin_if_continuous = recorded(tasks.load), recorded(tasks.bin_if_continuous)
        split, validate = recorded(tasks.stratified_split), recorded(tasks.validate_proportions)
        persist = recorded(tasks.persist)
        for _ in TRIES:
            with suppress(StaleHistory):  # another run has published, so split again on top of it
                data = load(source, spec, root, credentials=credentials, **reading.model_dump())
                strata = bin_if_continuous(data, spec)
                assignment = split(data, strata, spec)
                # `persist` publishes the artifact, under the destination's key.
                report = validate(data, strata, assignment, spec, artifact=False)
                return persist(data, assignment, report, root, **writing.model_dump())
    raise StaleHistory.always(root)
