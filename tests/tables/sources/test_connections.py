"""Reading a database disturbs no other connection, and a passing failure is worth a retry."""

import socket
import sqlite3
import subprocess
import sys
from contextlib import ExitStack, closing

import duckdb
import psycopg
import pytest
from adbc_driver_sqlite import dbapi

import prefect_stratify as ps
from helpers import running
from independent import rows_in
from prefect_stratify.core.errors import TransientStorageError

JOB = {"by": "y", "key": "id", "query": "SELECT * FROM t"}
SERIES = "SELECT i AS id, i % 2 AS y FROM generate_series(1, 50) AS series (i)"


def insert(connection, ids):
    with closing(connection.cursor()) as cursor:
        cursor.execute(f"INSERT INTO t VALUES {', '.join(f'({i}, {i % 2})' for i in ids)}")
    connection.commit()


def elsewhere(file, statement):
    program = "import sqlite3, sys; c = sqlite3.connect(sys.argv[1]); "
    program += "print(c.execute(sys.argv[2]).fetchall()); c.commit(); c.close()"
    line = [sys.executable, "-c", program, file, statement]
    return subprocess.run(line, check=True, capture_output=True, text=True).stdout.strip()


@pytest.mark.parametrize("library", [sqlite3, dbapi])
@pytest.mark.parametrize("as_address", [True, False])
def test_the_callers_sqlite_connection_loses_no_row(tmp_path, out, library, as_address):
    elsewhere(file := str(tmp_path / "t.db"), "PRAGMA journal_mode = WAL")
    elsewhere(file, "CREATE TABLE t (id, y)")
    with closing(library.connect(file)) as connection:
        insert(connection, range(100))
        if as_address:
            assert ps.split_file(f"sqlite:///{file}", out, **JOB).rows == 100
        else:
            with pytest.raises(ps.StratifyError, match="sqlite:///PATH"):
                ps.split_file(file, out, by="y")
        elsewhere(file, "SELECT count(*) FROM t")
        insert(connection, range(100, 150))
        assert elsewhere(file, "SELECT count(*) FROM t") == "[(150,)]"
        elsewhere(file, "INSERT INTO t SELECT id + 150, y FROM t WHERE id < 10")
    assert elsewhere(file, "SELECT count(*) FROM t") == "[(160,)]"


def test_sqlite_text_that_is_not_utf8_is_refused_by_column(tmp_path, out):
    elsewhere(tmp_path / "t.db", "CREATE TABLE t AS SELECT 1 id, 1 y, CAST(x'ff' AS TEXT) note")
    with pytest.raises(ps.StratifyError, match=r"'note' holds text that is not UTF-8.* AS BLOB"):
        ps.split_file(f"sqlite:///{tmp_path}/t.db", out, **JOB)


@pytest.fixture
def duck(tmp_path):
    with duckdb.connect(file := tmp_path / "t.duckdb") as connection:
        connection.execute(f"CREATE TABLE t AS {SERIES}")
    return file


@pytest.mark.parametrize("read_only", [False, True])
def test_a_duckdb_file_that_this_process_has_open(duck, out, read_only):
    settings = "SELECT current_setting('TimeZone'), current_setting('autoinstall_known_extensions')"
    with duckdb.connect(duck, read_only=read_only) as connection:
        connection.execute("SET TimeZone = 'Asia/Tokyo'")
        query = f"SELECT * FROM t, ({settings}) AS settings (zone, installs)"
        row = rows_in(ps.split_file(f"duckdb:///{duck}", out, **JOB | {"query": query}), "test")[0]
        assert (row["zone"], row["installs"]) == ("UTC", False)
        assert connection.execute(settings).fetchall() == [("Asia/Tokyo", True)]
        with pytest.raises(ps.StratifyError, match="only reads"):
            ps.split_file(f"duckdb:///{duck}", out, **JOB | {"query": "DELETE FROM t RETURNING *"})
        assert connection.execute("SELECT count(*) FROM t").fetchall() == [(50,)]


def test_a_duckdb_file_that_is_open_with_a_config_gets_a_remedy_that_works(duck, out):
    with duckdb.connect(duck, config={"threads": 1}) as connection:
        with pytest.raises(ps.StratifyError, match=r"connection\.sql"):
            ps.split_file(f"duckdb:///{duck}", out, **JOB)
        assert ps.split_file(connection.sql("FROM t"), out, by="y", key="id").rows == 50


def test_a_pivot(duck, out):
    query = "PIVOT (SELECT *, id % 3 AS kind FROM t) ON kind USING count(*)"
    manifest = ps.split_file(f"duckdb:///{duck}", out, **JOB | {"query": query})
    assert list(rows_in(manifest, "test")[0]) == ["id", "y", "0", "1", "2"]


def test_another_processs_lock_on_duckdb_is_worth_a_retry(duck, out):
    program = "import duckdb, sys; c = duckdb.connect(sys.argv[1]); print(flush=True); input()"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with running([sys.executable, "-c", program, duck], **pipes) as holder:
        holder.stdout.readline()
        with pytest.raises(TransientStorageError):
            ps.split_file(f"duckdb:///{duck}", out, **JOB)


@pytest.mark.parametrize("path", ["/postgres", ""])
def test_an_at_sign_in_an_option_is_no_password(postgres, out, path):
    address = f"{postgres.removesuffix('/postgres')}{path}?dbname=postgres&application_name=me@corp"
    query = f"SELECT *, current_setting('application_name') AS who FROM ({SERIES}) AS rows"
    for given in (address, address.replace("tester@", "") + "&user=tester"):
        manifest = ps.split_file(given, out, **JOB | {"query": query})
        assert rows_in(manifest, "test")[0]["who"] == "me@corp"


def test_a_full_server_is_worth_a_retry(postgres, out):
    with ExitStack() as held:
        with pytest.raises(psycopg.OperationalError, match="too many clients"):
            while True:
                held.enter_context(psycopg.connect(postgres))
        with pytest.raises(TransientStorageError):
            ps.split_file(postgres, out, **JOB | {"query": SERIES})


@pytest.mark.parametrize(
    "failure",
    [
        "PERFORM pg_terminate_backend(pg_backend_pid())",
        "RAISE 'canceling statement due to conflict with recovery' USING ERRCODE = '40001'",
    ],
)
@pytest.mark.parametrize("row", [1, 400_000])
def test_a_query_that_the_server_ends_is_worth_a_retry(postgres, out, failure, row):
    with psycopg.connect(postgres) as connection:
        connection.execute(
            "CREATE OR REPLACE FUNCTION failing() RETURNS int LANGUAGE plpgsql "
            f"AS $$ BEGIN {failure}; RETURN 0; END $$"
        )
    query = f"SELECT i id, CASE i WHEN {row} THEN failing() END y FROM generate_series(1, {row}) i"
    with pytest.raises(TransientStorageError):
        ps.split_file(postgres, out, **JOB | {"query": query})


def test_a_server_that_never_answers_is_given_up_on(out, monkeypatch):
    monkeypatch.setattr("prefect_stratify.tables.sources.postgresql._CONNECT_SECONDS", 2)
    with socket.create_server(("127.0.0.1", 0)) as silent:
        address = f"postgresql://me@127.0.0.1:{silent.getsockname()[1]}/x"
        with pytest.raises(TransientStorageError, match="timeout"):
            ps.split_file(address, out, **JOB)
