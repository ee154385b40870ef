"""The pass that every run makes: from sources to a `Dataset`."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa

from ..core import limits
from ..core.arrays import Hashes, Ints, Mask, starts_of
from ..core.errors import StratifyError, counted, listed, quoted
from ..options import SplitSpec, split_names
from ..tables import Source
from ..tables.hashes import row_hashes
from .column import Coded, compact
from .dataset import FILE_CONTENT, Dataset, Extent
from .identity import Identity
from .keys import key_hashes, link_hashes
from .sample import Sample
from .scan import Columns, Found, scan
from .targets import Deciding, targets
from .times import Times, kept_time, times_of
from .where import meeting


@dataclass
class Kept:
    """What a batch leaves behind."""

    coded: dict[str, Coded]
    hashes: dict[object, Hashes]  # by what they are of
    keyless: Ints | None  # the rows whose key is missing
    time: Coded | None


@dataclass
class Keeping:
    coded: list[str]
    sparse: bool
    key: list[str]
    links: list[str]
    content: list[str]
    time: str | None

    def __call__(self, columns: Columns) -> Kept:
        coded = {name: compact(columns[name], name, sparse=self.sparse) for name in self.coded}
        hashes: dict[object, Hashes] = {
            ("link", name): link_hashes(name, columns[name]) for name in self.links
        }
        keyless = None
        if self.key:
            keys = key_hashes({name: columns[name] for name in self.key})
            hashes |= {"row": keys.hashes} | {
                ("key", at): own for at, own in enumerate(keys.columns)
            }
            hashes |= {} if keys.folded is None else {"folded": keys.folded}
            keyless = keys.missing
        elif self.content:
            hashes["row"] = row_hashes(self.content, [columns[n] for n in self.content], loose=True)
        time = kept_time(columns[self.time], self.time) if self.time else None
        return Kept(coded, {name: _pooled(own) for name, own in hashes.items()}, keyless, time)


def read_dataset(sources: Sequence[Source], asked: SplitSpec, *, whole: bool = True) -> Dataset:
    """Make the first pass over some sources.

    Unless `whole`, what only a report or a history needs is left for `completed`.
    """
    spec = _settled(asked, sources[0], alone=not sources[1:])
    columns = _shared_columns(sources, spec.pin)
    deciding = [*spec.by, *(name for name, _, _ in spec.where), *filter(None, [spec.pin])]
    deciding = list(dict.fromkeys(deciding))
    content = columns if whole and not spec.key else []
    keeping = Keeping(deciding, len(spec.by) > 1, spec.key, spec.together, content, spec.time)
    names = list(
        dict.fromkeys([*deciding, *spec.key, *spec.together, *content, *filter(None, [spec.time])])
    )
    found = [scan(source, names, keeping, sample=whole and bool(spec.by)) for source in sources]
    extents = list(map(_extent, sources, found))
    batches = [batch for own in found for batch in own if batch.rows]
    total = sum(extent.rows for extent in extents)
    _refuse_size(total, sources[0].place)

    read = _deciding(extents, {name: [b.kept.coded[name] for b in batches] for name in deciding})
    kept: Mask | None = None
    for name, sign, operand in spec.where:
        met = meeting(name, sign, operand, read, _declared(sources[0], name))
        kept = met if kept is None else kept & met
    if kept is not None and not kept.any():
        raise StratifyError(f"None of the {total:,} rows meets `where`. Loosen it.")

    data = Dataset(extents, asked, spec, kept, total if kept is None else int(kept.sum()), columns)
    if spec.key:
        _refuse_keyless(data, batches)

    times = _times(data, [b.kept.time for b in batches if b.kept.time], read) if spec.time else None

    def hashes(of: object) -> Hashes:
        return _joined([batch.kept for batch in batches], of)

    folded = (
        data.only(hashes("folded")) if any("folded" in b.kept.hashes for b in batches) else None
    )
    every = hashes("row") if spec.key or content else None
    identity = None if every is None else Identity(data.only(every))
    links = {name: hashes(("link", name)) for name in spec.together}
    if (payloads := [source.payloads() for source in sources])[0] is not None:
        pairs = zip(payloads, extents, strict=True)
        links[FILE_CONTENT] = np.concatenate(
            [np.zeros(e.rows, np.uint64) if own is None else own for own, e in pairs]
        )
    empty = sum(batch.empty_rows for own in found for batch in own)
    warnings = [warning for source in sources for warning in source.warnings()][:5] + read.warnings
    return replace(
        data,
        targets=targets(read, kept, spec),
        keys=identity if spec.key else None,
        contents=None if spec.key else identity,
        folded=folded,
        key_columns=[
            data.only(hashes(("key", at))) for at in range(len(spec.key) * (len(spec.key) > 1))
        ],
        excluded=None if every is None or kept is None else every[~kept],
        links={name: data.only(own) for name, own in links.items()},
        pins=read.as_is(spec.pin, kept) if spec.pin else None,
        times=times,
        sample=sample_of(data, batches) if whole else None,
        codes=[sources[0].names.require(name, sources[0].place) for name in read.codes],
        warnings=warnings + [f"Skipped {counted(empty, 'empty row')}."] * (empty > 0),
        notes=read.notes + _idle_options(sources, read),
    )


def _pooled(hashes: Hashes) -> Hashes:
    """Copy into Arrow's memory pool, which unlike malloc gives memory back when asked."""
    copy = np.frombuffer(pa.allocate_buffer(hashes.nbytes), np.uint64)
    copy[:] = hashes
    return copy


