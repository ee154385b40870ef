"""Recording a split in the history, as the entries that it adds or changes."""

from collections.abc import Iterator
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from ..core.arrays import Ints, code_type, gather
from ..core.parts import LEFT_OUT, UNSET, by_names
from ..dataset import Dataset
from .links import links_between, spread_moves
from .model import LINKS, SAMPLE, History, Index, Way, overlaid
from .recall import Recall
from .rekeying import way_of
from .sample import sample_of
from .targets import outlines

if TYPE_CHECKING:
    from ..steps.split import Assignment

Entries = Iterator[tuple[int | str, Index]]


def changes_after(
    recall: Recall | None, data: Dataset, split: "Assignment", version: int, *, sampled: bool
) -> History:
    """Describe the history after a split, with only the entries that are new or changed.

    It is `sampled` where the next run may not have this version's rows.
    """
    names, sample = (
        sample_of(data, split.parts != LEFT_OUT) if sampled and data.keys else ([], Index())
    )
    history = recall.history if recall else History().under(way_of(data))
    columns = [name for name in data.links if history.way_for(name) is None]
    history = replace(
        history,
        version=version,
        options={n: value for n, value in split.spec.lasting().items() if n not in split.adopted},
        parts=list(dict.fromkeys([*history.parts, *split.names])),
        ways=[*history.ways, *(Way(together=name) for name in columns)],
        schema=data.schema(),
        cuts=split.cuts,
        resized=split.resized,
        targets={name: outline._asdict() for name, outline in outlines(data).items()},
        churned=bool(recall and recall.churned),
        sampled=names,
    ).with_way(history.present, details=recall.lookup.details if recall else ())
    parts = by_names(split.parts, split.names, history.parts)
    changes = {SAMPLE: [history.index(SAMPLE).lacking(sample)]}
    for name, entries in _entries(recall, history, data, parts):
        changes.setdefault(str(name), []).append(entries)
    indexes = {name: overlaid(entries) for name, entries in changes.items()}
    return replace(history, indexes={name: index for name, index in indexes.items() if len(index)})


def _entries(recall: Recall | None, history: History, data: Dataset, parts: Ints) -> Entries:
    yield from _together_values(history, data, parts)
    identity = recall.lookup.identity if recall else data.identity()
    alternates = recall.lookup.alternates if recall else data.folded_units()
    if identity.repeats and (parts == LEFT_OUT).any():
        placed, rows = identity.part_range(parts)[0], identity.total(parts != LEFT_OUT)
    else:
        placed = gather(parts, identity.first_rows)
        rows = identity.sizes * (placed != LEFT_OUT)
    columns = {"part": placed, "rows": rows.astype(code_type(int(rows.max()) + 1), copy=False)}
    columns |= {} if alternates is None else {"alternate": alternates}
    today = Index(identity.units, columns)
    if recall is None:
        chosen = slice(None) if rows.all() else rows > 0
        yield history.present, today.take(chosen, since=history.version)
        return
    for name, index in history.indexes.items():  # what a change of key has added
        if index is not recall.stored.index(name):
            yield name, recall.stored.index(name).lacking(index)
    changes = [*_present_entries(recall, history, today), *_former_entries(recall, history, parts)]
    yield from (changes := [*changes, (LINKS, links := _links(recall, history))])
    if (len(links) or LINKS in history.indexes) and len(
        moved := recall.known.moved_rows(parts, history.parts)
    ):
        for way, entries in changes:
            history = history.with_entries(way, entries)
        moves = Index.of(identity.hashes[moved], part=parts[moved])
        yield from spread_moves(history, moves, identity.units)


def _present_entries(recall: Recall, history: History, today: Index) -> Entries:
    """Give today's units that are new or changed, and the last version's that are absent today."""
    index, lookup, verdict = history.index(), recall.lookup, recall.verdict
    places, found = lookup.places, lookup.found
    parts = np.where(today["rows"] > 0, today["part"], verdict.parts)
    same = found & (parts == verdict.parts) & (gather(index["rows"], places) == today["rows"])
    if lookup.details:
        same &= gather(index["alternate"], places) == today["alternate"]
    units = np.flatnonzero(~same & (parts != UNSET))
    since = np.where(
        parts[units] == verdict.parts[units], verdict.since[units], np.int32(history.version)
    )
    absent = index["rows"] > 0
    absent[places[found]] = False
    yield history.present, index.take(absent, rows=0)
    yield history.present, today.take(units, part=parts[units], since=since)


def _former_entries(recall: Recall, history: History, parts: Ints) -> Entries:
    """Mark a former way's entries as carried over, or as waiting for their rows to return."""
    for way in {recall.bridge, *(claim.way for claim in recall.claims)} - {history.present}:
        index = history.index(way)
        carried = (index["rows"] > 0) & (way != recall.bridge)
        for claim in (claim for claim in recall.claims if claim.way == way):
            carried[claim.places[parts[claim.rows] != LEFT_OUT]] = True
        changed = carried != (index["rows"] > 0)
        yield way, index.take(changed, rows=carried[changed].view(np.uint8))


def _links(recall: Recall, history: History) -> Index:
    """Link each entry that spoke for a row to the row's present entry."""
    links, hashes = [], recall.lookup.identity.hashes
    for claim in recall.claims:
        index = history.index(claim.way)
        fresh = (index["rows"][claim.places] == 0) | (claim.way in (recall.bridge, history.present))
        claim = claim.only(fresh & (claim.parts == recall.known.parts[claim.rows]))
        old = index.hashes[claim.places]
        links.append(links_between(claim.way, old, history.present, hashes[claim.rows]))
    return overlaid(links)


def _together_values(history: History, data: Dataset, parts: Ints) -> Entries:
    for column, hashes in data.links.items():
        rows, way = np.flatnonzero((hashes != 0) & (parts != LEFT_OUT)), history.way_for(column)
        assert way is not None
        yield way, history.index(way).lacking(Index.of(hashes[rows], part=parts[rows]))
