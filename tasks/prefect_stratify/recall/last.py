"""The last version's rows, wherever they are kept."""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from functools import cache

import numpy as np

from ..core.arrays import Ints
from ..core.parts import LEFT_OUT
from ..dataset import Dataset, Extent
from ..destination import Destination, Manifest
from ..destination.reuse import reader_names
from ..destination.stamps import intact
from ..storage import storage_errors
from ..tables import File, Opening, Reader, output_kind
from ..tables.sources.joined import OpenSource


@dataclass
class Rows:
    extent: Extent
    parts: Ints  # each row's, numbered as in the history; LEFT_OUT for one that was in none


@dataclass
class Last:
    """Each of these gives None where the rows are not to be had."""

    rows: Callable[[], Rows | None]
    changed_rows: Callable[[], Rows | None]  # without those whose source files are still here
    unchanged: Collection[int] = ()  # today's readers that were there too

    @classmethod
    def lacking(cls) -> "Last":
        return cls(lambda: None, lambda: None)

    @classmethod
    def held(cls, data: Dataset, parts: Ints) -> "Last":
        every = np.full(data.source_rows, LEFT_OUT, np.uint8)
        every[slice(None) if data.kept is None else data.kept] = parts
        rows = Rows(data.extents[0], every)
        return cls(lambda: rows, lambda: rows)

    @classmethod
    def stored(cls, store: Destination, manifest: Manifest, data: Dataset) -> "Last":
        if manifest.format == "assignment":
            return cls.lacking()
        hashes, source = {each.hash for each in manifest.sources}, data.source
        files = [each["hash"] in hashes for each in source.described()]
        unchanged = {
            each.number for each in source.readers if files[each.file : each.file + 1] == [True]
        }
        names = set(reader_names(source))
        same = {f"{at:05}" for at, shard in enumerate(manifest.shards) if names.issuperset(shard)}
        every = cache(lambda: _opened(store, manifest, set(), source.opening))
        changed = cache(lambda: _opened(store, manifest, same, source.opening))
        return cls(every, changed if 0 < len(same) < len(manifest.shards) else every, unchanged)


def _opened(
    store: Destination, manifest: Manifest, skipped: set[str], opening: Opening
) -> Rows | None:
    readers: list[Reader] = []
    counts: list[int] = []
    codes: list[int] = []
    chosen = [
        f
        for f in manifest.files()
        if f.path.rpartition("part-")[2].partition(".")[0] not in skipped
    ]
    with storage_errors(f"read {store}"):
        if not chosen or len(whole := {f.path for f in intact(store, manifest, chosen)}) < len(
            chosen
        ):
            return None
        for code, part in enumerate(manifest.parts.values()):
            files = [
                File(store.file(f.path), {"size": f.size})
                for f in part.files
                if f.path in whole and part.rows
            ]
            own = output_kind(manifest.format).part_readers(files, manifest.text)
            readers += own
            counts += [part.rows if reader.rows is None else reader.rows for reader in own]
            codes += [code] * len(own)
    source = OpenSource("the last version", readers, Opening(opening.reading))
    return Rows(Extent(source, np.array(counts), {}), np.repeat(np.array(codes, np.uint8), counts))
