"""Telling Prefect about a version: the artifact and the event."""

import re
import uuid

from prefect.artifacts import create_markdown_artifact
from prefect.events import Event
from prefect.events.clients import get_events_client
from prefect.runtime import flow_run
from prefect.utilities.asyncutils import run_coro_as_sync

from ..core.hashing import fingerprint
from ..report import Report
from ..steps.persist import Destination, Manifest
from ..storage import Location

PUBLISHED = "prefect-stratify.split.published"


def publish_report(
    report: Report, root: Location | None = None, manifest: Manifest | None = None
) -> None:
    """A destination's reports share a key, so the UI shows them as one artifact's history."""
    key, heading = None, ""
    if root:
        slug = re.sub("[^a-z0-9]+", "-", root.name.lower())[:40].strip("-")
        key = "-".join(filter(None, ["split", slug, fingerprint(str(root))[:8]]))
        heading = (
            f"{root.name}, version {manifest.version}"
            if manifest
            else f"{root.name}, not published"
        )
    create_markdown_artifact(report.markdown(heading, manifest.page if manifest else None), key=key)


def announce(root: Location, manifest: Manifest) -> None:
    """Emit the version's event, unless a run already has."""
    store = Destination(root)
    if store.marked(manifest.version, "announced"):
        return
    run = {
        "prefect.resource.id": f"prefect.flow-run.{flow_run.id}",
        "prefect.resource.role": "flow-run",
    }
    event = Event.model_validate(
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
    run_coro_as_sync(_emit(event))
    store.mark(manifest.version, "announced")


async def _emit(event: Event) -> None:
    """Unlike `emit_event`, which queues, this returns only once the server has the event."""
    async with get_events_client(checkpoint_every=1) as client:
        await client.emit(event)
