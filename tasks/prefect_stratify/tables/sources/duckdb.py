"""A query on a DuckDB file."""

import re
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

import pyarrow as pa

from ...core.errors import StratifyError
from ...core.extras import optional
from .common.database import DatabaseSource
from .common.duckdb_types import relation_batches

_SETTING = threading.Lock()


class DuckdbSource(DatabaseSource):
    scheme, passing = "duckdb", re.compile("Could not set lock|used by another process")

    def fetched(self) -> Iterator[pa.RecordBatch]:
        duckdb = optional("duckdb", "duckdb", "A DuckDB source")
        with self._connection(duckdb) as connection, _installing_nothing(connection):
            connection.execute("SET SESSION TimeZone = 'UTC'")
            connection.execute("BEGIN TRANSACTION READ ONLY")
            if not self._only_reads(connection, duckdb):
                raise ValueError("it is not a single SELECT")
            relation = connection.sql(self.query)
            self.type_names = list(map(str, relation.types))
            yield from relation_batches(relation)

    def _only_reads(self, connection: Any, duckdb: Any) -> bool:
        """Even a read-only connection lets COPY write files, also from inside a SELECT."""
        kinds = [each.type for each in connection.extract_statements(self.query)]
        if kinds != [duckdb.StatementType.SELECT]:
            # PIVOT counts as several statements, but it can be a subquery as no other can.
            connection.extract_statements(f"SELECT * FROM (\n{self.query}\n)")
            if kinds[1:] and ";" in self.query:
                return False
        if not re.search(r"\bcopy\b", self.query, re.IGNORECASE):
            return True
        [(_, plan)] = connection.execute(f"EXPLAIN (FORMAT json) {self.query}").fetchall()
        return not re.search(r'"name": "\w*COPY_TO_FILE', plan)

    def _connection(self, duckdb: Any) -> Any:
        """Connect in the mode of the process's other connections, as DuckDB demands."""
        for read_only in (True, False):
            with suppress(duckdb.ConnectionException, duckdb.BinderException):
                return duckdb.connect(self.file(), read_only=read_only)
        raise StratifyError(
            f"This process has {self.file()} open with its own `config`, so DuckDB allows no other "
            "connection. Give connection.sql(query) as the source, or close that connection."
        )


@contextmanager
def _installing_nothing(connection: Any) -> Iterator[None]:
    """Install no extension for a while. Other connections share the setting, so it is put back."""
    with _SETTING:
        name = "autoinstall_known_extensions"
        if not connection.execute(f"SELECT current_setting('{name}')").fetchone()[0]:
            yield
            return
        with connection.cursor() as other:
            other.execute(f"SET {name} = false")
            try:
                yield
            finally:
                other.execute(f"SET {name} = true")


open_source = DuckdbSource
