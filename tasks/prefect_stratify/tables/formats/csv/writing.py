"""Writing CSV parts, and reading them back."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from ....core import arrow
from ....core.parallel import THREADS, streamed
from ...cells.types import examine, pooled, retyped
from ...columns import Names
from ...file import File
from ...output import Stored, types_in
from ...readers import Reader
from ...source import Source
from ..text.reading import Dialect
from ..text.writing import TextOutput, as_text, glued
from .reading import CsvReader

# Finding types takes longer than copying lines. Past these, it is left to whoever reads a part.
_TYPED_BYTES, _TYPED_COLUMNS = 32 << 20, 1000


class CsvOutput(TextOutput):
    format = "csv"

    def prepare(self, source: Source, codes: Collection[str]) -> None:
        super().prepare(source, codes)
        self._names = self.schema.names
        if not all(map(self.copies, source.readers)):
            self.dialect = replace(self.dialect, quoting="double")
        if not self.copies(
            next((r for r in source.readers if r.format == "csv"), source.readers[0])
        ):
            header = self.lines([], [arrow.texts([name]) for name in self._names])
            self.dialect = replace(self.dialect, header=header[0].as_py())
        dialect = self.dialect
        self.suffix = "tsv" if dialect.delimiter == "\t" else "csv"
        small = sum(reader.weight for reader in source.readers) <= _TYPED_BYTES
        self.stored = Stored(
            encoding=dialect.encoding,
            delimiter=dialect.delimiter,
            quoting=dialect.quoting,
            trailing=dialect.trailing,
            header=bool(dialect.header),
            columns=self._names,
            codes=sorted(codes),
            types=types_in(source, codes, as_text)
            if small and len(self._names) <= _TYPED_COLUMNS
            else None,
        )

    def copies(self, reader: Reader) -> bool:
        if not super().copies(reader):
            return False
        theirs, ours = (
            (each.delimiter, each.line_end, each.quoting, each.trailing)
            for each in (reader.style(), self.dialect)
        )
        return theirs == ours and reader.schema.names == self._names

    def lines(self, names: Sequence[str], columns: Sequence[pa.Array]) -> pa.Array:
        return _lines(columns, self.dialect)

    @staticmethod
    def part_readers(files: Sequence[File], stored: Stored | None) -> list[Reader]:
        assert stored
        return [CsvReader.stored(file, stored) for file in files]

    @classmethod
    def read_back(
        cls,
        own: Sequence[File],
        others: Iterator[File],
        stored: Stored | None,
        columns: list[str] | None,
    ) -> pa.Table:
        """Read a part with the types of all parts, or a postcode could be a number in only one."""
        assert stored
        names = Names(stored.columns).require_all(columns or stored.columns, "the part")

        def each(files: Sequence[File], chosen: list[str], work: Any) -> Iterator[Any]:
            wanted = pa.schema([(name, pa.string()) for name in chosen])
            batches = (
                b for reader in cls.part_readers(files, stored) for b in reader.batches(wanted)
            )
            yield work(pa.Table.from_batches([], wanted))
            yield from streamed(lambda batch: work(batch.table()), batches, THREADS)

        if (types := stored.types) is not None:
            return pa.concat_tables(each(own, names, lambda table: retyped(table, types)))
        tables, found = zip(*each(own, names, lambda table: (table, examine(table))), strict=True)
        evidence = pooled(found)
        for file in others:
            if doubtful := [name for name, seen in evidence.items() if seen.kinds]:
                evidence = pooled([evidence, *each([file], doubtful, lambda table: examine(table))])
        typed = {
            name: seen.kind
            for name, seen in evidence.items()
            if seen.kind and not seen.merges and name not in stored.codes
        }
        return pa.concat_tables(streamed(lambda table: retyped(table, typed), tables, THREADS))


def _lines(columns: Sequence[pa.Array], dialect: Dialect) -> pa.Array:
    cells = []
    for column in map(arrow.plain, columns):
        written = as_text(column)
        # Quotes also tell an empty text from a missing one.
        special = pc.match_substring_regex(written, f'^$|["\r\n\\x{ord(dialect.delimiter):02x}]')
        if arrow.where_true(special).any():
            quoted = glued('"', pc.replace_substring(written, '"', '""'), '"')
            written = pc.if_else(special, quoted, written)
        cells.append(pc.coalesce(written, arrow.text("" if len(columns) > 1 else '""')))
    cells += [arrow.text("")] * dialect.trailing
    return glued(
        pc.binary_join_element_wise(*cells, arrow.text(dialect.delimiter)), dialect.line_end
    )
