"""A query on a PostgreSQL server.

The driver reads PostgreSQL's wire format, and knows only some of its types. So the server is
asked for the columns' types first, and then sends the others as the text that psql would show.
"""

import os
import re
from collections.abc import Iterator
from typing import Any, NamedTuple
from urllib.parse import quote, urlencode

import pyarrow as pa

from ...core.extras import optional
from ...storage import options_for
from ..columns import check_header
from .common.database import DatabaseSource
from .common.streams import with_schema
from .common.unfit import checked, unfit

#: The driver reads these whole, at any depth. It reads intervals too, and they are refused later.
_WHOLE = {
    *("bool", "int2", "int4", "int8", "float4", "float8", "text", "varchar", "bpchar", "name"),
    *("bytea", "date", "time", "timestamp", "timestamptz", "interval"),
}
_WHOLE_AS_COLUMNS = {"uuid", "json", "jsonb"}
_CASTS = {"money": "::numeric::text", "oid": "::int8"}
_CONNECT_SECONDS = 10
_ABOUT = """SELECT typname::text, typnamespace = 'pg_catalog'::regnamespace, typbasetype::int8,
    CASE WHEN typinput = 'array_in'::regproc THEN typelem::int8 ELSE 0 END,
    ARRAY(SELECT CASE WHEN attisdropped THEN 'record'::regtype ELSE atttypid END::int8
          FROM pg_attribute WHERE attrelid = typrelid)
    FROM pg_type WHERE oid = {}"""


class _Type(NamedTuple):
    name: str  # empty unless it is built in
    element: "_Type | None"  # of an array
    fields: list["_Type"]  # of a composite, even dropped and hidden ones, which upset the driver


class PostgresqlSource(DatabaseSource):
    scheme = "postgresql"
    # A failure to connect comes without a SQLSTATE, and so does one among the rows.
    passing = re.compile(
        r"SQLSTATE: (08|40|53300|55P03|57P0[1235])|Connection (refused|reset|timed out)"
        r"|timeout expired|database system is|closed the connection|closed unexpectedly"
        r"|too many (clients|connections)|connection slots|terminating connection|SSL SYSCALL"
        r"|conflict with recovery|no connection to the server|Temporary failure"
        r"|could not serialize|deadlock detected"
    )

    def fetched(self) -> Iterator[pa.RecordBatch]:
        driver = optional("adbc_driver_postgresql.dbapi", "postgresql", "A PostgreSQL source")
        with driver.connect(self._uri()) as connection, connection.cursor() as cursor:
            cursor.execute("SET TRANSACTION READ ONLY")
            cursor.adbc_statement.set_options(**{"adbc.postgresql.batch_size_hint_bytes": 4 << 20})
            # As a subquery, it cannot be a statement that ends that transaction.
            subquery = f"(\n{self.query}\n) AS query"
            names = _rows(cursor, f"SELECT * FROM {subquery} LIMIT 0").column_names
            check_header(names, "The query's result")
            columns = [f"c{at}" for at in range(len(names))]
            subquery += f" ({', '.join(columns)})"
            types = self._types(cursor, columns, subquery)
            # The driver would flatten an array of several dimensions.
            arrays = [at for at, kind in enumerate(types) if kind.element]
            deep = "".join(f"WHEN array_ndims(c{at}) > 1 THEN {at} " for at in arrays)
            selected = [*map(_selected, columns, types), *[f"CASE {deep}END"] * bool(arrays)]
            cursor.execute(f"SELECT {', '.join(selected)} FROM {subquery}")
            for batch in with_schema(cursor.fetch_record_batch()):
                if arrays and len(found := batch.columns[-1].drop_null()):
                    name = names[found[0].as_py()]
                    raise unfit(name, "arrays of several dimensions", "to_json({})")
                yield checked(pa.record_batch(list(map(_native, names, batch.columns)), names))

    def _uri(self) -> str:
        address, _, given = self.rest.partition("?")
        waits = "connect_timeout=" in given or "PGCONNECT_TIMEOUT" in os.environ
        settings = {} if waits else {"connect_timeout": _CONNECT_SECONDS}
        settings |= options_for("postgresql", self.opening.storage_options or {})
        ours = urlencode({**settings, "client_encoding": "UTF8"}, quote_via=quote)
        # libpq would take all that is before an @ for the user's name.
        return f"postgresql://{address}?{'&'.join(filter(None, [given.replace('@', '%40'), ours]))}"

    def _types(self, cursor: Any, columns: list[str], subquery: str) -> list[_Type]:
        asked = ", ".join(f"pg_typeof({column})" for column in columns)
        found = _rows(
            cursor,
            f"SELECT kind::oid::int8, kind::text FROM (SELECT) AS one_row LEFT JOIN "
            f"(SELECT * FROM {subquery} LIMIT 0) AS no_row ON true, unnest(ARRAY[{asked}]) AS kind",
        )
        numbers, self.type_names = (column.to_pylist() for column in found.columns)
        described = {number: _described(cursor, number) for number in set(numbers)}
        return [described[number] for number in numbers]


def _rows(cursor: Any, sql: str) -> pa.Table:
    cursor.execute(sql)
    return cursor.fetch_arrow_table()


def _described(cursor: Any, number: int) -> _Type:
    about = _rows(cursor, _ABOUT.format(number)).columns
    name, built_in, base, element, fields = (column[0].as_py() for column in about)
    if base:  # a domain
        return _described(cursor, base)
    return _Type(
        name if built_in else "",
        _described(cursor, element) if element else None,
        [_described(cursor, field) for field in fields],
    )


def _selected(column: str, kind: _Type) -> str:
    """Write the expression that gets a column across unchanged."""
    item, brackets = kind.element or kind, "[]" * bool(kind.element)
    if item.name in _WHOLE or kind.name in _WHOLE_AS_COLUMNS:
        return f"{column}::pg_catalog.{item.name}{brackets}"
    if item.name in _CASTS:
        return column + re.sub(r"\w+", rf"\g<0>{brackets}", _CASTS[item.name])
    if kind.fields and all(field.name in _WHOLE for field in kind.fields):
        return column
    if item.fields or item.element or item.name == "record":
        return f"to_json({column})::text"
    if kind.element:
        return f"{column}::text[]"
    # A cast to text may say more or less than the type's own output does.
    return f"CASE WHEN {column} IS NOT NULL THEN concat({column}) END"


def _native(name: str, column: pa.Array) -> pa.Array:
    """Drop the driver's own wrapper, which other readers of the parts do not know."""
    if not isinstance(column.type, pa.OpaqueType):
        return column
    if column.type.type_name != "uuid":
        raise unfit(name, f"values of the type {column.type.type_name}")
    return pa.ExtensionArray.from_storage(pa.uuid(), column.storage.cast(pa.binary(16)))


open_source = PostgresqlSource
