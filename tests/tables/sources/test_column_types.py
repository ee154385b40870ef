"""Each documented column type of PostgreSQL, DuckDB and Delta arrives whole, or is refused."""

import datetime as dt
import json
import re
import uuid
from decimal import Decimal

import duckdb
import psycopg
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from deltalake import DeltaTable, write_deltalake

import prefect_stratify as ps
from independent import rows_in

JOB = {"by": "y", "key": "id"}
NOON, DAY = dt.datetime(2025, 1, 31, 12, 0, 0, 5), dt.date(2025, 1, 31)
UTC_NOON = NOON.replace(tzinfo=dt.UTC)
ID = "c4ca4238-a0b9-2382-0dcc-509a6f75849b"


POSTGRES = {
    **{f"{2**bits - 1}::int{size}": 2**bits - 1 for bits, size in ((15, 2), (31, 4), (63, 8))},
    "1.5::float4": 1.5,
    "'-infinity'::float8": float("-inf"),
    "1e-30::numeric": "0." + "0" * 29 + "1",
    "'NaN'::numeric": "NaN",
    "'12.34'::money": "12.34",
    "'é'::char(3)": "é  ",
    "'é'::varchar(3)": "é",
    "'a'::name": "a",
    "'a'::\"char\"": "a",
    "'\\x00ff'::bytea": b"\0\xff",
    "true": True,
    "NULL": None,
    "date '2025-01-31'": DAY,
    "timestamp '2025-01-31 12:00:00.000005'": NOON,
    "timestamptz '2025-01-31 14:00:00.000005+02'": UTC_NOON,
    "time '12:00:00.000005'": NOON.time(),
    f"'{ID}'::uuid": uuid.UUID(ID),
    "4294967295::oid": 4294967295,
    "5::positive": 5,
    "ARRAY[5]::positive[]": [5],
    "ARRAY[1, NULL]": [1, None],
    "'{}'::int[]": [],
    "ARRAY['a', NULL]": ["a", None],
    "ARRAY[date '2025-01-31']": [DAY],
    "ARRAY['12.34'::money]": ["12.34"],
    "ARRAY[1.50]": ["1.50"],
    f"ARRAY['{ID}'::uuid]": [ID],
    "ARRAY['{}'::jsonb]": ["{}"],
    "ARRAY['sad'::mood]": ["sad"],
    "ARRAY['[1,5)'::int4range]": ["[1,5)"],
    "(1, 'a')::pair": {"n": 1, "t": "a"},
    "(NULL, NULL)::pair": {"n": None, "t": None},
    "ARRAY[(1, 'a')::pair]": '[{"n":1,"t":"a"}]',
    "ROW('1.2.3.4'::inet)::host": '{"at":"1.2.3.4"}',
    "ROW(1, 'a')": '{"f1":1,"f2":"a"}',
    "NULL::inet": None,
    "(1, 'a')::altered": '{"n":1,"t":"a"}',
    "ROW(1)::rows_of_a_table": '{"n":1}',
}
for kind, text in {
    "timetz": "12:00:00+02",
    "mood": "sad",
    "citext": "Ab",
    "xml": "<a/>",
    "hstore": '"a"=>"b"',
    "inet": "1.2.3.4",
    "cidr": "1.2.3.0/24",
    "macaddr": "08:00:2b:01:02:03",
    "bit(3)": "101",
    "macaddr8": "08:00:2b:01:02:03:04:05",
    "varbit": "1",
    "tsvector": "''a''",
    "ltree": "a.b",
    "tsquery": "''a'' & ''b''",
    "json": '{"a":  1}',
    "jsonb": '{"a": 1}',
    "jsonpath": '$."a"',
    "point": "(1,2)",
    "line": "{1,2,3}",
    "lseg": "[(0,0),(1,1)]",
    "box": "(1,1),(0,0)",
    "path": "[(0,0),(1,1)]",
    "polygon": "((0,0),(1,1),(1,0))",
    "circle": "<(0,0),1>",
    "int4range": "[1,5)",
    "numrange": "[1.5,)",
    "daterange": "[2025-01-01,infinity)",
    "int8multirange": "{[1,5)}",
    "tsrange": "empty",
    "pg_lsn": "16/B374D848",
    "xid8": "7",
    "pg_snapshot": "10:20:10,14",
    "regclass": "pg_class",
    "tid": "(0,1)",
    "xid": "4294967295",
}.items():
    POSTGRES[f"'{text}'::{kind}"] = text.replace("''", "'")
