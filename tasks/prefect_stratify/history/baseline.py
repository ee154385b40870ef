"""What a run builds on: a destination's latest version, and whether the run only repeats it."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import cached_property

from ..dataset import Dataset
from ..destination import Destination, Head, Manifest
from ..destination.stamps import intact
from ..destination.versions import DamagedDestination
from ..options import AuditSpec, SplitSpec, Writing
from ..storage import storage_errors
from .known import Known
from .last_version import PublishedParts
from .model import History
from .recall import Recall, recall, recall_unguarded
from .storage import read_history


class Baseline:
    """The one answer that load, the split and persist share."""

    def __init__(self, head: Head, content_hash: str, spec: SplitSpec) -> None:
        self.head, self.spec, self._content_hash = head, spec, content_hash
        self.store: Destination = head.destination
        #: The version whose history a new one would extend.
        self.parent: Manifest | None = None if spec.restart else head.latest

    @cached_property
    def history(self) -> History | None:
        """The latest version's. Only a restart gets past a damaged one."""
        try:
            return read_history(self.store, self.head.latest) if self.head.latest else None
        except DamagedDestination:
            if not self.spec.restart:
                raise
            return None

    @cached_property
    def repeats(self) -> Manifest | None:
        """The latest version, if it is the split of this input with these options."""
        latest, spec = self.head.latest, self.spec
        if latest is None or latest.content_hash != self._content_hash:
            return None
        before = AuditSpec.among(latest.options)
        if before.deciding() != spec.deciding() or (spec.restart and latest.parent):
            return None
        redraws = spec.redraw not in (None, before.redraw) and self.history and self.history.resized
        return None if redraws else latest

    def standing(self, writing: Writing) -> Manifest | None:
        """Give the version that this run repeats, unless it needs repair or another format."""
        latest = self.repeats
        if latest is None or latest.format != (writing.format or latest.source_format):
            return None
        with storage_errors(f"read {self.store}"):
            found = self.history and intact(self.store, latest, mark=not writing.dry_run)
        whole = found and len(found) == len(latest.files())
        return latest if whole else None

    def recall(self, data: Dataset, spec: SplitSpec, algorithm: int) -> Recall | None:
        """Look today's rows up in the history that this run extends, if there is one."""
        with self.store.unless_overtaken(self.head.version):
            if not self.parent:
                return None
            with ThreadPoolExecutor(1) as aside:  # to sort today's keys while reading
                aside.submit(lambda: data.keys and data.keys.units)
                if not self.history:
                    return None
            found = recall(
                data, spec, self.history, PublishedParts(self.store, self.parent, data.source)
            )
        if not (same := self.repeats):
            return found
        known = replace(found.known, published=True, changes=same.report.changes)
        if same.recalled and (same.algorithm, same.options) == (algorithm, self.spec.as_json()):
            # The history now gives the same parts as the one before it did, so the cache may too.
            known = replace(known, **same.recalled.model_dump())
        else:
            known = replace(known, digest=f"repeat of {same.history.checksum}")
        return replace(found, known=known)

    def before_restart(self, data: Dataset) -> Known | None:
        if not (self.head.latest and self.history):
            return None
        last = PublishedParts(self.store, self.head.latest, data.source)
        return recall_unguarded(data, self.history, last)