def _joined(batches: list[Kept], of: object) -> Hashes:
    """Join the batches' hashes, and free their copies.

    A key that folding leaves alone is its own.
    """
    hashes = np.concatenate(
        [b.hashes.pop(of) if of in b.hashes else b.hashes["row"] for b in batches]
    )
    if len(hashes) > 1 << 20:
        pa.default_memory_pool().release_unused()
    return hashes


def sample_of(data: Dataset, batches: Sequence[Found[Any]]) -> Sample:
    starts = starts_of(np.array([batch.rows for batch in batches]))
    taken = [
        (b.sample[0] + at, b.sample[1]) for b, at in zip(batches, starts, strict=False) if b.sample
    ]
    rows = np.concatenate([np.empty(0, int), *(rows for rows, _ in taken)])
    if data.kept is not None:
        rows = np.where(data.kept[rows], np.searchsorted(np.flatnonzero(data.kept), rows), -1)
    return Sample(rows, [table for _, table in taken], data.source.opening.reading)


def _settled(spec: SplitSpec, source: Source, *, alone: bool) -> SplitSpec:
    """Settle the columns' names: `a, b` is two columns, unless there is one of that name.

    A source may bring a key, but not to an audit: two folders can each have a cat/1.jpg.
    """
    update = {} if spec.key or not (alone and source.key) else {"key": list(source.key)}
    if alone and source.needs_key and not spec.key:
        raise StratifyError(
            f"{source.place} returns rows in no fixed order, so it needs a `key`. "
            "Name the column or columns that identify a row or a group."
        )
    for option in ("by", "key", "together"):
        given = getattr(spec, option)
        names = [
            n
            for name in given
            for n in ([name] if source.names.find(name) else split_names([name]) or [name])
        ]
        if names != given:
            update[option] = names
    return spec.among(spec.model_dump(exclude_unset=True) | update) if update else spec


def _shared_columns(sources: Sequence[Source], pin: str | None) -> list[str]:
    first, *others = sources
    theirs = [(other.names, set(other.content())) for other in others]
    shared = (n for n in first.content() if all(names.find(n) in held for names, held in theirs))
    return sorted(first.names.neutral(n) for n in shared if not pin or n != first.names.find(pin))


def _extent(source: Source, batches: list[Found[Kept]]) -> Extent:
    counts, marks = [0] * len(source.readers), defaultdict(list)
    for batch in batches:
        for number, rows in batch.counts.items():
            counts[number] += rows
        if batch.marks and len(batch.counts) == 1:
            marks[next(iter(batch.counts))].append(batch.marks)
    return Extent(source, np.array(counts), dict(marks))


def _declared(source: Source, name: str) -> pa.DataType:
    return source.declared([source.names.require(name, source.place)]).types[0]


def _deciding(extents: list[Extent], batches: dict[str, list[Coded]]) -> Deciding:
    sources = [extent.source for extent in extents]
    firsts = [np.diff([r.file for r in source.readers], prepend=-1) > 0 for source in sources]
    starts = starts_of(np.concatenate([extent.counts for extent in extents]))[:-1]
    return Deciding(
        batches,
        {
            name
            for name in batches
            if all(
                source.is_categorical(source.names.require(name, source.place))
                for source in sources
            )
        },
        sources[0].opening.reading,
        starts[np.concatenate(firsts)],
    )


def _idle_options(sources: Sequence[Source], read: Deciding) -> list[str]:
    heeded = {*read.from_text, *(name for source in sources for name in source.options)}
    heeded.update(
        name for source in sources for reader in source.readers for name in reader.options
    )
    return [
        f"`{name}` has no effect on this source."
        for name in read.reading.given()
        if name not in heeded
    ]


def _refuse_size(rows: int, place: str) -> None:
    if not rows:
        raise StratifyError(f"There are no rows in {place}. Give a table with some.")
    if rows > limits.ROWS:
        raise StratifyError(
            f"The source has {rows:,} rows, and the limit is {limits.ROWS:,}. "
            "Split a table of its keys and targets."
        )


def _times(data: Dataset, batches: list[Coded], read: Deciding) -> Times:
    name = data.spec.time or ""
    times, missing = times_of(name, batches, read, data.kept)
    if len(missing):
        raise StratifyError(
            f"The time {quoted(name)} is missing in {counted(len(missing), 'row')}, first in "
            f"{data.row_name(missing[0])}. Fill it in, or leave such rows out with the condition "
            f"{quoted(f'{name} != null')}."
        )
    return times


def _refuse_keyless(data: Dataset, batches: list[Found[Kept]]) -> None:
    starts = starts_of(np.array([batch.rows for batch in batches]))
    pairs = zip(batches, starts, strict=False)
    rows = np.concatenate([b.kept.keyless + at for b, at in pairs if b.kept.keyless is not None])
    if len(rows := rows if data.kept is None else rows[data.kept[rows]]):
        raise StratifyError(
            f"The key {listed(data.spec.key)} is missing in {counted(len(rows), 'row')}, first in "
            f"{replace(data, kept=None).row_name(int(rows[0]))}. Fill it in, or leave such rows "
            f"out with the condition {quoted(f'{data.spec.key[0]} != null')}."
        )
