"""The history as a file. docs/format.md specifies it."""

import json
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa

from ...core import arrow
from ...core.arrays import Ints, code_type
from ...core.errors import StaleHistory
from ...core.hashing import checksum
from ...destination.manifest import Manifest, StoredFile
from ...destination.versions import REMEDY, DamagedDestination, Destination
from ...storage import Location, storage_errors
from ..split import History, Ledger

_NOTED = ("details", "renamed", "schema", "misread", "cuts")


def read_history(store: Destination, latest: Manifest) -> History:
    file, data = store.file(latest.history.path), None
    with storage_errors(f"read {file}"):
        try:
            data = file.read()
        except FileNotFoundError:
            if max(store.versions(), default=0) > latest.version:
                raise StaleHistory(f"Another run published in {store}. Split again.") from None
    if data is None or checksum(data) != latest.history.checksum:
        state = "missing" if data is None else "corrupt"
        raise DamagedDestination(f"The history {file} is {state}. {REMEDY}")
    reader = pa.ipc.open_file(data)
    about = json.loads(reader.schema.metadata[b"history"])
    own, *others = (_columns(reader.get_batch(at)) for at in range(reader.num_record_batches))
    history = History(
        about["options"], about["parts"], about["columns"], own["unit"], own["part"], own["rows"]
    )
    if latest.format_version == 1:
        return _from_format_1(history, store, latest)
    return replace(
        history,
        format=latest.format_version,
        version=latest.version,
        since=own["since"] if "since" in own else _uniform(history, about["since"]),
        seconds=own.get("second"),
        ledgers=[
            Ledger(which, each["unit"], each["part"], each["rows"])
            for which, each in zip(about["ledgers"], others, strict=True)
        ],
        **{name: about[name] for name in _NOTED},
    )


def write_history(history: History, file: Location) -> StoredFile:
    about = {name: getattr(history, name) for name in ("options", "parts", "columns", *_NOTED)}
    about["ledgers"] = [ledger.about for ledger in history.ledgers]
    tables: list[Any] = [history, *history.ledgers]
    columns = {
        "unit": [arrow.from_numpy(each.units) for each in tables],
        "part": _narrow([each.codes for each in tables]),
        "rows": _narrow([each.rows for each in tables]),
    }
    since = history.since
    if since is not None and (since == since[0]).all():
        about["since"], since = int(since[0]), None
    for name, own in (("since", since), ("second", history.seconds)):
        if own is not None:
            first = arrow.from_numpy(own, own > 0 if name == "since" and not own.all() else None)
            columns[name] = [
                first,
                *(pa.nulls(len(each.units), first.type) for each in history.ledgers),
            ]
    schema = pa.schema(
        [(name, own[0].type) for name, own in columns.items()],
        {"history": json.dumps(about, sort_keys=True)},
    )
    with file.create(durable=True) as sink, pa.ipc.new_file(sink, schema) as writer:
        for arrays in zip(*columns.values(), strict=True):
            writer.write_batch(pa.RecordBatch.from_arrays(list(arrays), schema=schema))
    return StoredFile(path=str(file), size=sink.size, checksum=sink.checksum)


def _uniform(history: History, version: int) -> Ints:
    return np.full(len(history.units), version, code_type(version + 1))


def _narrow(columns: list[Ints]) -> list[pa.Array]:
    most = max(int(each.max(initial=0)) for each in columns)
    return [
        arrow.from_numpy(each.astype(bool if most <= 1 else code_type(most + 1), copy=False))
        for each in columns
    ]


def _columns(batch: pa.RecordBatch) -> dict[str, Ints]:
    arrays = zip(batch.schema.names, map(arrow.to_numpy, batch.columns), strict=True)
    return {name: own.view(np.uint8) if own.dtype == bool else own for name, own in arrays}


def _from_format_1(history: History, store: Destination, latest: Manifest) -> History:
    """Format 1 took some UTF-8 files for cp1252, and so hashed their accents as other letters."""
    encodings, manifest = set(), latest
    with suppress(DamagedDestination):
        while True:
            encodings |= {source.reading.get("encoding") for source in manifest.sources}
            if manifest.parent is None:
                break
            manifest = store.manifest(manifest.parent)
    doubtful = "cp1252" in encodings or manifest.parent is not None
    return replace(
        history,
        options=history.options | {"where": latest.options["where"]},
        version=latest.version,
        since=None if latest.parent else _uniform(history, latest.version),
        misread=["decimals", *["cp1252"] * doubtful],
    )
