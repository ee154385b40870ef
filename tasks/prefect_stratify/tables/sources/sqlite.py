"""A query on a SQLite file.

SQLite types cells, not columns. The driver takes a column's type from its first batch, fails if a
later cell differs, and rounds where the first batch is mixed. Then the types are asked for first.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from ...core import arrow
from ...core.extras import optional
from ..columns import check_header
from .database import DatabaseSource
from .spool import Spool, with_schema

_BATCH_CELLS = 1 << 18
_EXAMPLES = {"INTEGER": "0", "REAL": "0.0", "TEXT": "''", "BLOB": "x''"}


class SqliteSource(DatabaseSource):
    schemes = ("sqlite",)
    _careful = False

    @cached_property
    def spool(self) -> Spool:
        spool = self.spooled(self.batches())
        return self.spooled(self.batches()) if self._careful else spool

    def fetched(self) -> Iterator[pa.RecordBatch]:
        with self._cursor() as cursor:
            cursor.execute(f"SELECT * FROM (\n{self.query}\n) LIMIT 0")
            width = len(cursor.description)
            rows = max(256, _BATCH_CELLS // width)
            cursor.adbc_statement.set_options(**{"adbc.sqlite.query.batch_rows": rows})
            if self._careful:
                yield from self._typed(cursor, [each[0] for each in cursor.description])
                return
            cursor.execute(self.query)
            check_header([each[0] for each in cursor.description], "The query's result")
            try:
                for at, batch in enumerate(with_schema(cursor.fetch_record_batch())):
                    yield batch
                    if any(_rounded(column, first=at == 1) for column in batch.columns):
                        self._careful = True
                        return
            except OSError as error:
                if "Type mismatch" not in str(error):
                    raise
                self._careful = True

    @contextmanager
    def _cursor(self) -> Iterator[Any]:
        driver = optional("adbc_driver_sqlite.dbapi", "sqlite", "A SQLite source")
        uri = f"{Path(self.file()).as_uri()}?mode=ro"
        with driver.connect(uri) as connection, connection.cursor() as cursor:
            yield cursor

    def _typed(self, cursor: Any, names: list[str]) -> Iterator[pa.RecordBatch]:
        """A first row of examples, which is dropped again, shows the driver each type."""
        columns = [f"c{at}" for at in range(len(names))]
        query = f"WITH _query({', '.join(columns)}) AS (\n{self.query}\n) SELECT"
        found = (
            f"group_concat(DISTINCT iif(typeof({c}) = 'integer' AND {c} NOT BETWEEN {-(2**53)} "
            f"AND {2**53}, 'long', typeof({c})))"
            for c in columns
        )
        cursor.execute(f"{query} {', '.join(found)} FROM _query")
        kinds = [_common(set(str(each).split(","))) for each in cursor.fetchone()]
        cast = (
            f"CAST(iif(typeof({c}) = 'real', quote({c}), {c}) AS {kind})"
            if kind in ("TEXT", "BLOB")
            else c
            for c, kind in zip(columns, kinds, strict=True)
        )
        examples = ", ".join(_EXAMPLES[kind] for kind in kinds)
        cursor.execute(f"{query} {examples} UNION ALL SELECT {', '.join(cast)} FROM _query")
        for at, batch in enumerate(cursor.fetch_record_batch()):
            yield batch.slice(0 if at else 1).rename_columns(names)


def _common(kinds: set[str]) -> str:
    if "blob" in kinds:
        return "BLOB"
    if "text" in kinds or {"long", "real"} <= kinds:
        return "TEXT"
    return "REAL" if "real" in kinds else "INTEGER"


def _rounded(column: pa.Array, first: bool) -> bool:
    """Whether a long integer may have become a float, or a float seven digits of text."""
    if pa.types.is_floating(column.type):
        return arrow.largest_size(column) >= 2**53
    if not first or not (arrow.is_text(column.type) or arrow.is_bytes(column.type)):
        return False
    return bool(pc.any(pc.match_substring_regex(column, r"^-?\d\.\d{6}e[+-]\d+$")).as_py())


open_source = SqliteSource.opened