POSTGRES_REFUSED = [
    *(f"'{sign}infinity'::{kind}" for sign in ("", "-") for kind in ("date", "timestamptz")),
    "'294276-01-01'::timestamp",
    "ARRAY['infinity'::date]",
    "'24:00'::time",
    "interval '1 month'",
    "ARRAY[[1, 2], [3, 4]]",
    "ARRAY[[1.5], [2.5]]",
]

DUCKDB = {
    **{f"(-{2**bits})::int{size}": -(2**bits) for bits, size in ((7, 1), (15, 2), (63, 8))},
    **{f"{2**bits - 1}::uint{bits}": 2**bits - 1 for bits in (8, 16, 32, 64)},
    **{f"{10**37}::{kind}": 10**37 for kind in ("hugeint", "uhugeint")},
    f"'{10**50}'::bignum": str(10**50),
    "1.5::float": 1.5,
    "'inf'::double": float("inf"),
    "1.25::decimal(4, 2)": Decimal("1.25"),
    "true": True,
    "'101'::bit": "101",
    "'\\xFF'::blob": b"\xff",
    "'é'": "é",
    "'{}'::json": "{}",
    f"'{ID}'::uuid": ID,
    "'a'::enum('b', 'a')": "a",
    "date '2025-01-31'": DAY,
    "time '12:00:00.000005'": NOON.time(),
    "timetz '12:00:00+02'": "12:00:00+02",
    "timestamp '2025-01-31 12:00:00.000005'": NOON,
    "timestamp_ns '2025-01-31 12:00:00.000005'": NOON,
    "timestamp_ms '2025-01-31 12:00:00'": NOON.replace(microsecond=0),
    "timestamp_s '2025-01-31 12:00:00'": NOON.replace(microsecond=0),
    "timestamptz '2025-01-31 14:00:00.000005+02'": UTC_NOON,
    "[[1], [2, NULL]]": [[1], [2, None]],
    "[1, 2]::int[2]": [1, 2],
    "map {'a': 1}": [("a", 1)],
    "{'a': ['x'], 'b': 'x'::enum('x')}": {"a": ["x"], "b": "x"},
}
DUCKDB_REFUSED = [
    *(f"'infinity'::{kind}" for kind in ("date", "timestamp", "timestamp_s", "timestamp_ns")),
    "'-infinity'::timestamptz",
    "{'a': ['infinity'::date]}",
    f"{2**127 - 1}::hugeint",
    f"'{2**128 - 1}'::uhugeint",
    f"['{2**128 - 1}'::uhugeint]",
    "'24:00:00'::time",
    "interval 1 day",
    "union_value(a := 1)",
    "1::variant",
    "map {}",
    "['101'::bit]",
    "{'a': timetz '12:00:00+02'}",
]


@pytest.fixture(scope="module")
def typed_postgres(postgres):
    with psycopg.connect(postgres) as connection:
        connection.execute("""
            DROP SCHEMA public CASCADE; CREATE SCHEMA public;
            CREATE EXTENSION citext; CREATE EXTENSION hstore; CREATE EXTENSION ltree;
            CREATE TYPE mood AS ENUM ('sad'); CREATE DOMAIN positive AS int CHECK (VALUE > 0);
            CREATE TYPE pair AS (n int, t text); CREATE TYPE host AS (at inet);
            CREATE TYPE altered AS (n int, gone int, t text);
            ALTER TYPE altered DROP ATTRIBUTE gone;
            CREATE TABLE rows_of_a_table (n int)""")
    return postgres


@pytest.fixture
def duck(tmp_path):
    duckdb.connect(tmp_path / "t.duckdb").close()
    return f"duckdb:///{tmp_path}/t.duckdb"


def query_of(expressions):
    columns = ", ".join(f"{each} AS v{at}" for at, each in enumerate(expressions))
    return f"SELECT id, id % 2 AS y, {columns} FROM generate_series(1, 10) AS rows (id)"


def assert_arrive(address, out, expected):
    row = rows_in(ps.split_file(address, out, query=query_of(expected), **JOB), "test")[0]
    assert {each: row[f"v{at}"] for at, each in enumerate(expected)} == expected


