"""An 80/20 split by `label`, file to file, as users write it with other tools.

    peers.py sklearn|polars|duckdb|copy SOURCE FOLDER [SUFFIX]

None of these hashes, validates or keeps a history. `copy` only copies the bytes: it is the floor.
"""

import shutil
import sys
from pathlib import Path


def suffix_of(source):
    return (next(source.iterdir()) if source.is_dir() else source).suffix


def with_sklearn(source, train, test):
    import pandas as pd
    from sklearn.model_selection import train_test_split

    text = source.suffix == ".csv"
    rows = pd.read_csv(source, engine="pyarrow") if text else pd.read_parquet(source)
    halves = train_test_split(rows, stratify=rows["label"], test_size=0.2, random_state=0)
    for half, path in zip(halves, (train, test), strict=True):
        half.to_csv(path, index=False) if text else half.to_parquet(path, index=False)


def with_polars(source, train, test):
    import polars as pl

    if source.is_dir():
        source /= f"*{suffix_of(source)}"
    if source.suffix == ".csv":  # text that stays text needs no types
        rows = pl.read_csv(source, infer_schema=train.suffix != ".csv")
    else:
        rows = pl.read_ndjson(source) if source.suffix == ".jsonl" else pl.read_parquet(source)
    rank = pl.int_range(pl.len()).shuffle(seed=0)
    held_out = rows.select((rank < (0.2 * pl.len()).round()).over("label")).to_series()
    for path, mask in ((train, ~held_out), (test, held_out)):
        half = rows.filter(mask)
        if path.suffix == ".parquet":
            half.write_parquet(path, compression="snappy")
        else:
            half.write_csv(path) if path.suffix == ".csv" else half.write_ndjson(path)
        del half


def with_duckdb(source, train, test):
    import duckdb

    rank, size = (
        "row_number() over (partition by label order by hash(id))",
        "count(*) over (partition by label)",
    )
    duckdb.sql(
        f"create table marked as select *, {rank} <= round(0.2 * {size}) as "
        f"held_out from '{source}'"
    )
    for path, wanted in ((train, "false"), (test, "true")):
        duckdb.sql(
            f"copy (select * exclude (held_out) from marked where held_out = {wanted}) to '{path}'"
        )


def with_copy(source, train, test):
    (shutil.copytree if source.is_dir() else shutil.copyfile)(source, train)


if __name__ == "__main__":
    tool, source, folder = sys.argv[1], Path(sys.argv[2]), Path(sys.argv[3])
    folder.mkdir(parents=True)
    suffix = sys.argv[4] if sys.argv[4:] else suffix_of(source)
    globals()[f"with_{tool}"](source, folder / f"train{suffix}", folder / f"test{suffix}")
