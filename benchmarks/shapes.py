"""Tables of other shapes and formats, and how the cost grows with each dimension."""

from functools import partial

import numpy as np
import pandas as pd

import prefect_stratify as ps
import tables
from commands import KEYED, ours, peer
from file_to_file import orders
from measure import cached, heading, megabytes, race, ratio, row, scaled, timed, wanted
from prefect_stratify.destination.reading import found_types
from tables import saved


def csv_files(count):
    return cached(f"{count}-csv-files", partial(tables.save_files, scaled(count), 20, "csv"))


def parquet_files(count):
    make = partial(tables.save_files, scaled(count), 1000, "parquet")
    return cached(f"{count}-parquet-files", make)


def wide(rows, width, suffix):
    return saved(f"wide-{rows}-{width}.{suffix}", lambda: tables.wide(scaled(rows), width))


def long_text(rows, length, suffix, **options):
    make = partial(tables.long_text, scaled(rows), length)
    return saved(f"text-{length}.{suffix}", make, **options)


def _uuid_keys():
    table = tables.orders(scaled(5_000_000), seed=3)
    return table.set_column(0, "id", tables.hex_text(np.random.default_rng(3), len(table), 36))


def _one_row_group():
    rows = scaled(10_000_000)
    return saved("one-group.parquet", lambda: tables.orders(rows, 4), row_group_size=rows)


def _sorted_labels():
    return tables.orders(scaled(5_000_000), 6).sort_by("label")


SHAPES = {
    "5,000 CSV files of 20 rows": partial(csv_files, 5000),
    "CSV of 4,000 rows × 5,000 columns, no key": partial(wide, 4000, 5000, "csv"),
    "Parquet of 4,000 rows × 5,000 columns": partial(wide, 4000, 5000, "parquet"),
    "2M rows, CSV to Parquet": partial(orders, 2_000_000, "csv"),
    "CSV with 100 KB cells": partial(long_text, 3000, 100_000, "csv"),
    "1M rows of JSON Lines": partial(orders, 1_000_000, "jsonl"),
    "5,000 Parquet files": partial(parquet_files, 5000),
    "500 columns": partial(wide, 200_000, 500, "parquet"),
    "UUID keys": partial(saved, "uuid.parquet", _uuid_keys),
    "sorted labels": partial(saved, "sorted.parquet", _sorted_labels),
    "long text": partial(long_text, 200_000, 2000, "parquet", row_group_size=50_000),
    "one row group": _one_row_group,
}
GROWING = {
    "1M to 10M rows of Parquet": (orders, 1_000_000),
    "200,000 to 2M rows of CSV": (lambda rows: orders(rows, "csv"), 200_000),
    "500 to 5,000 columns of CSV, no key": (lambda width: wide(4000, width, "csv"), 500),
    "500 to 5,000 columns of Parquet": (lambda width: wide(4000, width, "parquet"), 500),
    "500 to 5,000 CSV files": (csv_files, 500),
    "500 to 5,000 Parquet files": (parquet_files, 500),
}


def _options(name):
    options = KEYED[:2] if name.endswith("no key") else KEYED
    return (*options, "--format", "parquet") if name.endswith("to Parquet") else options


def shapes(folder):
    heading("Other shapes, keyed Parquet unless said", "shape", "size", "ours", "polars", "speed")
    out = folder / "out"
    for name in filter(wanted, SHAPES):
        source, suffix = SHAPES[name](), [".parquet"] * name.endswith("to Parquet")
        commands = {
            "ours": ours(source, out, _options(name)),
            "polars": peer("polars", source, out, *suffix),
        }
        own, polars = race(commands, out).values()
        row(name, megabytes(source), own, polars, ratio(polars, own))


def growth(folder):
    heading("Ten times the size", "", "before", "after", "time", "memory")
    out = folder / "out"
    for name in filter(wanted, GROWING):
        make, least = GROWING[name]
        commands = {size: ours(make(size), out, _options(name)) for size in (least, 10 * least)}
        small, large = race(commands, out).values()
        row(name, small, large, ratio(large, small), ratio(large.peak, small.peak))


def reading(folder):
    heading("A part of 2M rows of CSV", "part", "read first", "after another", "`pandas.read_csv`")
    manifest = ps.split_file(orders(2_000_000, "csv"), folder / "out", by="label", key="id")
    for name in filter(wanted, manifest.parts):
        read = partial(ps.read_split, folder / "out", name)
        seconds = timed(
            lambda read=read: (found_types.clear(), read()),
            read,
            partial(pd.read_csv, manifest.parts[name].path),
        )
        row(name, *(f"{each:.2f} s" for each in seconds))
