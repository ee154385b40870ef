"""A program that writes a SQLite query's rows to standard output, as an Arrow stream.

SQLite types cells, not columns, and the driver takes a column's type from its first batch. That
is tried first. If a cell does not suit it, the program ends with status 3, and is run again to
ask for every cell's type beforehand. It imports nothing of this package, so that it starts quickly.
"""

import json
import sys
from collections.abc import Iterator
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

_BATCH_CELLS = 1 << 18
_EXAMPLES = {"INTEGER": "0", "REAL": "0.0", "TEXT": "''", "BLOB": "x''"}
#: The driver converts such cells without a word. Numbers sort before text, and text before blobs.
_STRAYS = {pa.string(): "{0} < '' OR {0} >= x''", pa.binary(): "{0} < x''"}


class Mixed(Exception):
    """A cell does not suit the type that its column got from the first rows."""


class Query:
    def __init__(self, connection: Any, query: str) -> None:
        self._connection, self._rows = connection, 256
        self.run("PRAGMA busy_timeout = 5000").read_all()
        self.run("BEGIN").read_all()  # so that every statement sees the same rows
        self.names = self.run(f"SELECT * FROM (\n{query}\n) LIMIT 0").schema.names
        if any(":" in name for name in self.names):  # as a subquery, it renames repeated columns
            self.names = self.run(query).schema.names
        self._rows = max(256, _BATCH_CELLS // len(self.names))
        self._columns = [f"c{at}" for at in range(len(self.names))]
        self._select = f"WITH _query({', '.join(self._columns)}) AS (\n{query}\n) SELECT"

    def run(self, sql: str) -> pa.RecordBatchReader:
        from adbc_driver_manager import AdbcStatement

        self._statement = AdbcStatement(self._connection)
        self._statement.set_options(**{"adbc.sqlite.query.batch_rows": self._rows})
        self._statement.set_sql_query(sql)
        return pa.RecordBatchReader.from_stream(self._statement.execute_query()[0])

    def typed_by_first_rows(self) -> Iterator[pa.RecordBatch]:
        types = self.run(f"{self._select} * FROM _query LIMIT {self._rows}").schema.types
        pairs = zip(self._columns, types, strict=True)
        strays = [f"WHEN {_STRAYS[kind].format(c)} THEN 1" for c, kind in pairs if kind in _STRAYS]
        flag = f"CASE {' '.join(strays)} ELSE 0 END" if strays else "0"
        reader = self.run(f"{self._select} *, {flag} FROM _query")
        if reader.schema.types[:-1] != types:
            raise Mixed
        yield pa.record_batch([pa.nulls(0, kind) for kind in types], self.names)
        try:
            for batch in reader:
                *columns, flags = batch.columns
                if pc.max(flags).as_py() or any(map(_may_be_rounded, columns)):
                    raise Mixed
                yield pa.record_batch(columns, self.names)
        except OSError as error:
            raise Mixed if "Type mismatch" in str(error) else error from None

    def typed_by_all_rows(self) -> Iterator[pa.RecordBatch]:
        """Show the driver each type with a first row of examples, which is dropped again."""
        found = (
            f"'' || ifnull(group_concat(DISTINCT iif(typeof({c}) = 'integer' AND {c} NOT BETWEEN "
            f"{-(2**53)} AND {2**53}, 'long', typeof({c}))), '')"
            for c in self._columns
        )
        held = self.run(f"{self._select} {', '.join(found)} FROM _query").read_all().columns
        kinds = [_common(set(column[0].as_py().split(","))) for column in held]
        cast = (
            f"CAST(iif(typeof({c}) = 'real', quote({c}), {c}) AS {kind})"
            if kind in ("TEXT", "BLOB")
            else f"+{c}"  # without the column's affinity, which would convert the example
            for c, kind in zip(self._columns, kinds, strict=True)
        )
        examples = ", ".join(_EXAMPLES[kind] for kind in kinds)
        rows = self.run(f"{self._select} {examples} UNION ALL SELECT {', '.join(cast)} FROM _query")
        for at, batch in enumerate(rows):
            yield batch.slice(0 if at else 1).rename_columns(self.names)


def _common(kinds: set[str]) -> str:
    if "blob" in kinds:
        return "BLOB"
    if "text" in kinds or {"long", "real"} <= kinds:
        return "TEXT"
    return "REAL" if "real" in kinds else "INTEGER"


def _may_be_rounded(column: pa.Array) -> bool:
    """Tell whether a long integer may have become a float."""
    if column.type != pa.float64():
        return False
    return any(abs(end or 0) >= 2**53 for end in pc.min_max(column).as_py().values())


def main() -> None:
    import adbc_driver_manager
    import adbc_driver_sqlite

    uri, text, mixed = json.load(sys.stdin)
    query = Query(adbc_driver_manager.AdbcConnection(adbc_driver_sqlite.connect(uri)), text)
    batches = query.typed_by_all_rows() if mixed else query.typed_by_first_rows()
    first = next(batches)
    with pa.ipc.new_stream(sys.stdout.buffer, first.schema) as writer:
        writer.write(first)
        for batch in batches:
            writer.write(batch)


if __name__ == "__main__":
    try:
        main()
    except Mixed:
        sys.exit(3)
    except Exception as error:
        sys.exit(str(error))
