"""The events that the tasks send: a version was published, an asset was made, a run was refused."""

import re
import uuid
from itertools import takewhile
from os.path import abspath
from typing import Any

from prefect.client.orchestration import get_client
from prefect.events import Event
from prefect.runtime import flow_run

from ..core.errors import StratifyError
from ..core.hashing import fingerprint
from ..destination import Destination, Manifest

PUBLISHED, REFUSED = "prefect-stratify.split.published", "prefect-stratify.split.refused"
_MOST_SOURCES = 20  # of a version's files; more are named by their common folder


def published(store: Destination, manifest: Manifest) -> list[Event]:
    """Make a version's event, and those by which Prefect records a materialized asset."""
    facts: dict[str, Any] = {"destination": str(store), "version": manifest.version}
    facts["warnings"] = len(manifest.report.warnings)
    sources = [_asset(path) for path in _upstream(manifest)]
    related = [{**source, "prefect.resource.role": "asset"} for source in sources]
    metadata = facts | {"rows": manifest.rows, "parts": manifest.report.sizes()}
    asset = _asset(str(store)) | {"prefect.resource.name": store.root.name}
    events = [
        _event(PUBLISHED, _resource(str(store)), facts),
        *(_event("prefect.asset.referenced", source, {}) for source in sources),
        _event("prefect.asset.materialization.succeeded", asset, metadata, related),
    ]
    # Runs that race to announce one version send the same ids, which triggers fire on once.
    for at, event in enumerate(events):
        event.id = uuid.uuid5(uuid.NAMESPACE_URL, manifest.page + "#" * at)
    return events


def refused(destination: str, reason: str) -> Event:
    return _event(REFUSED, _resource(destination), {"destination": destination, "reason": reason})


def send(events: list[Event]) -> None:
    """Return only once the server has the events.

    `emit_event` only queues them, and for a websocket, which a proxy may refuse.
    """
    try:
        with get_client(sync_client=True) as client:
            client.request("POST", "/events", json=[e.model_dump(mode="json") for e in events])
    except Exception as error:  # the client's classes vary, and their text holds the server's URL
        status = getattr(getattr(error, "response", None), "status_code", None)
        raise StratifyError(
            "Prefect's server did not take the event "
            f"({f'status {status}' if status else type(error).__name__})."
        ) from None


def _event(
    name: str, resource: dict[str, str], payload: dict[str, Any], related: Any = ()
) -> Event:
    run = {
        "prefect.resource.id": f"prefect.flow-run.{flow_run.id}",
        "prefect.resource.role": "flow-run",
    }
    related = [*related, *[run] * bool(flow_run.id)]
    return Event.model_validate(
        {"event": name, "resource": resource, "related": related, "payload": payload}
    )


def _resource(destination: str) -> dict[str, str]:
    return {
        "prefect.resource.id": f"prefect-stratify.destination.{destination}",
        "prefect.resource.name": destination,
    }


def _upstream(manifest: Manifest) -> list[str]:
    paths = list(dict.fromkeys(source.path for source in manifest.sources))
    if len(paths) <= _MOST_SOURCES:
        return paths
    names = zip(*(path.split("/") for path in paths), strict=False)
    return ["/".join(same[0] for same in takewhile(lambda each: len(set(each)) == 1, names)) or "/"]


def _asset(address: str) -> dict[str, str]:
    """Name an asset by a URI without the characters that Prefect forbids. A hash keeps it apart."""
    uri = address if re.match("[a-z0-9]+://", address) else f"file://{abspath(address)}"
    key = re.sub(r"[^\w/:.@=+,~-]", "_", uri)[:480]
    return {"prefect.resource.id": key if key == uri else f"{key}-{fingerprint(uri)[:8]}"}
