"""fsspec's storage options from a named Prefect block."""

import json
from contextlib import suppress
from typing import Any

from prefect.client.orchestration import get_client
from prefect.exceptions import ObjectNotFound

from ..core.errors import StratifyError
from ..options import Access, SplitSpec
from ..steps.load import Loaded, loaded_for
from ..storage import Address, Location, by_store
from .aws import s3_options


def storage_options(credentials: str | None) -> dict[str, Any] | None:
    """Read a block's storage options.

    A Secret holds the options as a JSON object. AwsCredentials gives those for S3.
    """
    if (block := Access(credentials=credentials).credentials) is None:
        return None
    kind, name = block.split("/")
    try:
        with get_client(sync_client=True) as client:
            data = client.read_block_document_by_name(name, kind).data
    except ObjectNotFound:
        raise StratifyError(
            f"There is no Prefect block {block}. Create it, or name another."
        ) from None
    if kind == "aws-credentials":
        return {"s3": s3_options(block, data)}
    value = data.get("value")
    with suppress(TypeError, ValueError):
        value = json.loads(value)  # type: ignore[arg-type]
    if not isinstance(value, dict):
        raise StratifyError(
            f'The block {block} must hold a JSON object, such as {{"key": "...", "secret": "..."}}.'
        )
    return value


def locate(destination: Address, credentials: str | None, source: Any = None) -> Location:
    """Connect to the destination, with those of the block's options that are not the source's."""
    if isinstance(destination, Location):
        return destination
    return Location(destination, by_store(storage_options(credentials), source, destination))


def loaded_with(
    data: Loaded, spec: SplitSpec, destination: Address | None, credentials: str | None
) -> Loaded:
    """Bring the data up to date with the destination that a task was given."""
    root = locate(destination, credentials, data.source.place) if destination else None
    return loaded_for(data, spec, root)
