"""Telling Prefect about a version: the artifact, the event and a line in the log."""

import re
import uuid
from itertools import starmap
from typing import Any

from prefect.artifacts import create_markdown_artifact
from prefect.client.orchestration import get_client
from prefect.context import TaskRunContext
from prefect.events import Event
from prefect.logging import get_run_logger
from prefect.runtime import flow_run

from ..core.errors import StratifyError, counted, listed
from ..core.hashing import fingerprint
from ..dataset import Dataset
from ..destination import Destination, Manifest
from ..report import Report, printable
from ..storage import Location

PUBLISHED = "prefect-stratify.split.published"


def publish_report(
    report: Report,
    root: Location | None = None,
    manifest: Manifest | None = None,
    data: Dataset | None = None,
) -> None:
    """A destination's reports share a key, so the UI shows them as one artifact's history.

    The manifest says what was split; or, if nothing is published, the data.
    """
    key, heading = None, ""
    if root:
        slug = re.sub("[^a-z0-9]+", "-", root.name.lower())[:40].strip("-")
        key = "-".join(filter(None, ["split", slug, fingerprint(str(root))[:8]]))
        heading = (
            f"{root.name}, version {manifest.version}"
            if manifest
            else f"{root.name}, not published"
        )
    about = {}
    if manifest:
        about = _inputs([source.path for source in manifest.sources], manifest.options)
        # Not a link: no browser follows one from Prefect to a disk or a bucket.
        about["full report"] = manifest.page
    elif data:
        about = _inputs([source["path"] for source in data.source.described()], data.spec.as_json())
    create_markdown_artifact(report.markdown(heading, about), key=key)


def _inputs(paths: list[str], options: dict[str, Any]) -> dict[str, str]:
    source = paths[0] if paths else "a table in memory"
    if paths[1:]:
        source += f" and {counted(len(paths) - 1, 'more file')}"
    conditions = " and ".join(starmap(_condition, options["where"])) or "none"
    return {"source": source, "conditions": conditions, "seed": str(options["seed"])}


def _condition(column: str, operator: str, operand: Any) -> str:
    if isinstance(operand, list):
        return f"{column} {operator} ({listed(operand)})"
    return f"{column} {operator} {'null' if operand is None else operand}"


def announce(root: Location, manifest: Manifest) -> None:
    """Emit the version's event, unless a run already has, and log what this run came to."""
    store = Destination(root)
    if not store.marked(manifest.version, "announced"):
        _emit(_event(store, manifest))
        store.mark(manifest.version, "announced")
    started = TaskRunContext.get().task_run.start_time  # type: ignore[union-attr]
    if started and manifest.created < started:
        line = "Nothing changed: version %d of %s is still the latest."
    else:
        line = "Published version %d of %s."
    get_run_logger().info(line, manifest.version, printable(str(store)))


def _event(store: Destination, manifest: Manifest) -> Event:
    run = {
        "prefect.resource.id": f"prefect.flow-run.{flow_run.id}",
        "prefect.resource.role": "flow-run",
    }
    return Event.model_validate(
        {
            # Runs that race to announce one version send one id, which triggers fire on once.
            "id": uuid.uuid5(uuid.NAMESPACE_URL, manifest.page),
            "event": PUBLISHED,
            "resource": {
                "prefect.resource.id": f"prefect-stratify.destination.{store}",
                "prefect.resource.name": str(store),
            },
            "related": [run] if flow_run.id else [],
            "payload": {"destination": str(store), "version": manifest.version},
        }
    )


def _emit(event: Event) -> None:
    """Return only once the server has the event.

    `emit_event` only queues it, and for a websocket, which a proxy may refuse.
    """
    try:
        with get_client(sync_client=True) as client:
            client.request("POST", "/events", json=[event.model_dump(mode="json")])
    except Exception as error:  # the client's classes vary, and their text holds the server's URL
        status = getattr(getattr(error, "response", None), "status_code", None)
        raise StratifyError(
            f"Version {event.payload['version']} of {event.payload['destination']} is published, "
            f"but not announced: Prefect's server did not take the event "
            f"({f'status {status}' if status else type(error).__name__}). "
            "Let POST /api/events through to the server; the next run then sends it."
        ) from None
