"""The generated tables that the benchmarks split."""

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq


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


def save(table, path, **options):
    (pyarrow.csv.write_csv if path.suffix == ".csv" else pq.write_table)(table, path, **options)


def save_narrow(rows, path):
    """An id, the classes and one float, written a million rows at a time."""
    rng, step = np.random.default_rng(0), 1_000_000
    schema = pa.schema([("id", pa.int64()), ("label", pa.string()), ("x", pa.float64())])
    with pq.ParquetWriter(path, schema) as writer:
        for start in range(0, rows, step):
            columns = [
                start + rng.permutation(step),
                names(rng, "class", 20, step),
                rng.random(step),
            ]
            writer.write_table(pa.table(columns, schema=schema))


def hex_text(rng, rows, length):
    octets = np.frombuffer(b"0123456789abcdef", np.uint8)[
        rng.integers(0, 16, (rows, length), np.uint8)
    ]
    if length == 36:
        octets[:, [8, 13, 18, 23]] = ord("-")
    return pa.array(octets.view(f"S{length}").ravel()).cast(pa.string())


def _wide(path):
    rng, rows = np.random.default_rng(1), 200_000
    features = {f"f{at}": rng.normal(size=rows).astype(np.float32) for at in range(498)}
    save(
        pa.table({"id": rng.permutation(rows), "label": names(rng, "class", 7, rows), **features}),
        path,
    )


def _long_text(path):
    rng, rows = np.random.default_rng(2), 200_000
    columns = {"id": rng.permutation(rows), "label": names(rng, "class", 7, rows)}
    save(pa.table({**columns, "text": hex_text(rng, rows, 2000)}), path, row_group_size=50_000)


def _uuid_keys(path):
    table = orders(5_000_000, seed=3)
    save(table.set_column(0, "id", hex_text(np.random.default_rng(3), len(table), 36)), path)


def _small_files(path):
    path.mkdir()
    table = orders(5_000_000, seed=5)
    for at in range(5000):
        save(table.slice(1000 * at, 1000), path / f"{at:04}.parquet")


SHAPES = {
    "500 columns": _wide,
    "long text": _long_text,
    "UUID keys": _uuid_keys,
    "one row group": lambda path: save(orders(10_000_000, 4), path, row_group_size=10_000_000),
    "5,000 files": _small_files,
    "sorted labels": lambda path: save(orders(5_000_000, 6).sort_by("label"), path),
}
