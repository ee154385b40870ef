"""Queries on SQLite, DuckDB and PostgreSQL."""

import json
import sqlite3
import sys
import uuid
from contextlib import closing

import duckdb
import pytest
from adbc_driver_postgresql import dbapi

import prefect_stratify as ps
from helpers import command, free_port, moved, table
from independent import on_disk, rows_in
from postgres import PASSWORD
from prefect_stratify.core.errors import TransientStorageError

JOB = {"by": "y", "key": "id"}


def executed(address, statement):
    scheme, _, path = address.partition(":///")
    if path:
        connection = {"sqlite": sqlite3, "duckdb": duckdb}[scheme].connect(path)
    else:
        connection = dbapi.connect(address)
    with closing(connection), closing(connection.cursor()) as cursor:
        cursor.execute(statement)
        rows = cursor.fetchall() if statement.startswith("SELECT") else None
        connection.commit()
    return rows


def insert(address, rows):
    values = ", ".join(f"({r.id}, '{r.y}', {r.x})" for r in rows.itertuples())
    executed(address, f"INSERT INTO t VALUES {values}")


@pytest.fixture(params=["sqlite", "duckdb", "postgresql"])
def database(request, tmp_path):
    served = request.param == "postgresql"
    address = (
        request.getfixturevalue("postgres") if served else f"{request.param}:///{tmp_path}/a b#.db"
    )
    executed(address, "DROP TABLE IF EXISTS t")
    executed(address, "CREATE TABLE t (id BIGINT, y TEXT, x DOUBLE PRECISION)")
    insert(address, table(300))
    return address


def test_a_query_splits_as_its_rows_do_and_grows_in_place(database, out):
    first = ps.split_file(database, out, query="SELECT * FROM t; ", **JOB)
    assert on_disk(first) == on_disk(ps.split_file(table(300), out.with_name("frame"), **JOB))
    rows = sorted(rows_in(first, "train") + rows_in(first, "test"), key=lambda row: row["id"])
    assert rows == table(300).to_dict("records")
    again = ps.split_file(database, out, query="SELECT * FROM t ORDER BY x DESC -- any", **JOB)
    assert again.version == 1
    insert(database, table(100, 300))
    second = ps.split_file(database, out, query="SELECT * FROM t ORDER BY x", **JOB)
    assert (second.version, second.rows) == (2, 400)
    assert not moved(on_disk(first), on_disk(second))


@pytest.mark.parametrize("change", ["x = x + 1e-9", "y = y || ' '", "x = NULL"])
def test_the_least_edit_is_a_new_version(database, out, change):
    ps.split_file(database, out, query="SELECT * FROM t", **JOB)
    executed(database, f"UPDATE t SET {change} WHERE id = 0")
    assert ps.split_file(database, out, query="SELECT * FROM t", **JOB).version == 2


def test_labels_that_two_rows_swap_are_a_new_version(database, out):
    executed(database, "UPDATE t SET y = CASE id % 2 WHEN 0 THEN 'a' ELSE 'b' END")
    ps.split_file(database, out, query="SELECT * FROM t", **JOB)
    for version, rows in enumerate(["id < 2", "id >= 0"], 2):
        executed(database, f"UPDATE t SET y = CASE y WHEN 'a' THEN 'b' ELSE 'a' END WHERE {rows}")
        manifest = ps.split_file(database, out, query="SELECT * FROM t", **JOB)
        found = {
            (row["id"], row["y"]) for part in manifest.parts for row in rows_in(manifest, part)
        }
        assert manifest.version == version
        assert found == set(executed(database, "SELECT id, y FROM t"))


@pytest.mark.parametrize("ending", ["; -- it's all", ";\n/* done; */ ;", " -- no; more"])
def test_a_query_may_end_in_a_comment(database, out, ending):
    query = f"SELECT id, y, '; -- kept' AS \"a;\" FROM t{ending}"
    assert rows_in(ps.split_file(database, out, query=query, **JOB), "test")[0]["a;"] == "; -- kept"


def test_a_query_cannot_write(database, out, tmp_path):
    for query in [
        "DELETE FROM t RETURNING *",
        "COMMIT; DELETE FROM t; SELECT * FROM t",
        "SELECT * FROM t) AS a; COMMIT; DELETE FROM t; SELECT * FROM (SELECT 1",
        "WITH gone AS (DELETE FROM t RETURNING *) SELECT * FROM gone",
        f"COPY t TO '{tmp_path}/copy.csv'",
        f"COPY (PIVOT t ON y USING sum(x)) TO '{tmp_path}/copy.csv'",
        f"WITH c AS (COPY t TO '{tmp_path}/copy.csv') SELECT * FROM t",
        f"SELECT * FROM t); COPY t TO '{tmp_path}/copy.csv'; SELECT * FROM (SELECT * FROM t",
        f"VACUUM INTO '{tmp_path}/copy.csv'",
    ]:
        with pytest.raises(ps.StratifyError, match="only reads"):
            ps.split_file(database, out, query=query, **JOB)
    assert executed(database, "SELECT count(*) FROM t") == [(300,)]
    assert not (tmp_path / "copy.csv").exists()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (JOB, "Give a `query`"),
        ({"by": "y", "query": "SELECT * FROM t"}, "needs a `key`"),
        (JOB | {"query": "SELECT * FROM nothing_here"}, "nothing_here"),
        (JOB | {"query": "SELECT * FROM t WHERE id < 0"}, "no rows"),
        (JOB | {"query": "SELECT id, y, x, x FROM t"}, "repeats the column"),
    ],
)
def test_what_a_query_lacks_is_named(database, out, options, message):
    with pytest.raises(ps.StratifyError, match=message):
        ps.split_file(database, out, **options)


