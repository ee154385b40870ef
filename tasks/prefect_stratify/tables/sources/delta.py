"""A Delta table's live rows."""

import json
import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from urllib.parse import unquote

import pyarrow as pa

from ...core.errors import StratifyError, gist, listed, quoted
from ...core.extras import optional
from ...core.parallel import on_threads
from ...storage import Location, storage_errors
from ..file import File
from ..readers import Opening
from ..source import Source
from .common.file_source import FileSource
from .common.listing import Listing, Place
from .common.scratch import Scratch
from .common.spool import SpooledSource
from .common.streams import batches_of

#: With these, the live rows are the live files' rows, unless the table puts one of them to use.
_KNOWN_FEATURES = {
    *("timestampNtz", "TimestampWithoutTimezone", "v2Checkpoint", "vacuumProtocolCheck"),
    *("deletionVectors", "columnMapping", "variantType", "variantType-preview", "typeWidening"),
}


class ScannedSource(SpooledSource):
    """deltalake applies the deletion vectors and the column mapping, or refuses to."""

    ordered = False

    def __init__(self, table: Any, place: str, opening: Opening) -> None:
        super().__init__(place, opening)
        self._table, self.table_version = table, table.version()

    def batches(self) -> Iterator[pa.RecordBatch]:
        return batches_of(vars(self).pop("_table"))

    def described(self) -> list[dict[str, Any]]:
        return self.as_one_file({})


def open_source(given: Any, opening: Opening) -> Source:
    if not isinstance(given, Place):
        _refuse_variants(given)
        return ScannedSource(given, "the Delta table", opening)
    library, folder = optional("deltalake", "delta", "A Delta table"), given.location
    listing, log = Listing(str(folder)), None if folder.local else _fetched_log(given)
    with _reading(folder):
        table = library.DeltaTable((log.folder if log else folder).path)
        actions = pa.table(table.get_add_actions(flatten=True))
        schema, features = pa.schema(table.schema().to_arrow()), _features_in_use(table, actions)
    _refuse_variants(table)
    if features and folder.local:
        return ScannedSource(table, str(folder), opening)
    if features:
        raise StratifyError(
            f"The Delta table {folder} uses {listed(sorted(features))}, so its files are not its "
            "rows. Open it with deltalake, and pass the DeltaTable to split_file."
        )
    listing.files = _live(folder, actions, table.metadata().partition_columns)
    source = FileSource(listing, opening)
    source.declared_schema, source.table_version = schema, table.version()
    return source


def _features_in_use(table: Any, actions: pa.Table) -> set[str]:
    features = set(table.protocol().reader_features or ()) - _KNOWN_FEATURES
    if table.metadata().configuration.get("delta.columnMapping.mode", "none") != "none":
        features.add("columnMapping")
    vectors = [name for name in actions.column_names if name.startswith("deletion_vector")]
    if any(actions[name].null_count < len(actions) for name in vectors):
        features.add("deletionVectors")
    return features


def _refuse_variants(table: Any) -> None:
    for field in json.loads(table.schema().to_json())["fields"]:
        if re.search(r'[tT]ype": "variant"', json.dumps({"type": field["type"]})):
            raise StratifyError(
                f"The column {quoted(field['name'])} holds variants, which would reach the parts "
                "as bytes. Cast it to text with to_json in the table, or pass "
                "table.scan(columns=[...]) without it."
            )


@contextmanager
def _reading(folder: Location) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # deltalake raises plain exceptions too
        raise StratifyError(
            f"Cannot read the Delta table {folder}: {gist(error)}. "
            "Check its log, or read it with another library and pass the table."
        ) from None


def _fetched_log(table: Place) -> Scratch:
    """Copy the log from its last checkpoint on, so that deltalake needs no credentials."""
    scratch, log = Scratch(), table.location / "_delta_log"
    with storage_errors(f"read {log}"):
        inside = (path.partition("/") for path in table.files if not path.endswith(".crc"))
        names = [name for top, _, name in inside if top == log.name]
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
