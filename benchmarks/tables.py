"""The generated tables that the benchmarks split."""

import struct

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq

from measure import cached


def skewed(rng, count, rows):
    """Codes below `count`, with the frequencies of a power law."""
    odds = np.arange(1, count + 1) ** -1.5
    return rng.choice(count, size=rows, p=odds / odds.sum())


def names(rng, stem, count, rows):
    return pa.array([f"{stem}_{code:03}" for code in range(count)]).take(skewed(rng, count, rows))


def orders(rows, seed=0, first_id=0):
    """Twelve columns: an id, 20 classes, seven floats, two integers and 500 cities."""
    rng = np.random.default_rng(seed)
    columns = {"id": first_id + rng.permutation(rows), "label": names(rng, "class", 20, rows)}
    columns["price"] = rng.lognormal(12, 0.6, rows)
    columns["user"] = (rng.random(rows) ** 2 * rows / 10).astype(np.int64)
    columns |= {f"x{at}": rng.normal(size=rows) for at in range(6)}
    columns["quantity"] = rng.integers(1, 100, rows)
    columns["city"] = names(rng, "city", 500, rows)
    return pa.table(columns)


def dated(rows):
    """Orders over three years, in no order."""
    micros = np.random.default_rng(7).integers(0, 3 * 365 * 86_400 * 10**6, rows)
    return orders(rows).append_column("ts", pa.array(np.datetime64("2023-01-01", "us") + micros))


def wide(rows, width, seed=1, first_id=0):
    rng = np.random.default_rng(seed)
    columns = {"id": first_id + rng.permutation(rows), "label": names(rng, "class", 7, rows)}
    features = {f"f{at}": rng.standard_normal(rows, np.float32) for at in range(width - 2)}
    return pa.table(columns | features)


def long_text(rows, length):
    rng = np.random.default_rng(2)
    return wide(rows, 2).append_column("text", hex_text(rng, rows, length))


def save(table, path, **options):
    if path.suffix == ".jsonl":
        import polars as pl

        pl.from_arrow(table).write_ndjson(path)
    elif path.suffix == ".csv":
        pyarrow.csv.write_csv(table, path)
    else:
        pq.write_table(table, path, **options)


def saved(name, make, **options):
    """The file of the table that `make` gives, from the cache if it is there."""
    return cached(name, lambda path: save(make(), path, **options))


def save_narrow(rows, path, **options):
    """An id, the classes and one float, written a million rows at a time."""
    rng, step = np.random.default_rng(0), min(rows, 1_000_000)
    schema = pa.schema([("id", pa.int64()), ("label", pa.string()), ("x", pa.float64())])
    with pq.ParquetWriter(path, schema, **options) as writer:
        for start in range(0, rows, step):
            columns = [
                start + rng.permutation(step),
                names(rng, "class", 20, step),
                rng.random(step),
            ]
            writer.write_table(pa.table(columns, schema=schema))


def save_files(count, rows, suffix, folder):
    folder.mkdir()
    table = orders(count * rows, seed=5)
    for at in range(count):
        save(table.slice(rows * at, rows), folder / f"{at:04}.{suffix}")


def save_days(count, rows, width, folder):
    """A file of orders for each day, widened with floats."""
    folder.mkdir()
    for day in range(count):
        table, rng = orders(rows, day, day * rows), np.random.default_rng([day, width])
        for at in range(width - table.num_columns):
            table = table.append_column(f"f{at}", pa.array(rng.normal(size=rows)))
        save(table, folder / f"{np.datetime64('2025-01-01') + day}.parquet")


def save_images(count, folder):
    """Bitmaps of 32 × 32 random pixels, in a subfolder for each of ten classes."""
    rng, size = np.random.default_rng(8), 32 * 32 * 3
    header = b"BM" + struct.pack("<6I2H6I", 54 + size, 0, 54, 40, 32, 32, 1, 24, *[0] * 6)
    for label in range(10):
        (folder / f"class_{label}").mkdir(parents=True)
    for at in range(count):
        (folder / f"class_{at % 10}" / f"{at:06}.bmp").write_bytes(header + rng.bytes(size))


def hex_text(rng, rows, length):
    octets = np.frombuffer(b"0123456789abcdef", np.uint8)[
        rng.integers(0, 16, (rows, length), np.uint8)
    ]
    if length == 36:
        octets[:, [8, 13, 18, 23]] = ord("-")
    return pa.array(octets.view(f"S{length}").ravel()).cast(pa.string())
