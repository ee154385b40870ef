"""Whether a run is new, a repeat or a repair, and which history it builds on."""

from dataclasses import dataclass
from functools import cached_property

from ...destination.manifest import Manifest
from ...destination.stamps import intact
from ...destination.versions import DamagedDestination, Destination, Head
from ...options import AuditSpec, SplitSpec, Writing
from ...storage import storage_errors
from ..split import History
from .history_file import read_history


@dataclass
class Basis:
    """The one answer that the cache key, the split and persist share."""

    head: Head
    restart: bool
    repeats: Manifest | None
    """The latest version, if it is the split of this input with these options."""

    @classmethod
    def of(cls, head: Head, content_hash: str, spec: SplitSpec) -> "Basis":
        latest = head.latest
        same = (
            latest is not None
            and latest.content_hash == content_hash
            and AuditSpec.among(latest.options).deciding() == spec.deciding()
            and not (spec.restart and latest.built_on)
        )
        return cls(head, spec.restart, latest if same else None)

    @property
    def store(self) -> Destination:
        return self.head.destination

    @property
    def parent(self) -> Manifest | None:
        """The version whose history a new one would extend."""
        return None if self.restart else self.head.latest

    @property
    def built_on(self) -> str | None:
        """The checksum of the history that decides the split: for a repeat, the one before."""
        if self.parent is None:
            return None
        return self.parent.built_on if self.repeats else self.parent.history.checksum

    @cached_property
    def latest_history(self) -> History | None:
        """Only a restart gets past a damaged one."""
        try:
            return read_history(self.store, self.head.latest) if self.head.latest else None
        except DamagedDestination:
            if not self.restart:
                raise
            return None

    def standing(self, writing: Writing) -> Manifest | None:
        """The version that this run repeats, unless it needs repair or another format."""
        latest = self.repeats
        if latest is None or latest.format != (writing.format or latest.source_format):
            return None
        with storage_errors(f"read {self.store}"):
            whole = self.latest_history and len(intact(self.store, latest)) == len(latest.files())
        return latest if whole else None
