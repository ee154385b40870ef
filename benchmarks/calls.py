"""What `sources.py` times as whole processes: calls.py FUNCTION ARGUMENT..."""

import os
import sys

QUERY = "select * from orders"


def connect(address):
    kind, _, file = address.partition(":///")
    if kind == "duckdb":
        import duckdb

        return duckdb.connect(file)
    if kind == "sqlite":
        from adbc_driver_sqlite import dbapi

        return dbapi.connect(file)
    from adbc_driver_postgresql import dbapi

    return dbapi.connect(address)


def fetch(address):
    with connect(address) as connection, connection.cursor() as cursor:
        cursor.execute(QUERY)
        cursor.to_arrow_table() if address.startswith("duckdb") else cursor.fetch_arrow_table()


def split_query(address, out):
    from prefect_stratify import split_file

    split_file(address, out, query=QUERY, by="label", key="id", format="assignment")


def read_files(folder):
    for parent, _, names in os.walk(folder):
        for name in names:
            with open(f"{parent}/{name}", "rb", buffering=0) as file:
                file.readall()


def split_files(folder, out):
    from prefect_stratify import split_file

    split_file(folder, out, by="label")


def split_stream(rows, width, out):
    import pyarrow as pa

    import tables
    from prefect_stratify import split_file

    step, width = min(int(rows), 20_000), int(width)
    batches = (
        batch
        for start in range(0, int(rows), step)
        for batch in tables.wide(step, width, seed=start, first_id=start).to_batches()
    )
    stream = pa.RecordBatchReader.from_batches(tables.wide(1, width).schema, batches)
    split_file(stream, out, by="label", key="id")


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