def assert_refused_with_a_cast_that_helps(address, out, expression):
    with pytest.raises(ps.StratifyError, match="The column 'v0'") as refusal:
        ps.split_file(address, out, query=query_of([expression]), **JOB)
    assert not out.exists()
    cast = re.search(r"as (.*), or leave", str(refusal.value))[1]
    mended = f"SELECT id, y, {cast} AS v FROM ({query_of([expression])}) AS given"
    assert isinstance(
        rows_in(ps.split_file(address, out, query=mended, **JOB), "test")[0]["v"], str
    )


def test_postgresql_types_arrive_whole(typed_postgres, out):
    assert_arrive(typed_postgres, out, POSTGRES)


@pytest.mark.parametrize("expression", POSTGRES_REFUSED)
def test_postgresql_values_that_would_change_are_refused(postgres, out, expression):
    assert_refused_with_a_cast_that_helps(postgres, out, expression)


def test_duckdb_types_arrive_whole(duck, out):
    assert_arrive(duck, out, DUCKDB)


@pytest.mark.parametrize("expression", DUCKDB_REFUSED)
def test_duckdb_values_that_would_change_are_refused(duck, out, expression):
    assert_refused_with_a_cast_that_helps(duck, out, expression)
    with pytest.raises(ps.StratifyError, match="The column 'v0'"):
        ps.split(duckdb.sql(query_of([expression])), **JOB)


DELTA = {
    **{
        f"int{bits}": (getattr(pa, f"int{bits}")(), 2 ** (bits - 1) - 1) for bits in (8, 16, 32, 64)
    },
    "float": (pa.float32(), 1.5),
    "double": (pa.float64(), 0.1),
    "decimal": (pa.decimal128(38, 2), Decimal("12.34")),
    "boolean": (pa.bool_(), True),
    "string": (pa.string(), "é a/b"),
    "date": (pa.date32(), DAY),
    "timestamp": (pa.timestamp("us", "UTC"), UTC_NOON),
    "timestamp_ntz": (pa.timestamp("us"), NOON),
    "binary": (pa.binary(), b"\0\xff"),
    "array": (pa.list_(pa.string()), ["a", None]),
    "struct": (pa.struct({"a": pa.string(), "b": pa.list_(pa.binary())}), {"a": "x", "b": [b"y"]}),
    "map": (pa.map_(pa.string(), pa.string()), [("a", "b")]),
}


@pytest.mark.parametrize("partitions", [[], list(DELTA)[:13]])
@pytest.mark.parametrize("change", ["delete", "update", "merge"])
def test_delta_types_arrive_whole_after_a_rewrite(tmp_path, out, partitions, change):
    columns = {name: pa.array([value] * 20, kind) for name, (kind, value) in DELTA.items()}
    rows = pa.table({"id": range(20), "y": [0, 1] * 10, **columns})
    write_deltalake(lake := tmp_path / "lake", rows, partition_by=partitions)
    if change == "delete":
        DeltaTable(lake).delete("id = 0")
    elif change == "update":
        DeltaTable(lake).update({"y": "1"}, predicate="id = 0")
    else:
        merging = DeltaTable(lake).merge(rows[:1], "a.id = b.id", "a", "b")
        merging.when_matched_update({"y": "1"}).execute()
    manifest = ps.split_file(lake, out, **JOB)
    found = sorted(rows_in(manifest, "train") + rows_in(manifest, "test"), key=lambda r: r["id"])
    assert found == sorted(pa.table(DeltaTable(lake).scan()).to_pylist(), key=lambda r: r["id"])
    schema = pq.read_schema(manifest.files()[0].path)
    assert schema.equals(pa.schema(DeltaTable(lake).schema().to_arrow()))


def test_a_delta_variant_is_refused_by_name(tmp_path, out):
    write_deltalake(lake := tmp_path / "lake", pa.table({"id": range(20), "y": [0, 1] * 10}))
    log = lake / "_delta_log" / f"{0:020}.json"
    actions = {k: v for line in log.read_text().splitlines() for k, v in json.loads(line).items()}
    schema = json.loads(actions["metaData"]["schemaString"])
    schema["fields"].append({"name": "v", "type": "variant", "nullable": True, "metadata": {}})
    actions["metaData"]["schemaString"] = json.dumps(schema)
    actions["protocol"] = {"minReaderVersion": 3, "minWriterVersion": 7}
    actions["protocol"] |= {"readerFeatures": ["variantType"], "writerFeatures": ["variantType"]}
    log.write_text("\n".join(json.dumps({name: own}) for name, own in actions.items()))
    with pytest.raises(ps.StratifyError, match=r"'v' holds variants.* to_json"):
        ps.split_file(lake, out, **JOB)
