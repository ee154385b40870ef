"""The history as a file. docs/format.md specifies it."""

import json

import numpy as np
import pyarrow as pa

from ...core import arrow
from ...core.errors import StaleHistory
from ...core.hashing import checksum
from ...storage import Location, storage_errors
from ..split import History
from .destination import REMEDY, DamagedDestination, Destination
from .manifest import Manifest, StoredFile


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
    units, *small = map(arrow.to_numpy, reader.get_batch(0).columns)
    codes, rows = (each.view(np.uint8) if each.dtype == bool else each for each in small)
    about = json.loads(reader.schema.metadata[b"history"])
    return History(about["options"], about["parts"], about["columns"], units, codes, rows)


def write_history(history: History, file: Location) -> StoredFile:
    about = {"options": history.options, "parts": history.parts, "columns": history.columns}
    small = [
        each.astype(bool) if each.max() <= 1 else each for each in (history.codes, history.rows)
    ]
    arrays = [arrow.from_numpy(each) for each in (history.units, *small)]
    metadata = {"history": json.dumps(about, sort_keys=True)}
    batch = pa.RecordBatch.from_arrays(arrays, ["unit", "part", "rows"], metadata=metadata)
    with file.create(durable=True) as sink, pa.ipc.new_file(sink, batch.schema) as writer:
        writer.write_batch(batch)
    return StoredFile(path=str(file), size=sink.size, checksum=sink.checksum)
