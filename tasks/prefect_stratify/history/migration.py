"""Reading the histories of formats 1 and 2. No other module knows how they differ from today's."""

import json
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa

from ..core import arrow
from ..core.arrays import Ints, find, gather, ranges, starts_of
from ..dataset.identity import occurring
from ..dataset.scan import Columns
from ..destination import Destination, Manifest
from ..destination.versions import DamagedDestination
from ..report import Report
from .model import History, Index, Way
from .targets import COMMONEST, Outline

if TYPE_CHECKING:
    from .last_version import LastVersion, Rows

_UNFOLDED = "unfolded"  # marks the way of a history that kept no folded keys


class PickledHistory(History):
    """The class that an earlier release's pickles name. They become today's as they are loaded."""

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(vars(_converted(state)))
        object.__setattr__(self, "__class__", History)


PickledLedger = SimpleNamespace


def from_file(data: bytes, store: Destination, manifest: Manifest) -> History:
    reader = pa.ipc.open_file(data)
    old = json.loads(reader.schema.metadata[b"history"])
    first, *others = (_columns(reader.get_batch(at)) for at in range(reader.num_record_batches))
    ledgers = zip(old.get("ledgers", ()), others, strict=True)
    old["ledgers"] = [SimpleNamespace(about=about, **columns) for about, columns in ledgers]
    old |= first | {"format": manifest.format_version, "version": manifest.version}
    old["targets"] = outlines_from(manifest.report)
    if manifest.format_version == 1:
        old["options"] |= {"where": manifest.options["where"]}
        old["since"] = 0 if manifest.parent else manifest.version
        old["misread"] = ["decimals", *["cp1252"] * _may_be_misread(store, manifest)]
    return _converted(old)


def completed(
    history: History,
    last: "LastVersion",
    entries_of: Callable[[History, "Rows", Way], tuple[Any, ...]],
) -> History:
    """Hash the last version's keys again: format 1 kept no folded ones, and misread decimals."""
    way, index = history.way, history.index()
    if _UNFOLDED not in way.misread:
        return history
    history = history.with_way(history.present, misread=[m for m in way.misread if m != _UNFOLDED])
    if not (way.key and last.rows and way.fits(last.rows.extent.source.names)):
        return history
    entries: Index = entries_of(history, last.rows, way)[0]
    places, found = find(entries.hashes, index.hashes)
    entries = entries.take(slice(None), since=gather(index["since"], places) * found)
    history = history.with_entries(history.present, index.take(slice(None), rows=0))
    return history.with_entries(history.present, entries)


def misreadings(way: Way, cells: Columns) -> Iterator[Columns]:
    """Give the cells as format 1 would have seen them, where that differs."""
    decimals = [name for name in cells if pa.types.is_decimal(cells[name].type)]
    if decimals and "decimals" in way.misread:
        yield cells | {name: cells[name].cast(pa.string()) for name in decimals}
    if "cp1252" in way.misread:
        yield {name: _as_cp1252(column) for name, column in cells.items()}


def _converted(old: Mapping[str, Any]) -> History:
    """Build a history from the fields of an old one. Format 1 has only some of them."""
    options, first = dict(old["options"]), old.get("format", 1) == 1
    since = np.broadcast_to(0 if old.get("since") is None else old["since"], len(old["units"]))
    columns = {"part": old["codes"], "rows": old["rows"], "since": since.astype(np.int32)}
    columns |= {} if old.get("seconds") is None else {"alternate": old["seconds"]}
    index = Index(old["units"], columns)
    if isinstance(together := options.get("duplicates"), bool):
        options["duplicates"] = "together" if together else "auto"
        index = _each_copy_alone(index) if together else index
    renamed, misread = dict(old.get("renamed", ())), list(old.get("misread", ["decimals"]))
    tags = {renamed.get(tag, tag): tag for tag in old["columns"]}
    present = Way(options["key"], tags, old.get("details", ()), None, misread + [_UNFOLDED] * first)
    ledgers = old.get("ledgers", ())
    indexes = [Index(each.units, {"part": each.codes, "rows": each.rows}) for each in ledgers]
    return History(
        version=old.get("version", 1),
        options=options,
        parts=old["parts"],
        ways=[*(Way(**each.about) for each in ledgers), present],
        present=len(ledgers),
        schema=old.get("schema", ()),
        cuts=dict(old.get("cuts", ())),
        targets=old.get("targets", {}),
        indexes={str(number): each for number, each in enumerate([*indexes, index])},
    )


def outlines_from(report: Report) -> dict[str, dict[str, Any]]:
    """Outline the targets from a report, where it lists all their strata."""
    found = {}
    for target in report.targets:
        rows = {each.name: each.rows for each in report.strata if each.column == target.column}
        if target.kind != "labels" and len(rows) == target.strata:
            missing = rows.pop("(missing)", 0)
            common = sorted(rows, key=lambda name: -rows[name])[:COMMONEST]
            shares = {name: rows[name] / (report.rows - missing) for name in common}
            outline = Outline(len(rows), missing / report.rows, shares)
            if target.kind == "bins":
                outline = outline._replace(shares=None)
            found[target.column] = outline._asdict()
    return found


def _columns(batch: pa.RecordBatch) -> dict[str, Ints]:
    names = {"unit": "units", "part": "codes", "second": "seconds"}
    arrays = zip(batch.schema.names, map(arrow.to_numpy, batch.columns), strict=True)
    return {names.get(n, n): a.view(np.uint8) if a.dtype == bool else a for n, a in arrays}


def _each_copy_alone(index: Index) -> Index:
    """Format 1 knew copies that were kept together as one entry."""
    counts = np.maximum(index["rows"], 1).astype(np.int64)
    copies = index.take(np.repeat(np.arange(len(index)), counts))
    hashes = occurring(copies.hashes, ranges(np.zeros_like(counts), counts))
    return Index.of(hashes, **{**copies.columns, "rows": np.minimum(copies["rows"], 1)})


def _may_be_misread(store: Destination, manifest: Manifest) -> bool:
    """Format 1 took some UTF-8 files for cp1252, and so hashed their accents as other letters."""
    with suppress(DamagedDestination):
        while all(source.reading.get("encoding") != "cp1252" for source in manifest.sources):
            if manifest.parent is None:
                return False
            manifest = store.manifest(manifest.parent)
    return True


def _as_cp1252(cells: pa.Array) -> pa.Array:
    if not arrow.is_text(cells.type):
        return cells
    data, starts = arrow.bytes_of(cells)
    letters = bytes(range(256)).decode("cp1252", "replace")
    widths = np.array([len(letter.encode()) for letter in letters], np.uint8)
    text = data.tobytes().decode("cp1252", "replace").encode()
    misread = arrow.slices(text, starts_of(widths[data])[starts])
    return arrow.null_where(misread, arrow.to_numpy(cells.is_null()))