def test_a_missing_database_library_or_file_is_named(tmp_path, out, monkeypatch):
    job = JOB | {"query": "SELECT 1"}
    with pytest.raises(ps.StratifyError, match="no sqlite database"):
        ps.split_file(f"sqlite:///{tmp_path}/none.db", out, **job)
    assert not (tmp_path / "none.db").exists()
    with pytest.raises(ps.StratifyError, match="needs a database"):
        ps.split_file(table(10), out, **job)
    monkeypatch.setitem(sys.modules, "adbc_driver_sqlite", None)
    with pytest.raises(ps.StratifyError, match="extra `sqlite`"):
        ps.split_file(f"sqlite:///{tmp_path}/none.db", out, **job)


@pytest.mark.parametrize(
    ("usual", "last", "expected"),
    [
        (None, "late", "late"),
        (None, 0.5, 0.5),
        (1, 0.5, 0.5),
        (0.5, 2**60 + 1, str(2**60 + 1)),
        ("text", 0.1 + 0.2, "0.30000000000000004"),
        ("text", b"\xff", b"\xff"),
        ("text", b"valid", b"valid"),
        (b"blob", 0.1 + 0.2, b"0.30000000000000004"),
        ("text", "a\0b", "a\0b"),
    ],
)
@pytest.mark.parametrize("rows", [10, 90_000])
def test_sqlite_cells_of_any_type_arrive_whole(tmp_path, out, rows, usual, last, expected):
    with closing(sqlite3.connect(tmp_path / "s.db")) as connection, connection:
        connection.execute("CREATE TABLE t (id, y, v)")
        cells = [(i, i % 2, usual if i < rows else last) for i in range(rows + 1)]
        connection.executemany("INSERT INTO t VALUES (?, ?, ?)", cells)
    manifest = ps.split_file(f"sqlite:///{tmp_path}/s.db", out, query="SELECT * FROM t", **JOB)
    files = [file.path for file in manifest.files()]
    [(count, found)] = duckdb.read_parquet(files).aggregate("count(*), arg_max(v, id)").fetchall()
    assert count == rows + 1
    assert found == expected or float(found) == last == float(expected)


def test_postgres_types_reach_the_parts(postgres, out):
    query = """SELECT md5(i::text)::uuid AS id, i % 2 = 0 AS y, (i / 4.0)::numeric(8, 2) AS price,
        DATE '2025-01-01' + i AS day, ARRAY[i] AS tags, '{}'::jsonb AS notes
        FROM generate_series(1, 50) AS i"""
    manifest = ps.split_file(postgres, out, query=query, **JOB)
    row = min(rows_in(manifest, "train") + rows_in(manifest, "test"), key=lambda row: row["day"])
    assert row["id"] == uuid.UUID("c4ca4238a0b923820dcc509a6f75849b")
    assert (str(row["price"]), row["tags"], row["notes"]) == ("0.25", [1], "{}")
    assert on_disk(manifest)[row["id"]] in command("which", out, row["id"]).stdout


def test_a_password_goes_nowhere(postgres, server, out, monkeypatch):
    from prefect.blocks.system import Secret

    from prefect_stratify.flows import split_dataset

    job = JOB | {"query": "SELECT i AS id, i % 2 AS y FROM generate_series(1, 50) AS i"}
    monkeypatch.delenv("PGPASSWORD")
    for address in (postgres.replace("@", ":hunter2@"), f"{postgres}?password=hunter2"):
        with pytest.raises(ps.StratifyError, match="holds a password") as refusal:
            ps.split_file(address, out, **job)
        assert "hunter2" not in str(refusal.value)
    for options in ({"password": "hunter2"}, {"password": "a", "sslmode": "hunter2"}):
        with pytest.raises(ps.StratifyError, match="failed") as refusal:
            ps.split_file(postgres, out, storage_options=options, **job)
        assert "hunter2" not in str(refusal.value)
    Secret(value={"postgresql": {"password": PASSWORD}}).save("warehouse", overwrite=True)
    manifest = split_dataset(postgres, str(out), credentials="secret/warehouse", **job)
    assert manifest.sources[0].reading == {"query": job["query"]}
    seen = [file.read_bytes().decode("latin-1") for file in out.rglob("*") if file.is_file()]
    seen += map(str, [*server.read_logs(), *server.read_artifacts(), *server.read_flow_runs()])
    assert not any("battery" in each for each in seen)


def test_a_server_that_is_down_is_worth_a_retry(out):
    with pytest.raises(TransientStorageError):
        ps.split_file(f"postgresql://127.0.0.1:{free_port()}/x", out, query="SELECT 1", **JOB)


def test_the_command_takes_a_query(database, out):
    options = ["--query", "SELECT * FROM t", "--by", "y", "--key", "id", "--format", "assignment"]
    done = command("split", database, out, *options, "--direct", "--json")
    assert json.loads(done.stdout)["rows"] == 300, done.stderr


def test_an_interval_is_refused_by_name(postgres, out):
    with pytest.raises(ps.StratifyError, match=r"'wait' holds .* Cast it"):
        ps.split_file(postgres, out, query="SELECT 1 id, 1 y, INTERVAL '1 day' wait", **JOB)
