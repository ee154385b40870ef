"""A query on a PostgreSQL server."""

from collections.abc import Iterator
from urllib.parse import quote, urlencode

import pyarrow as pa

from ...core.extras import optional
from ...storage import options_for
from .database import DatabaseSource
from .spool import with_schema


class PostgresqlSource(DatabaseSource):
    schemes = ("postgresql", "postgres")

    def fetched(self) -> Iterator[pa.RecordBatch]:
        driver = optional("adbc_driver_postgresql.dbapi", "postgresql", "A PostgreSQL source")
        uri = f"postgresql://{self.rest}"
        if given := options_for("postgresql", self.opening.storage_options or {}):
            uri += ("&" if "?" in uri else "?") + urlencode(given, quote_via=quote)
        with driver.connect(uri) as connection, connection.cursor() as cursor:
            cursor.execute("SET TRANSACTION READ ONLY")
            cursor.adbc_statement.set_options(**{"adbc.postgresql.batch_size_hint_bytes": 4 << 20})
            # As a subquery, it cannot be a statement that ends that transaction.
            cursor.execute(f"SELECT * FROM (\n{self.query}\n) AS query")
            yield from map(_native, with_schema(cursor.fetch_record_batch()))


def _native(batch: pa.RecordBatch) -> pa.RecordBatch:
    """Without the driver's own wrappers, which other readers of the parts do not know."""
    columns = []
    for column in batch.columns:
        if isinstance(kind := column.type, pa.OpaqueType):
            column = column.storage
            if kind.type_name == "uuid":
                column = pa.ExtensionArray.from_storage(pa.uuid(), column.cast(pa.binary(16)))
        columns.append(column)
    return pa.record_batch(columns, batch.schema.names)


open_source = PostgresqlSource.opened
