"""Every kind of source, as the conformance suite sees it. A new kind adds one function here.

Each function saves an Arrow table with the kind's own library. It returns what to hand to
`split_file`, and the rows as that library reads them back.
"""

import json
import shutil
import sqlite3
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass, field

import datasets
import duckdb
import pandas as pd
import polars as pl
import psycopg
import pyarrow as pa
import pyarrow.dataset
import pyarrow.feather
import pyarrow.parquet as pq
from deltalake import DeltaTable, write_deltalake

QUERY = {"query": "SELECT * FROM t"}


@dataclass
class Kind:
    save: Callable
    module: str  # its name in the product's registry
    lacks: tuple = ()  # the generated columns that it cannot hold
    has_notes: bool = False  # whether it keeps a table's metadata
    options: dict = field(default_factory=dict)


KINDS = {}


def kind(module, **about):
    def register(save):
        KINDS[save.__name__] = Kind(save, module, **about)
        return save

    return register


@kind("files", has_notes=True)
def parquet_files(rows, folder):
    for at, start in enumerate(range(0, len(rows), 5)):
        pq.write_table(rows.slice(start, 5), folder / f"{at}.parquet")
    return folder, pq.read_table(folder).to_pylist()


@kind("files", has_notes=True)
def arrow_file(rows, folder):
    pyarrow.feather.write_feather(rows, folder / "t.arrow", chunksize=5)
    return folder / "t.arrow", pyarrow.feather.read_table(folder / "t.arrow").to_pylist()


@kind("frame", has_notes=True)
def arrow_table(rows, folder):
    return rows, rows.to_pylist()


@kind("frame")
def pandas_frame(rows, folder):
    frame = rows.to_pandas(types_mapper=pd.ArrowDtype)
    return frame, pa.Table.from_pandas(frame).to_pylist()


@kind("frame")
def polars_frame(rows, folder):
    return pl.from_arrow(rows), pl.from_arrow(rows).to_dicts()


@kind("frame")
def hugging_face_dataset(rows, folder):
    return (dataset := datasets.Dataset(rows)), dataset.to_list()


@kind("huggingface")
def saved_dataset(rows, folder):
    datasets.Dataset(rows).save_to_disk(folder, num_shards=2)
    return folder, datasets.load_from_disk(folder).to_list()


@kind("stream", has_notes=True)
def arrow_reader(rows, folder):
    return rows.to_reader(5), rows.to_pylist()


@kind("stream")
def polars_lazy_frame(rows, folder):
    return pl.from_arrow(rows).lazy(), pl.from_arrow(rows).to_dicts()


@kind("stream", has_notes=True)
def arrow_dataset(rows, folder):
    return pyarrow.dataset.dataset(rows), rows.to_pylist()


@kind("stream")
def duckdb_relation(rows, folder):
    relation = duckdb.connect().from_arrow(rows)
    return relation, _named(relation.columns, relation.fetchall())


@kind("stream")
def iterable_dataset(rows, folder):
    dataset = datasets.Dataset(rows).to_iterable_dataset()
    return dataset, list(dataset)


@kind("stream")
def generator_without_features(rows, folder):
    """Its types are found batch by batch, so they change wherever values begin late."""
    found = rows.to_pylist()
    return datasets.IterableDataset.from_generator(lambda: (yield from found)), found


@kind("delta")
def delta_folder(rows, folder):
    write_deltalake(folder, rows.slice(0, 5))
    write_deltalake(folder, rows.slice(5), mode="append")
    write_deltalake(folder, rows.slice(0, 1).set_column(0, "id", [[-1]]), mode="append")
    DeltaTable(folder).optimize.compact()
    DeltaTable(folder).delete("id < 0")  # which writes the file again, with other Arrow types
    return folder, pa.table(DeltaTable(folder).scan()).to_pylist()


@kind("delta")
def delta_table(rows, folder):
    write_deltalake(folder, rows)
    return DeltaTable(folder), DeltaTable(folder).to_pyarrow_table().to_pylist()


@kind(
    "sqlite",
    options=QUERY,
    lacks=("flag", "day", "moment", "amount", "counts", "words", "record", "records"),
)
def sqlite(rows, folder):
    with closing(sqlite3.connect(folder / "t.db")) as connection:
        connection.execute(f"CREATE TABLE t ({', '.join(rows.column_names)})")
        marks = ", ".join("?" * rows.num_columns)
        connection.executemany(f"INSERT INTO t VALUES ({marks})", _tuples(rows))
        connection.commit()
        found = _named(rows.column_names, connection.execute("SELECT * FROM t"))
    return f"sqlite:///{folder}/t.db", found


@kind("duckdb", options=QUERY)
def duckdb_file(rows, folder):
    with duckdb.connect(folder / "t.duckdb") as connection:
        connection.from_arrow(rows).create("t")
        found = _named(rows.column_names, connection.table("t").fetchall())
    return f"duckdb:///{folder}/t.duckdb", found


_POSTGRES_TYPES = {
    "int64": "int8",
    "double": "float8",
    "string": "text",
    "binary": "bytea",
    "bool": "bool",
    "date32[day]": "date",
    "timestamp[us]": "timestamp",
    "list<item: int64>": "int8[]",
    "list<item: string>": "text[]",
}


@kind("postgresql", options=QUERY, lacks=("amount", "record", "records"))
def postgresql(rows, address):
    columns = ", ".join(f"{each.name} {_POSTGRES_TYPES[str(each.type)]}" for each in rows.schema)
    with psycopg.connect(address) as connection, connection.cursor() as cursor:
        cursor.execute(f"DROP TABLE IF EXISTS t; CREATE TABLE t ({columns})")
        marks = ", ".join(["%s"] * rows.num_columns)
        cursor.executemany(f"INSERT INTO t VALUES ({marks})", _tuples(rows))
        return address, _named(rows.column_names, cursor.execute("SELECT * FROM t"))


@kind("media", options={"by": "label", "key": "path"})
def folder_of_files(rows, folder):
    """Each row becomes a file's bytes, so that any change to it is a change of that file."""
    for row in rows.to_pylist():
        (folder / str(row["y"])).mkdir(exist_ok=True)
        (folder / f"{row['y']}/{row['id']}.jpg").write_text(json.dumps(row, default=repr))
    files = sorted(folder.glob("*/*"))
    return folder, [{"path": f"{f.parent.name}/{f.name}", "label": f.parent.name} for f in files]


def emptied(folder):
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    return folder


def _tuples(rows):
    return [tuple(row.values()) for row in rows.to_pylist()]


def _named(names, tuples):
    return [dict(zip(names, row, strict=True)) for row in tuples]
