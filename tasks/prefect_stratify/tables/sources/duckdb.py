"""A query on a DuckDB file."""

from collections.abc import Iterator

import pyarrow as pa

from ...core.extras import optional
from ..readers import BATCH_ROWS
from .database import DatabaseSource
from .spool import with_schema


class DuckdbSource(DatabaseSource):
    schemes = ("duckdb",)

    def fetched(self) -> Iterator[pa.RecordBatch]:
        duckdb = optional("duckdb", "duckdb", "A DuckDB source")
        with duckdb.connect(self.file(), read_only=True) as connection:
            # Even a read-only connection lets COPY write files.
            kinds = [each.type for each in connection.extract_statements(self.query)]
            if kinds != [duckdb.StatementType.SELECT]:
                raise ValueError("it is not a single SELECT")
            connection.execute("SET TimeZone = 'UTC'")
            yield from with_schema(connection.sql(self.query).to_arrow_reader(BATCH_ROWS))


open_source = DuckdbSource.opened
