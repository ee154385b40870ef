"""Cutting a source into shards so that the last version's files can serve again.

A shard is known by the bytes behind its readers. A part's file is known by its recipe: the shard,
which of its rows the part has, and the schema.
"""

from collections import Counter, defaultdict
from collections.abc import Sequence
from contextlib import suppress

import numpy as np

from ..core.arrays import Mask
from ..core.hashing import checksum, fingerprint
from ..core.parallel import on_threads
from ..dataset import Extent
from ..storage import Location
from ..tables import Output, Shard, Source
from .manifest import Manifest, StoredFile
from .stamps import intact
from .versions import Destination

_FILE_BYTES = 2 << 20  # of the source, for each part: under this, a file is not worth its cost
_FEW_FILES = 200


def reader_names(source: Source) -> list[str]:
    """Name each reader by its file's content, or give no names if the files do not last."""
    origins, seen = source.origins(), Counter[int]()
    names = []
    for reader in source.readers if origins else ():
        names.append(
            f"{origins[reader.file][:20]}{f'+{seen[reader.file]}' if seen[reader.file] else ''}"
        )
        seen[reader.file] += 1
    return names


class Reuse:
    def __init__(
        self, extent: Extent, output: Output, store: Destination, last: Manifest | None
    ) -> None:
        self._extent, self._store, self._last = extent, store, last
        self._names = reader_names(extent.source) if output.in_folders else []
        reading = extent.source.opening.reading.model_dump(exclude_none=True)
        self._form = fingerprint(
            [output.recipe(), reading, [r.used for r in extent.source.readers[:1]]]
        )

    def shards(self, parts: int) -> list[Shard]:
        """Keep the last version's shards whose files are all still there, and shard the rest."""
        if not self._names:
            return self._extent.shards()
        readers, waiting = self._extent.source.readers, defaultdict(list)
        for reader in reversed(readers):
            waiting[self._names[reader.number]].append(reader)
        shards = []
        for names in self._last.shards if self._last else ():
            if all(len(waiting[name]) >= count for name, count in Counter(names).items()):
                shards.append(self._extent.shard([waiting[name].pop() for name in names]))
        rest = sorted((each for own in waiting.values() for each in own), key=lambda r: r.number)
        total = sum(reader.weight for reader in readers)
        most = min(parts * _FILE_BYTES, parts * total / _FEW_FILES, 32 << 20)
        return sorted(shards + self._extent.shards(rest, most), key=lambda s: s.readers[0].number)

    def names(self, shard: Shard) -> list[str]:
        return [self._names[reader.number] for reader in shard.readers] if self._names else []

    def recipe(self, shard: Shard, rows: Mask) -> str | None:
        if not self._names:
            return None
        return checksum(
            f"{self._form}{self.names(shard)}{len(rows)}".encode() + np.packbits(rows).tobytes()
        )

    def take(self, wanted: Sequence[tuple[str | None, Location]]) -> dict[str, StoredFile]:
        """Put the last version's files where their recipes are wanted. Gives them by path."""
        recipes = {recipe for recipe, _ in wanted if recipe}
        if not self._last or not (files := [f for f in self._last.files() if f.recipe in recipes]):
            return {}
        whole = {file.recipe: file for file in intact(self._store, self._last, files)}

        def taken(job: tuple[str | None, Location]) -> StoredFile | None:
            if file := whole.get(job[0]):
                with suppress(FileNotFoundError):  # another run may be pruning that version
                    linked = self._store.file(file.path).copy_to(job[1])
                    return file.model_copy(update={"path": str(job[1]), "verified": linked})
            return None

        done = on_threads(taken, wanted, 1 if self._store.root.local else 16)
        return {file.path: file for file in done if file}
