"""The second pass: stream each shard's rows into their parts."""

from collections.abc import Iterator
from contextlib import ExitStack, closing
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ...core import arrow
from ...core.arrays import Ints, starts_of, tally
from ...core.errors import StratifyError
from ...core.hashing import fingerprint
from ...core.parallel import advance, on_threads, streamed, threads_each
from ...core.parts import LEFT_OUT, UNSET
from ...dataset import Dataset, Identity
from ...dataset.later_passes import hashes_of, spelling_hashes
from ...destination.manifest import Part, StoredFile
from ...destination.reuse import Reuse
from ...storage import Location, Sink, storage_errors, tidying
from ...tables import Batch, Output, Shard
from ..split import Assignment

_HELD_BYTES = 40 << 20  # by one shard's writers together


@dataclass
class Job:
    shard: Shard
    parts: Ints  # of its rows
    files: dict[int, Location]  # by part
    output: Output
    first: bool
    names: list[str]  # of all parts
    total: float = 1
    threads: int = 1


def write_parts(
    data: Dataset, assignment: Assignment, output: Output, folder: Location, reuse: Reuse
) -> tuple[dict[str, Part], list[list[str]]]:
    """Write the parts. Give them, and the names of each shard's readers."""
    paths = [folder / f"{name}.{output.suffix}" for name in assignment.names]
    shards = reuse.shards(len(paths))
    sizes = tally(assignment.parts, UNSET + 1)[: len(paths)]
    written = (
        _once_per_key(data, assignment.parts, output.schema)
        if output.once_per_key
        else assignment.parts
    )
    jobs: list[Job] = []
    recipes: dict[str, str | None] = {}
    for at, (shard, parts) in enumerate(
        zip(shards, _parts_by_shard(data, written, shards), strict=True)
    ):
        # Every part gets a header or a schema, even if it has no rows.
        needed = (tally(parts, UNSET + 1)[: len(paths)] > 0) | (
            (at == 0) & ((sizes == 0) | (not output.in_folders))
        )
        files = {
            part: _file(paths[part], at, len(shards), output)
            for part in np.flatnonzero(needed).tolist()
        }
        for code, path in files.items():
            recipe = reuse.recipe(shard, parts == code)
            recipes[str(path)] = recipe and fingerprint([recipe, assignment.names[code]])
        jobs.append(Job(shard, parts, files, output, not at, assignment.names))

    planned = [dict(job.files) for job in jobs]
    stored = reuse.take([(recipes[str(file)], file) for own in planned for file in own.values()])
    for job in jobs:
        job.files = {part: file for part, file in job.files.items() if str(file) not in stored}
    jobs = [job for job in jobs if job.files]
    total = sum(job.shard.weight for job in jobs) or 1
    for job in jobs:
        job.total, job.threads = total, threads_each(len(jobs))
    for file in (file for own in data.source.run(write_shard, jobs) for file in own):
        stored[file.path] = file.model_copy(update={"recipe": recipes[file.path]})

    def part(at: int) -> Part:
        own = [each[at] for each in planned if at in each]
        files = [stored[str(file)] for file in own]
        if not output.in_folders and len(shards) > 1:
            files = [_join(paths[at], own)]
        total = (
            fingerprint([file.checksum for file in files])
            if output.in_folders
            else files[0].checksum
        )
        return Part(path=str(paths[at]), rows=sizes[at], checksum=total, files=files)

    done = on_threads(part, range(len(paths)))
    return dict(zip(assignment.names, done, strict=True)), list(
        filter(None, map(reuse.names, shards))
    )


