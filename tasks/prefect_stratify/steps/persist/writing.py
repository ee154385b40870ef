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
from ...core.parallel import advance, streamed, threads_each
from ...storage import Location, Sink, storage_errors
from ..load import Dataset
from ..load.formats import Piece, Segment
from ..split import UNSET, Assignment
from .manifest import Part, StoredFile
from .output import Output
from .writers import ParquetWriter, TextWriter

Batch = tuple[list[tuple[Segment, Piece]], Ints]
_BATCH_BYTES = 2 << 20
_HELD_BYTES = 40 << 20  # by one shard's writers together


@dataclass
class Job:
    shard: list[Segment]
    counts: list[list[int]]  # the rows in each piece of each segment
    parts: Ints
    files: list[Location]  # one for each part
    output: Output
    first: bool
    total: float
    threads: int


def write_parts(
    data: Dataset, assignment: Assignment, output: Output, folder: Location
) -> dict[str, Part]:
    source, parts = data.source, assignment.parts
    if data.kept is not None:
        parts = np.full(data.source_rows, UNSET, np.uint8)
        parts[data.kept] = assignment.parts
    paths = [folder / f"{name}.{output.suffix}" for name in assignment.names]
    total, threads = (
        sum(each.weight for each in source.segments) or 1,
        threads_each(len(source.shards)),
    )
    counts, start, jobs = iter(data.counts[0]), 0, []
    for at, shard in enumerate(source.shards):
        own = [next(counts) for _ in shard]
        rows = sum(map(sum, own))
        if output.format == "parquet":
            files = [path / f"part-{at:05}.parquet" for path in paths]
        else:
            files = (
                paths
                if len(source.shards) == 1
                else [folder / f"_{path.name}.{at}" for path in paths]
            )
        jobs.append(
            Job(shard, own, parts[start : start + rows], files, output, not at, total, threads)
        )
        start += rows

    with source.steady():
        written = source.runner(write_shard, jobs)
    stored = [[shard[part] for shard in written if part in shard] for part in range(len(paths))]
    if output.format != "parquet" and len(jobs) > 1:
        joins = [
            (path, [folder / f.path.rpartition("/")[2] for f in own])
            for path, own in zip(paths, stored, strict=True)
        ]
        stored = [[file] for file in source.runner(join_fragments, joins)]
        for fragment in (fragment for _, fragments in joins for fragment in fragments):
            fragment.remove()
    sizes = tally(assignment.parts, len(paths)).tolist()
    return {
        name: Part(path=str(path), rows=rows, checksum=_checksum(files, output), files=files)
        for name, path, rows, files in zip(assignment.names, paths, sizes, stored, strict=True)
    }


def _checksum(files: list[StoredFile], output: Output) -> str:
    checksums = [file.checksum for file in files]
    return fingerprint(checksums) if output.format == "parquet" else checksums[0]


def write_shard(job: Job) -> dict[int, StoredFile]:
    """Running this again writes the same files again, so a lost worker's job can be repeated."""
    kind = ParquetWriter if job.output.format == "parquet" else TextWriter
    # The first shard writes even an empty part, so that every part has a schema or header.
    wanted = [part for part in range(len(job.files)) if job.first or (job.parts == part).any()]
    with storage_errors(f"write {job.files[0].parent}"), ExitStack() as stack:
        sinks = {part: stack.enter_context(job.files[part].create()) for part in wanted}
        writers = [
            stack.enter_context(closing(kind(s, job.output, job.first))) for s in sinks.values()
        ]

        def route(batch: Batch) -> list[pa.Table | pa.Array]:
            pieces, parts = batch
            rows = [job.output.rows(segment, piece) for segment, piece in pieces]
            if sum(map(len, rows)) != len(parts):
                raise _miscounted(pieces[0][0])
            advance("Writing", sum(piece.weight for _, piece in pieces) / job.total)
            join = pa.concat_tables if kind is ParquetWriter else pa.concat_arrays
            return _by_part(join(rows) if len(rows) > 1 else rows[0], parts, wanted)

        for routed in stack.enter_context(closing(streamed(route, _batches(job), job.threads))):
            for writer, rows in zip(writers, routed, strict=True):
                if len(rows):
                    writer.add(rows)
            while sum(writer.held for writer in writers) > _HELD_BYTES:
                max(writers, key=lambda writer: writer.held).flush()
        for writer in writers:
            writer.flush()
    return {part: _stored(job.files[part], sink) for part, sink in sinks.items()}


def _batches(job: Job) -> Iterator[Batch]:
    """Pieces with their rows' parts; those of small files several at a time."""
    pieces: list[tuple[Segment, Piece]] = []
    start = end = expected = 0
    weight = 0.0
    for segment, counts in zip(job.shard, job.counts, strict=True):
        for piece in segment.pieces(job.output.read, counts):
            pieces.append((segment, piece))
            end, weight = end + piece.rows, weight + piece.weight
            if weight >= _BATCH_BYTES or len(counts) > 1 or len(pieces) == 64:
                yield pieces, job.parts[start:end]
                pieces, start, weight = [], end, 0
        # No row may be lost or gained since the first pass.
        if end != (expected := expected + sum(counts)):
            raise _miscounted(segment)
    if pieces:
        yield pieces, job.parts[start:end]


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


def join_fragments(job: tuple[Location, list[Location]]) -> StoredFile:
    """A text part is one file, however many shards wrote to it."""
    file, fragments = job
    with storage_errors(f"write {file}"), file.create() as sink:
        for fragment in fragments:
            with fragment.open() as stream:
                while len(block := stream.read_buffer(8 << 20)):
                    sink.write(block)
    return _stored(file, sink)


def _stored(file: Location, sink: Sink) -> StoredFile:
    return StoredFile(path=str(file), size=sink.size, checksum=sink.checksum)


def _miscounted(segment: Segment) -> StratifyError:
    return StratifyError(f"{segment.place} changed while it was being read. Run again.")
