"""The handle that `load` returns: the deciding columns, and the way back to the rest."""

from collections.abc import Callable, Sequence
from functools import cached_property

import numpy as np
import pyarrow as pa

from ...core import limits
from ...core.arrays import Floats, Ints, Mask, starts_of
from ...core.errors import StratifyError, counted, listed, quoted
from ...options import SplitSpec
from .column import Chunk
from .identity import Identity
from .sample import numeric_columns
from .scan import Found, Request, scan
from .source import FrameSource, Source
from .targets import targets
from .where import meeting


class Dataset:
    """The rows that meet `where`, of one source or, for `check`, of several in turn."""

    def __init__(self, sources: Sequence[Source], spec: SplitSpec) -> None:
        self.sources, self.spec = sources, spec
        self._contents: dict[tuple[str, ...], Identity] = {}
        deciding = list(dict.fromkeys([*spec.by, *(name for name, _, _ in spec.where)]))
        # A second look at a frame is free, but not at a file: one pass takes all that is needed.
        eager = not any(isinstance(source, FrameSource) for source in sources)
        content = self.columns if eager and not spec.key else []
        requests = [self._request(source, deciding, content, eager) for source in sources]
        found = [scan(source, request) for source, request in zip(sources, requests, strict=True)]
        pieces = [piece for source in found for segment in source for piece in segment]

        #: The rows of each piece of each segment of each source, before `where`.
        self.counts = [[[piece.rows for piece in each] for each in source] for source in found]
        self.empty_rows = sum(piece.empty_rows for piece in pieces)
        self.source_rows = sum(piece.rows for piece in pieces)
        self._refuse_size()

        def chunks(name: str) -> list[Chunk]:
            own = (source.names.require(name, source.place) for source in sources)
            pairs = zip(found, own, strict=True)
            return [
                piece.chunks[n]
                for source, n in pairs
                for each in source
                for piece in each
                if piece.rows
            ]

        reading = sources[0].reading
        self.kept: Mask | None = None
        for name, sign, operand in spec.where:
            kind = self.source.select(list(_own(self.source, [name]))).types[0]
            met = meeting(name, sign, operand, chunks(name), kind, reading)
            self.kept = met if self.kept is None else self.kept & met
        self.rows = self.source_rows if self.kept is None else int(self.kept.sum())
        if not self.rows:
            raise StratifyError(f"None of the {self.source_rows:,} rows meets `where`. Loosen it.")
        self.targets = targets({name: chunks(name) for name in spec.by}, self.kept, spec, reading)
        self._sample = _samples(pieces) if eager else None
        self.keys = self._keys(pieces) if spec.key else None
        if content:
            self._contents[tuple(content)] = self._identity(pieces)

    def __repr__(self) -> str:
        return f"Dataset({self.source.place!r}, rows={self.rows})"

    @property
    def source(self) -> Source:
        return self.sources[0]

    @property
    def content_hash(self) -> str:
        return self.source.content_hash

    @cached_property
    def columns(self) -> list[str]:
        """The columns that every source has, in a spelling and order that saving cannot change."""
        first, *others = (source.names for source in self.sources)
        shared = (
            n for n in self.source.content() if all(other.find(n) is not None for other in others)
        )
        return sorted(map(first.neutral, shared))

    def contents(self, columns: Sequence[str] | None = None) -> Identity:
        """Each row, known by its values in some columns or in all."""
        columns = tuple(self.columns if columns is None else columns)
        if columns not in self._contents:
            requests = [Request(content=_own(source, columns)) for source in self.sources]
            self._contents[columns] = self._identity(self._scan(requests))
        return self._contents[columns]

    def sample(self, among: Callable[[Ints], Mask]) -> tuple[Ints, dict[str, Floats]]:
        """A bounded sample of the rows that pass a test: their positions, and numeric columns."""
        if self._sample is None:
            self._sample = _samples(self._scan([Request(sample=True)] * len(self.sources)))
        if not self._sample:
            return np.empty(0, np.intp), {}
        rows = np.concatenate([rows for rows, _ in self._sample])
        chosen = np.arange(len(rows))
        if self.kept is not None:
            chosen = np.flatnonzero(self.kept[rows])
            rows = np.searchsorted(np.flatnonzero(self.kept), rows[chosen])
        wanted = among(rows)
        tables = [table for _, table in self._sample]
        return rows[wanted], numeric_columns(tables, chosen[wanted], self.source.reading)

    def key_of(self, rows: Ints) -> list[str]:
        """Some rows' keys as they are written, for a message."""
        positions = rows if self.kept is None else np.flatnonzero(self.kept)[rows]
        texts, start = {}, 0
        for source in self.sources:
            wanted = source.select(list(_own(source, self.spec.key)))
            for piece in (p for segment in source.segments for p in segment.pieces(wanted)):
                table = piece.table()
                for position in positions[(positions >= start) & (positions < start + len(table))]:
                    cells = table.slice(position - start, 1).to_pylist()[0].values()
                    texts[position] = ", ".join(map(str, cells))
                start += len(table)
                if len(texts) == len(positions):
                    return [texts[position] for position in positions]
        return list(texts.values())

    def warnings(self) -> list[str]:
        found = [warning for source in self.sources for warning in source.warnings()]
        empty = [f"Skipped {counted(self.empty_rows, 'empty row')}."] if self.empty_rows else []
        return found[:5] + empty

    def _request(
        self, source: Source, deciding: list[str], content: list[str], sample: bool
    ) -> Request:
        return Request(
            columns=list(_own(source, deciding)),
            sparse=len(self.spec.by) > 1,
            key=list(_own(source, self.spec.key)),
            content=_own(source, content),
            sample=sample,
        )

    def _scan(self, requests: list[Request]) -> list[Found]:
        pairs = zip(self.sources, requests, strict=True)
        pieces = [p for source, request in pairs for each in scan(source, request) for p in each]
        for source in self.sources:
            source.verify()
        return pieces

    def _refuse_size(self) -> None:
        if not self.source_rows:
            raise StratifyError(
                f"There are no rows in {self.source.place}. Give a table with some."
            )
        if self.source_rows > limits.ROWS:
            raise StratifyError(
                f"The source has {self.source_rows:,} rows, and the limit is {limits.ROWS:,}. "
                "Split a table of its keys and targets."
            )

    def _identity(self, pieces: list[Found]) -> Identity:
        words, start = np.empty(self.source_rows, np.uint64), 0
        for piece in pieces:
            assert piece.words is not None
            words[start : start + piece.rows], piece.words = piece.words, None
            start += piece.rows
        if self.source_rows > 1 << 20:
            pa.default_memory_pool().release_unused()
        return Identity(words if self.kept is None else words[self.kept])

    def _keys(self, pieces: list[Found]) -> Identity:
        starts = starts_of(np.array([piece.rows for piece in pieces]))
        pairs = zip(pieces, starts, strict=False)
        keyless = np.concatenate([p.keyless + start for p, start in pairs if p.keyless is not None])
        keyless = keyless if self.kept is None else keyless[self.kept[keyless]]
        if len(keyless):
            raise StratifyError(
                f"The key {listed(self.spec.key)} is missing in {counted(len(keyless), 'row')}, "
                f"first in {self._row_name(int(keyless[0]))}. Fill it in, or leave such rows out "
                f"with the condition {quoted(f'{self.spec.key[0]} != null')}."
            )
        return self._identity(pieces)

    def _row_name(self, row: int) -> str:
        places: dict[str, int] = {}
        for source, counts in zip(self.sources, self.counts, strict=True):
            pairs = zip(source.segments, map(sum, counts), strict=True)
            for place, rows in (file for segment, own in pairs for file in segment.files(own)):
                before = places.get(place, 0)
                if row < rows:
                    return f"row {before + row + 1:,} of {place} (counting from 1)"
                places[place], row = before + rows, row - rows
            places.clear()
        raise IndexError(row)


def _own(source: Source, names: Sequence[str]) -> dict[str, str]:
    """From a source's own spelling of each name to the name."""
    return {source.names.require(name, source.place): name for name in names}


def _samples(pieces: list[Found]) -> list[tuple[Ints, pa.Table]]:
    starts = starts_of(np.array([piece.rows for piece in pieces]))
    pairs = zip(pieces, starts, strict=False)
    return [(piece.sample[0] + start, piece.sample[1]) for piece, start in pairs if piece.sample]