def _once_per_key(data: Dataset, parts: Ints, schema: pa.Schema) -> Ints:
    """Keep only the first of each key's rows that is in a part."""
    if not (data.keys and data.keys.repeats):
        return parts
    hashes, placed = data.keys.hashes, np.flatnonzero(parts != LEFT_OUT)
    # " 1" and "1" are one key to us, but a join needs both.
    own = map(schema.field, data.source.names.require_all(data.spec.key, data.source.place))
    if texts := [f.name for f in own if arrow.is_text(f.type) or pa.types.is_dictionary(f.type)]:
        hashes = hashes + data.only(hashes_of(data, spelling_hashes, texts))
    keys = Identity(hashes[placed]) if texts or len(placed) < len(parts) else data.keys
    firsts, once = placed[keys.first_rows], np.full(len(parts), UNSET, np.uint8)
    once[firsts] = parts[firsts]
    return once


def _parts_by_shard(data: Dataset, written: Ints, shards: list[Shard]) -> Iterator[Ints]:
    parts, starts = written, starts_of(data.extents[0].counts).tolist()
    if data.kept is not None:
        parts = np.full(data.source_rows, UNSET, np.uint8)
        parts[data.kept] = written
    for shard in shards:
        yield np.concatenate(
            [parts[starts[r.number] : starts[r.number + 1]] for r in shard.readers]
        )


def _file(part: Location, shard: int, shards: int, output: Output) -> Location:
    if output.in_folders:
        return part / f"part-{shard:05}.{output.suffix}"
    return part if shards == 1 else part.parent / f"_{part.name}.{shard}"


def write_shard(job: Job) -> list[StoredFile]:
    """Running this again writes the same files again, so a lost worker's job can be repeated."""
    wanted, files = list(job.files), list(job.files.values())

    def route(numbered: tuple[Batch, Ints]) -> list[pa.Table | pa.Array]:
        batch, parts = numbered
        advance("Writing", batch.weight / job.total)
        return _by_part(job.output.rows(batch), parts, wanted)

    with storage_errors(f"write {files[0].parent}"), ExitStack() as stack:
        sinks = [stack.enter_context(file.create(together=len(files))) for file in files]
        writers = [
            stack.enter_context(closing(job.output.writer(sink, job.first, job.names[part])))
            for part, sink in zip(wanted, sinks, strict=True)
        ]
        threads = job.shard.threads(job.threads)
        for routed in stack.enter_context(closing(streamed(route, _batches(job), threads))):
            for writer, rows in zip(writers, routed, strict=True):
                if len(rows):
                    writer.add(rows)
            while sum(writer.held for writer in writers) > _HELD_BYTES:
                max(writers, key=lambda writer: writer.held).flush()
        for writer in writers:
            writer.flush()
    return list(map(_stored, files, sinks))


def _batches(job: Job) -> Iterator[tuple[Batch, Ints]]:
    """Give each batch with its rows' parts. No row may be lost or gained since the first pass."""
    end = 0
    for batch in job.shard.batches(job.output.read):
        start, end = end, end + batch.rows
        if end <= len(job.parts):
            yield batch, job.parts[start:end]
    if end != len(job.parts):
        place = job.shard.readers[0].place
        raise StratifyError(
            f"{place} or a file after it changed while it was being read. Run again."
        )


def _by_part(
    rows: pa.Table | pa.Array, parts: Ints, wanted: list[int]
) -> list[pa.Table | pa.Array]:
    if len(wanted) > 4:
        order, starts = np.argsort(parts, kind="stable"), starts_of(tally(parts, UNSET + 1))
        positions = [order[starts[part] : starts[part + 1]] for part in wanted]
    elif isinstance(rows, pa.Array):  # a filter copies runs of lines at once
        return [arrow.pick(rows, parts == part) for part in wanted]
    else:
        positions = [np.flatnonzero(parts == part) for part in wanted]
    return [pc.take(rows, arrow.from_numpy(each), boundscheck=False) for each in positions]


def _join(part: Location, files: list[Location]) -> StoredFile:
    """Join the shards' files, because a text part is one file."""
    with storage_errors(f"write {part}"), part.create() as sink:
        for file in files:
            for block in file.blocks():
                sink.write(block)
            with tidying(file):
                file.remove()
    return _stored(part, sink)


def _stored(file: Location, sink: Sink) -> StoredFile:
    return StoredFile(path=str(file), size=sink.size, checksum=sink.checksum)
