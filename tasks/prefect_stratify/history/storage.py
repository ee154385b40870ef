"""The history as a log in a destination. docs/format.md specifies the files.

Each version stores the entries that it changed. Now and then a version also merges the newest
files into one, so that a run never has many to read.
"""

import json
from collections.abc import Sequence
from dataclasses import asdict, fields, replace
from typing import Any

import numpy as np
import pyarrow as pa

from ..core import arrow
from ..core.arrays import Ints, code_type
from ..core.hashing import checksum
from ..core.parallel import on_threads
from ..destination import Destination, Manifest, StoredFile
from ..destination.versions import REMEDY, DamagedDestination
from ..storage import Location, storage_errors
from . import migration
from .model import History, Index, Way, combined

_MOST_FILES = 32
_SMALL_BYTES = 1 << 20


def read_history(store: Destination, manifest: Manifest) -> History:
    """Read the history as it stood after a version, even one whose data files are gone."""
    if not manifest.history_files:
        return migration.from_file(_bytes(store, manifest.history), store, manifest)
    logs: list[StoredFile] = []
    with storage_errors(f"read {store}"):
        while True:
            try:
                return _decoded(store, [*manifest.history_files, *logs])
            except _Missing as missing:
                # A later version has deleted a merged file, and the logs say the same.
                if not (missing.merged and manifest.parent):
                    raise
                logs, manifest = [manifest.history, *logs], store.manifest(manifest.parent)


def write_history(
    changes: History, stored: History | None, parent: Manifest | None, store: Destination, name: str
) -> tuple[StoredFile, list[StoredFile]]:
    """Write a version's log. Give it, and the files that together hold its history."""
    files = list(parent.history_files) if parent else []
    if stored and not files:
        changes, stored = combined([stored, changes]), None
    log = _written(store.history_file(name), changes, stored)
    sizes = [file.size for file in (*files, log)]
    if len(sizes) <= _MOST_FILES and sum(sizes[1:]) <= 2 * sizes[0] + _SMALL_BYTES:
        return log, [*files, log]
    first = max(0, len(sizes) - _MOST_FILES // 2) if len(sizes) > _MOST_FILES else 0
    while first and sizes[first - 1] <= 2 * sum(sizes[first:]):
        first -= 1
    merged = combined([_decoded(store, files[first:], partly=True), changes])
    return log, [*files[:first], _written(store.history_file(name, merged=True), merged, None)]


class _Missing(DamagedDestination):
    merged = False


def _bytes(store: Destination, file: StoredFile) -> bytes:
    location = store.file(file.path)
    with storage_errors(f"read {location}"):
        try:
            data = location.read()
        except FileNotFoundError:
            error = _Missing(f"The history {location} is missing. {REMEDY}")
            error.merged = store.is_merged(file)
            raise error from None
    if checksum(data) != file.checksum:
        raise DamagedDestination(f"The history {location} is corrupt. {REMEDY}")
    return data


def _facts(history: History) -> dict[str, Any]:
    facts = {each.name: getattr(history, each.name) for each in fields(History)}
    del facts["indexes"]
    ways = [{name: value for name, value in asdict(way).items() if value} for way in history.ways]
    return dict(json.loads(json.dumps(facts | {"ways": ways})))


def _written(file: Location, history: History, before: History | None) -> StoredFile:
    """Write one row, with a list for each column of each index. Uniform columns go in its notes."""
    known = _facts(before) if before else {}
    facts = {name: value for name, value in _facts(history).items() if known.get(name) != value}
    lists, uniform = {}, {}
    for name, index in history.indexes.items():
        for column, values in {"hash": index.hashes, **index.columns}.items():
            if values.dtype != np.uint64 and len(values) and values.min() == values.max():
                uniform[f"{name}.{column}"] = int(values[0])
            elif len(values):
                ends = arrow.from_numpy(np.array([0, len(values)], np.int64))
                lists[f"{name}.{column}"] = pa.LargeListArray.from_arrays(ends, _narrow(values))
    notes = {"history": json.dumps(facts, sort_keys=True), "uniform": json.dumps(uniform)}
    batch = pa.record_batch(list(lists.values()), list(lists), metadata=notes)
    with file.create(durable=True) as sink, pa.ipc.new_stream(sink, batch.schema) as writer:
        writer.write_batch(batch)
    return StoredFile(path=str(file), size=sink.size, checksum=sink.checksum)


def _narrow(values: Ints) -> pa.Array:
    if values.dtype != np.uint64:
        most = int(values.max())
        values = values.astype(bool if most <= 1 else code_type(most + 1), copy=False)
    return arrow.from_numpy(values)


def _decoded(store: Destination, files: Sequence[StoredFile], *, partly: bool = False) -> History:
    """Apply files in turn. Unless they are only `partly` a history, the first has every fact."""
    facts: dict[str, Any] = {}
    changes = []
    for data in on_threads(lambda file: _bytes(store, file), files, 1 if store.root.local else 16):
        batch = pa.ipc.open_stream(data).read_next_batch()
        facts |= json.loads(batch.schema.metadata[b"history"])
        changes.append(History(indexes=_indexes(batch)))
    indexes = combined([History(), *changes]).indexes
    if partly:
        return History(indexes=indexes)
    return replace(History(**facts), ways=[Way(**way) for way in facts["ways"]], indexes=indexes)


def _indexes(batch: pa.RecordBatch) -> dict[str, Index]:
    found: dict[str, dict[str, Ints]] = {}
    for path, column in zip(batch.schema.names, batch.columns, strict=True):
        name, _, field = path.partition(".")
        values = arrow.to_numpy(column.values)
        found.setdefault(name, {})[field] = (
            values.view(np.uint8) if values.dtype == bool else values
        )
    for path, value in json.loads(batch.schema.metadata[b"uniform"]).items():
        name, _, field = path.partition(".")
        found[name][field] = np.full(len(found[name]["hash"]), value, code_type(value + 1))
    return {name: Index(columns.pop("hash"), columns) for name, columns in found.items()}
