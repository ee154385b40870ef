"""A source that gains a file each day."""

import os
from collections import Counter

import duckdb
import numpy as np

from helpers import people

ROWS = 60


sql = duckdb.connect().sql


def day(number, rows=ROWS):
    return people(rows, number * rows).reset_index(drop=True)


def heavy_day(number, rows=5000):
    noise = np.random.default_rng(number).normal(size=(12, rows))
    return day(number, rows).assign(**{f"x{at}": each for at, each in enumerate(noise)})


def add(folder, *numbers, make=day):
    folder.mkdir(exist_ok=True)
    for number in numbers:
        make(number).to_parquet(folder / f"{number:02}.parquet")


def inodes(manifest):
    return {os.stat(file.path).st_ino for file in manifest.files()}


def assert_holds(manifest, source, where="true"):
    parts = (part.path for part in manifest.parts.values())
    assert rows_at(*parts) == rows_at(source, where=where)


def rows_at(*folders, where="true"):
    """As a tool that knows nothing of manifests finds them."""
    patterns = [f"{folder}/*.parquet" for folder in folders]
    query = f"select * from read_parquet({patterns}, union_by_name = true) where {where}"
    return Counter(sql(query).fetchall())
