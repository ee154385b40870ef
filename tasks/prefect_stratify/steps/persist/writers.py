"""One output file each, fed a few rows at a time."""

import base64
from typing import Any

import pyarrow as pa

from ...core import arrow
from ...core.errors import StratifyError
from ...storage import Sink
from .output import Output


class TextWriter:
    held = 0

    def __init__(self, sink: Sink, output: Output, first: bool) -> None:
        self._sink, self._encoding = sink, output.dialect.encoding
        if first:
            start = "\ufeff" * output.dialect.bom + (output.dialect.header or "")
            sink.write(start.encode(self._encoding))

    def add(self, lines: pa.Array) -> None:
        data = arrow.bytes_of(lines)[0]
        self._sink.write(
            data if self._encoding == "utf-8" else data.tobytes().decode().encode(self._encoding)
        )

    def flush(self) -> None:
        pass

    def close(self) -> None:
        pass


class ParquetWriter:
    """Gathers rows until it is flushed, so that row groups are of a useful size."""

    def __init__(self, sink: Sink, output: Output, first: bool) -> None:
        from pyarrow import parquet as pq  # slow to import, and a CSV run does without it

        self._tables: list[pa.Table] = []
        self.held = 0
        schema = output.schema if output.types else output.read
        # Text is written straight from its dictionary, under the schema that it came with.
        try:
            self._writer = pq.ParquetWriter(sink, schema, store_schema=False, **_settings(output))
        except pa.ArrowNotImplementedError as error:
            raise StratifyError(f"{error} Drop that column, or use format='jsonl'.") from None
        stored = base64.b64encode(output.schema.serialize())
        self._writer.add_key_value_metadata(
            {**(output.schema.metadata or {}), b"ARROW:schema": stored}
        )

    def add(self, table: pa.Table) -> None:
        self._tables.append(table)
        self.held += table.get_total_buffer_size()

    def flush(self) -> None:
        if self._tables:
            table = pa.concat_tables(self._tables).unify_dictionaries()
            self._tables, self.held = [], 0
            self._writer.write_table(table, row_group_size=1 << 21)

    def close(self) -> None:
        self._writer.close()


def _settings(output: Output) -> dict[str, Any]:
    """A source's own choices, where they paid off; or else what suits each column's type."""
    if not (storing := output.storing):
        worthwhile = [field.name for field in output.schema if not pa.types.is_floating(field.type)]
        return {"compression": "snappy", "use_dictionary": worthwhile}
    codecs = dict(storing.codecs)
    usual = next((codec for codec in codecs.values() if codec != "none"), "snappy")
    # A nested column's leaves may be written under other paths than they were read from.
    nested = any(field.type.num_fields for field in output.schema)
    coded = [field.name for field in output.read if pa.types.is_dictionary(field.type)]
    settings = {
        "compression": usual
        if nested
        else {name: codecs.get(name, usual) for name in output.schema.names},
        "use_dictionary": storing.dictionaries + coded,
        "use_deprecated_int96_timestamps": storing.int96,
        "store_decimal_as_integer": storing.integer_decimals,
        "write_batch_size": storing.batch_rows,
    }
    if not nested:  # the least and greatest of a dictionary take as long as writing it
        settings["write_statistics"] = [name for name in output.schema.names if name not in coded]
    return settings
