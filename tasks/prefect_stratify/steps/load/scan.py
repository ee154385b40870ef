"""One pass over a source, that keeps only what decides the split."""

import math
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ...core import arrow
from ...core.arrays import Ints, Words
from ...core.parallel import advance, streamed, threads_each
from ...storage import storage_errors
from .column import Chunk, compact
from .formats import Piece, Segment
from .source import Shard, Source
from .spelling import NUMBER, spells_missing
from .words import tagged_words

SAMPLE_ROWS = 25_000
_SAMPLED_SEGMENTS = 32


@dataclass
class Request:
    """What to keep, by the source's own column names."""

    columns: list[str] = field(default_factory=list)
    sparse: bool = False
    key: list[str] = field(default_factory=list)
    content: dict[str, str] = field(default_factory=dict)  # each column's tag in a row's word
    sample: bool = False


@dataclass
class Found:
    """What one piece holds."""

    rows: int
    empty_rows: int
    chunks: dict[str, Chunk]
    words: Words | None = None  # of the key, or else of the content
    keyless: Ints | None = None  # rows whose key is missing
    sample: tuple[Ints, pa.Table] | None = None


@dataclass
class Job:
    shard: Shard
    request: Request
    wanted: pa.Schema
    sampled: pa.Schema
    quotas: list[tuple[float, int]]  # for each segment, the share to read and the rows to keep
    total: float
    threads: int


def scan(source: Source, request: Request) -> list[list[Found]]:
    """What each piece of each segment holds."""
    names = list(dict.fromkeys([*request.columns, *request.key, *request.content]))
    wanted = source.select(names or source.names.all[:1])
    sampled = source.select(source.content() if request.sample else [])
    segments = source.segments
    # In CSV every column is text, numbers included.
    untyped = any(segment.format == "csv" for segment in segments)
    numeric = pa.schema(
        each
        for each in sampled
        if arrow.is_number(each.type) or (untyped and arrow.is_text(each.type))
    )
    total = sum(segment.weight for segment in segments) or 1
    quotas = iter(_quotas(segments) if len(numeric) else [(0.0, 0)] * len(segments))
    threads = threads_each(len(source.shards))
    jobs = [
        Job(shard, request, wanted, numeric, [next(quotas) for _ in shard], total, threads)
        for shard in source.shards
    ]
    with source.steady():
        return [segment for shard in source.runner(scan_shard, jobs) for segment in shard]


def _quotas(segments: list[Segment]) -> list[tuple[float, int]]:
    stride = len(segments) // _SAMPLED_SEGMENTS + 1
    total = sum(segment.weight for segment in segments[::stride]) or 1
    return [
        (
            min(1, each.sample_bytes / total),
            0 if at % stride else math.ceil(SAMPLE_ROWS * each.weight / total),
        )
        for at, each in enumerate(segments)
    ]


def scan_shard(job: Job) -> list[list[Found]]:
    def scanned(segment: Segment, share: float, quota: int) -> list[Found]:
        def one(piece: Piece) -> Found:
            found = _scan_piece(piece, job.request)
            if quota and (head := piece.sample(job.sampled, share)):
                rows = np.arange(0, head.num_rows, math.ceil(head.num_rows / quota))
                found.sample = rows, head.take(arrow.from_numpy(rows))
            advance("Reading", piece.weight / job.total)
            return found

        with storage_errors(f"read {segment.place}"):
            threads = job.threads if segment.weight > 1 << 20 else 1
            return list(streamed(one, segment.pieces(job.wanted), threads))

    return [scanned(segment, *quota) for segment, quota in zip(job.shard, job.quotas, strict=True)]


def _scan_piece(piece: Piece, request: Request) -> Found:
    table = piece.table()
    columns = dict(zip(table.column_names, map(arrow.whole, table.columns), strict=True))
    chunks = {name: compact(columns[name], name, sparse=request.sparse) for name in request.columns}
    found = Found(table.num_rows, piece.empty_rows, chunks)
    if request.key:
        found.words, missing = _pooled_zeros(table.num_rows), np.zeros(table.num_rows, bool)
        for at, name in enumerate(request.key):
            words = tagged_words(at, columns[name], loose=False)
            found.words += words
            missing |= words == 0
            missing[_missing_among_numbers(columns[name])] = True
        found.keyless = np.flatnonzero(missing)
    elif request.content:
        found.words = _pooled_zeros(table.num_rows)
        for name, tag in request.content.items():
            found.words += tagged_words(tag, columns[name], loose=True)
    return found


def _pooled_zeros(rows: int) -> Words:
    """From Arrow's memory pool, which gives memory back when asked. malloc keeps small blocks."""
    words = np.frombuffer(pa.allocate_buffer(8 * rows), np.uint64)
    words[:] = 0
    return words


def _missing_among_numbers(array: pa.Array) -> Ints:
    """`NA` is a missing key among numbers, and Namibia among names."""
    nothing = np.empty(0, np.intp)
    if pa.types.is_dictionary(array.type):
        codes = _missing_among_numbers(arrow.plain(array.dictionary))
        return (
            np.flatnonzero(np.isin(arrow.to_numpy(array.indices), codes)) if len(codes) else nothing
        )
    if array.type not in (pa.string(), pa.large_string()):
        return nothing
    data, starts = arrow.bytes_of(array)
    if not len(data):
        return nothing
    worded = data.take(starts[1:] - 1, mode="clip") - np.uint8(ord("0")) > 9
    if (
        worded.all()
        or not worded.any()
        or not arrow.matches(arrow.pick(array, ~worded)[:8], NUMBER).all()
    ):
        return nothing
    texts = pc.utf8_trim_whitespace(array)
    missing = spells_missing(texts)
    numbers = arrow.matches(texts, NUMBER) | missing | arrow.to_numpy(array.is_null())
    return np.flatnonzero(missing) if numbers.all() else nothing
