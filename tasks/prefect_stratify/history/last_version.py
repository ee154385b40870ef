"""The last version's rows, wherever they are kept. Recognition and the guards compare with them."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..core.arrays import Ints
from ..core.parts import LEFT_OUT
from ..dataset import Dataset, Extent
from ..destination import Destination, Manifest
from ..destination.reuse import reader_names
from ..destination.stamps import intact
from ..options import Reading
from ..storage import storage_errors
from ..tables import File, Opening, Reader, Source, output_kind
from ..tables.sources.joined import OpenSource


@dataclass
class Rows:
    extent: Extent
    parts: Ints  # each row's, as a position in `names`; LEFT_OUT for one that was in none
    names: Sequence[str]


class LastVersion:
    """A version whose rows are not at hand, as when only its history was kept."""

    unchanged: Collection[int] = ()  # today's readers whose files it had too

    @cached_property
    def rows(self) -> Rows | None:
        return None

    @cached_property
    def changed_rows(self) -> Rows | None:
        """Its rows, perhaps without those whose source files are still here."""
        return self.rows

    def restorable(self) -> int | None:
        """Give the version before it, if a rollback could restore that."""
        return None


class TableInMemory(LastVersion):
    def __init__(self, data: Dataset, parts: Ints, names: Sequence[str]) -> None:
        every = np.full(data.source_rows, LEFT_OUT, np.uint8)
        every[slice(None) if data.kept is None else data.kept] = parts
        self.rows = Rows(data.extents[0], every, names)


class PublishedParts(LastVersion):
    def __init__(self, store: Destination, manifest: Manifest, today: Source | None = None) -> None:
        self._store, self._manifest, self._source = store, manifest, today
        if today:
            before = {file.hash for file in manifest.sources}
            files = [file["hash"] in before for file in today.described()]
            self.unchanged = {r.number for r in today.readers if any(files[r.file : r.file + 1])}

    def restorable(self) -> int | None:
        parent, changes = self._manifest.parent, self._manifest.report.changes
        moved = changes and (changes.moved or "key" in changes.options)
        return None if not parent or moved or self._store.marked(parent, "pruned") else parent

    @cached_property
    def rows(self) -> Rows | None:
        return self._without(set())

    @cached_property
    def changed_rows(self) -> Rows | None:
        names, shards = (
            set(reader_names(self._source) if self._source else ()),
            self._manifest.shards,
        )
        same = {f"{at:05}" for at, shard in enumerate(shards) if names.issuperset(shard)}
        return self._without(same) if 0 < len(same) < len(shards) else self.rows

    def _without(self, shards: set[str]) -> Rows | None:
        store, manifest = self._store, self._manifest
        files = [f for f in manifest.files() if f.path.rpartition("part-")[2][:5] not in shards]
        readers: list[Reader] = []
        counts, parts = [], []
        with storage_errors(f"read {store}"):
            if manifest.format == "assignment" or not files:
                return None
            if len(whole := {file.path for file in intact(store, manifest, files)}) < len(files):
                return None
            for number, part in enumerate(manifest.parts.values()):
                stored = [file for file in part.files if file.path in whole and part.rows]
                opened = [File(store.file(file.path), {"size": file.size}) for file in stored]
                for reader in output_kind(manifest.format).part_readers(opened, manifest.text):
                    readers.append(reader)
                    counts.append(part.rows if reader.rows is None else reader.rows)
                    parts.append(number)
        reading = self._source.opening.reading if self._source else Reading()
        source = OpenSource(f"version {manifest.version}", readers, Opening(reading))
        extent = Extent(source, np.array(counts), {})
        return Rows(extent, np.repeat(np.array(parts, np.uint8), counts), list(manifest.parts))
