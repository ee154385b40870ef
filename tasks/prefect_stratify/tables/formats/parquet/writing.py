"""Writing Parquet parts, and reading them back."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from ....core.errors import StratifyError
from ....options import Reading
from ....storage import Sink
from ...file import File
from ...notes import meaning, packed_schema
from ...output import Output, Stored, Writer
from ...readers import Opening, Reader
from ...source import Source
from .. import open_files
from .storing import Storing


class ParquetOutput(Output):
    format = suffix = "parquet"
    in_folders = True

    def prepare(self, source: Source, codes: Collection[str]) -> None:
        own = [reader for reader in source.readers if reader.format == self.format]
        storing = max(own, key=lambda reader: reader.weight).style() if own else None
        # INT96 overflows on far dates, and does not say whether a time has a zone.
        if storing and (source.declared_schema or any(reader.fixed for reader in own)):
            storing = replace(storing, int96=False)
        self.settings = self._like(storing) if storing else self._by_type()
        # Text is written straight from its dictionary, under the schema that it came with.
        self.written = self.schema if self.types else self.read
        self.notes = {**(self.schema.metadata or {}), b"ARROW:schema": packed_schema(self.schema)}

    def writer(self, sink: Sink, first: bool, part: str) -> Writer:
        return ParquetWriter(sink, self)

    def recipe(self) -> Any:
        stamps = [
            self.settings.get(name)
            for name in ("use_deprecated_int96_timestamps", "store_decimal_as_integer")
        ]
        return [packed_schema(self.schema.remove_metadata()), meaning(self.schema), stamps]

    @staticmethod
    def part_readers(files: Sequence[File], stored: Stored | None) -> list[Reader]:
        opened = open_files(files, Opening(Reading()))
        return [reader for own in opened for reader in own]

    def _by_type(self) -> dict[str, Any]:
        floats = {each.name for each in self.schema if pa.types.is_floating(each.type)}
        others = [name for name in self.schema.names if name not in floats]
        return {"compression": "snappy", "use_dictionary": others}

    def _like(self, storing: Storing) -> dict[str, Any]:
        """Copy a source's own choices, where they paid off."""
        names, codecs = self.schema.names, storing.codecs
        usual = next((codec for codec in codecs.values() if codec != "none"), "snappy")
        # A nested column's leaves may be written under other paths than they were read from.
        nested = any(each.type.num_fields for each in self.schema)
        coded = {each.name for each in self.read if pa.types.is_dictionary(each.type)}
        settings = {
            "compression": usual if nested else {name: codecs.get(name, usual) for name in names},
            "use_dictionary": [*storing.dictionaries, *coded],
            "use_deprecated_int96_timestamps": storing.int96,
            "store_decimal_as_integer": storing.integer_decimals,
            "write_batch_size": storing.batch_rows,
        }
        if not nested:  # the least and greatest of a dictionary take as long as writing it
            settings["write_statistics"] = [name for name in names if name not in coded]
        return settings


class ParquetWriter(Writer):
    """Gathers rows until it is flushed, so that row groups are of a useful size."""

    def __init__(self, sink: Sink, output: ParquetOutput) -> None:
        self._tables: list[pa.Table] = []
        try:
            self._writer = pq.ParquetWriter(
                sink, output.written, store_schema=False, **output.settings
            )
        except pa.ArrowNotImplementedError as error:
            raise StratifyError(f"{error} Drop that column, or use format='jsonl'.") from None
        self._writer.add_key_value_metadata(output.notes)

    def add(self, rows: pa.Table) -> None:
        self._tables.append(rows)
        self.held += rows.get_total_buffer_size()

    def flush(self) -> None:
        if self._tables:
            table = pa.concat_tables(self._tables).unify_dictionaries()
            self._tables, self.held = [], 0
            self._writer.write_table(table, row_group_size=1 << 21)

    def close(self) -> None:
        self._writer.close()
