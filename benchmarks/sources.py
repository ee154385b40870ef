"""Databases, folders of images and streams, as whole processes."""

import sys
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import tables
from calls import connect
from commands import script
from measure import cached, heading, megabytes, race, ratio, row, scaled, wanted

call = partial(script, "calls")


def _fill(address):
    rows = tables.orders(scaled(1_000_000))
    with connect(address) as connection, connection.cursor() as cursor:
        if address.startswith("duckdb"):
            cursor.from_arrow(rows).create("orders")
        else:
            cursor.adbc_ingest("orders", rows)
            connection.commit()


@contextmanager
def _database(kind):
    if kind != "postgresql":
        yield f"{kind}:///{cached(f'bench.{kind}', lambda path: _fill(f'{kind}:///{path}'))}"
        return
    sys.path.append(str(Path(__file__).parents[1] / "tests"))
    from postgres import running_postgres

    with running_postgres() as address:
        _fill(address)
        yield address


def databases(folder):
    title = f"The assignment of a query's {scaled(1_000_000):,} rows"
    heading(title, "database", "ours", "fetching them as Arrow", "time")
    out = folder / "out"
    for name in filter(wanted, ("SQLite", "DuckDB", "PostgreSQL")):
        with _database(name.lower()) as address:
            commands = {"ours": call("split_query", address, out), "fetch": call("fetch", address)}
            own, fetching = race(commands, out).values()
        row(name, own, fetching, ratio(own, fetching))


def images(folder):
    heading("A folder of images", "files", "size", "ours", "reading them", "time")
    out, count = folder / "out", scaled(100_000)
    source = cached("images", partial(tables.save_images, count))
    commands = {"ours": call("split_files", source, out), "read": call("read_files", source)}
    own, reading = race(commands, out).values()
    row(f"{count:,}", megabytes(source), own, reading, ratio(own, reading))


def streams(folder):
    out, rows = folder / "out", scaled(2_000_000)
    heading(f"A stream of {rows:,} rows, made as it is read", "columns", "measured", "memory")
    runs = race({width: call("split_stream", rows, width, out) for width in (10, 100)}, out)
    for width, run in runs.items():
        row(width, run, ratio(run.peak, runs[10].peak))
