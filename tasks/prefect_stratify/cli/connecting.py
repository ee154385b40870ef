"""Reaching Prefect's server and a destination's store, for the commands that need them."""

import os
from typing import TYPE_CHECKING, Any

from ..core.errors import StratifyError

if TYPE_CHECKING:
    from ..destination import Destination


def reach_prefect() -> None:
    """Fail at once if the configured server does not answer."""
    _prepare_prefect()
    from prefect.client.orchestration import get_client
    from prefect.settings import get_current_settings

    if url := get_current_settings().api.url:
        with get_client(sync_client=True) as client:
            if client.api_healthcheck():
                raise StratifyError(
                    f"No Prefect server answers at {url.rpartition('@')[2]}. "
                    "Start it, unset PREFECT_API_URL, or add --direct."
                )


def store_of(destination: str, options: dict[str, Any]) -> "Destination":
    from ..destination import Destination

    return Destination(destination, storage_of(options))


def storage_of(options: dict[str, Any]) -> dict[str, Any] | None:
    """Take `credentials` out of the options, and give the storage options that it stands for."""
    if (credentials := options.pop("credentials", None)) is None:
        return None
    _prepare_prefect()
    from ..tasks.credentials import storage_options

    return storage_options(credentials)


def _prepare_prefect() -> None:
    # The command reports for itself; the server still gets the whole log.
    os.environ.setdefault("PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL", "CRITICAL")
    # On a busy machine, the embedded server's first start takes longer than Prefect waits.
    os.environ.setdefault("PREFECT_SERVER_EPHEMERAL_STARTUP_TIMEOUT_SECONDS", "90")
    # These reach the embedded server, which this command starts.
    os.environ.update(PREFECT_SERVER_ANALYTICS_ENABLED="false", DO_NOT_TRACK="1")
