"""A Delta table's live rows."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from urllib.parse import unquote

import pyarrow as pa

from ...core.errors import StratifyError, gist, listed
from ...core.extras import optional
from ...core.parallel import on_threads
from ...storage import Location, storage_errors
from ..file import File
from ..readers import Opening
from ..source import Source
from .files import FileSource
from .listing import Listing, Scratch, folder_with
from .stream import StreamSource

#: With these alone, the live rows are the live files' rows as they stand.
_HARMLESS = {"timestampNtz", "TimestampWithoutTimezone", "v2Checkpoint", "vacuumProtocolCheck"}


class ScannedSource(StreamSource):
    """deltalake applies the deletion vectors and the column mapping, or refuses to."""

    ordered = False

    def described(self) -> list[dict[str, Any]]:
        return self.as_one_file({})


def open_source(given: Any, opening: Opening) -> Source | None:
    if not (folder := folder_with(given, "_delta_log")):
        return None
    library, listing = optional("deltalake", "delta", "A Delta table"), Listing(str(folder))
    log = None if folder.local else _fetched_log(folder)
    with _reading(folder):
        table = library.DeltaTable((log.folder if log else folder).path)
        protocol, mode = table.protocol(), table.metadata().configuration
        features = set(protocol.reader_features or ()) - _HARMLESS
        if mode.get("delta.columnMapping.mode", "none") != "none":
            features.add("columnMapping")
        actions = pa.table(table.get_add_actions(flatten=True))
        schema, parted = pa.schema(table.schema().to_arrow()), table.metadata().partition_columns
    source: Source
    if not features:
        listing.files = _live(folder, actions, parted)
        source = FileSource(listing, opening)
        # A file that a delete has rewritten notes its text as another of Arrow's types.
        source.types = {f.name: f.type for f in schema if f.name in parted or f.type == pa.string()}
    elif folder.local:
        source = ScannedSource(table, opening)
        source.place = str(folder)
    else:
        raise StratifyError(
            f"The Delta table {folder} uses {listed(sorted(features))}, so its files are not its "
            "rows. Open it with deltalake, and pass the DeltaTable to split_file."
        )
    source.table_version = table.version()
    return source


@contextmanager
def _reading(folder: Location) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # deltalake raises plain exceptions too
        raise StratifyError(
            f"Cannot read the Delta table {folder}: {gist(error)}. "
            "Check its log, or read it with another library and pass the table."
        ) from None


def _fetched_log(folder: Location) -> Scratch:
    """From the last checkpoint on. With a copy, deltalake needs no credentials of its own."""
    scratch, log = Scratch(), folder / "_delta_log"
    with storage_errors(f"read {log}"):
        names = [name for name in log.files() if not name.endswith(".crc")]
        start = max(
            (n[:20] for n in names if re.match(r"\d{20}\.checkpoint\.parquet", n)), default=""
        )
        needed = [name for name in names if name >= start and not name.startswith("_last")]
        on_threads(
            lambda n: (scratch.folder / "_delta_log" / n).write((log / n).read()), needed, 16
        )
    return scratch


def _live(folder: Location, actions: pa.Table, parted: list[str]) -> list[File]:
    if not len(actions):
        raise StratifyError(f"There are no rows in {folder}. Give a table with some.")
    paths = list(map(unquote, actions["path"].to_pylist()))
    values = {name: actions[f"partition.{name}"].cast(pa.string()).to_pylist() for name in parted}
    with storage_errors(f"list {folder}"):
        there = folder.files()
    if lost := [path for path in paths if path not in there]:
        raise StratifyError(
            f"The Delta table {folder} lists {listed(lost, most=2)}, not found in its folder. "
            "If it was vacuumed just now, run again. If it is a clone, pass it as a DeltaTable."
        )
    return [
        File(folder / paths[at], there[paths[at]], {name: values[name][at] for name in parted})
        for at in sorted(range(len(paths)), key=paths.__getitem__)
    ]
