"""Telling Prefect what a run came to: the artifact, the events and a line in the log."""

import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import datetime

from prefect.artifacts import create_markdown_artifact
from prefect.logging import get_run_logger

from ..core.errors import (
    StaleHistory,
    StratifyError,
    TransientStorageError,
    ValidationFailed,
    storable,
)
from ..core.hashing import fingerprint
from ..destination import Destination, Manifest
from ..report import Report, printable
from ..report.markdown import refusal_as_markdown
from ..storage import Address, Location, refuse_password
from . import events


def publish_report(
    report: Report, destination: str | None = None, manifest: Manifest | None = None
) -> None:
    """Publish a report's artifact. That of a dry run stays out of the destination's history."""
    name = destination and destination.rpartition("/")[2]
    heading, about = f"{name}, not published" if name else "", {}
    if manifest and manifest.page:
        # Not a link: no browser follows one from Prefect to a disk or a bucket.
        heading, about = f"{name}, version {manifest.version}", {"full report": manifest.page}
    elif manifest:
        heading, destination = f"{name}, dry run of version {manifest.version}", None
    create_markdown_artifact(report.markdown(heading, about), key=_key(destination))


def announce(root: Location, manifest: Manifest, started: datetime) -> None:
    """Publish the artifact, send the events unless a run already has, and log the outcome."""
    store, line = Destination(root), "Published version %d of %s."
    publish_report(manifest.report, str(store), manifest)
    if manifest.page and not store.marked(manifest.version, "announced"):
        try:
            events.send(events.published(store, manifest))
        except StratifyError as error:
            raise StratifyError(
                f"Version {manifest.version} of {store} is published, but not announced: {error} "
                "Let POST /api/events through to the server; the next run then sends it."
            ) from None
        store.mark(manifest.version, "announced")
    if manifest.created < started:
        line = "Nothing changed: version %d of %s is still the latest."
    elif not manifest.page:
        line = "This was a dry run. A real one would publish version %d of %s."
    get_run_logger().info(line, manifest.version, printable(str(store)))


@contextmanager
def refusals(destination: Address | None, dry_run: bool = False) -> Iterator[None]:
    """Tell Prefect why a run is refused, with an artifact and, unless it is a dry run, an event."""
    try:
        yield
    except (StaleHistory, TransientStorageError):
        raise  # these are tried again
    except StratifyError as error:
        with suppress(Exception):  # nothing may hide the reason for the refusal
            if destination:
                _refused(_name_of(destination), error, dry_run)
        raise


def _refused(destination: str, error: StratifyError, dry_run: bool) -> None:
    reason = storable(str(error))
    if isinstance(error, ValidationFailed):
        publish_report(error.report, None if dry_run else destination)
    else:
        text = refusal_as_markdown(destination.rpartition("/")[2], reason)
        create_markdown_artifact(text, key=None if dry_run else _key(destination))
    if not dry_run:
        events.send([events.refused(destination, reason)])


def _name_of(destination: Address) -> str:
    """Name a destination without connecting to it, which may be what failed."""
    if isinstance(destination, str) and "://" in destination:
        refuse_password(destination)
        return destination.strip().partition("?")[0].rstrip("/")
    return str(Destination(destination))


def _key(destination: str | None) -> str | None:
    """Make the key that a destination's reports share, so that the UI shows them as one history."""
    if destination is None:
        return None
    slug = re.sub("[^a-z0-9]+", "-", destination.rpartition("/")[2].lower())[:40].strip("-")
    return "-".join(filter(None, ["split", slug, fingerprint(destination)[:8]]))
