import os
import signal
import socket
import subprocess
import sys
import time
from collections import Counter
from contextlib import contextmanager, suppress
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import prefect_stratify as ps

ROOT = Path(__file__).parents[1]
SEEDS = range(12)
START = pd.Timestamp("2025-01-01")


def public(name):
    path = ROOT.parent / "shared" / "data" / name
    if not path.exists():
        pytest.skip(f"the public file {name} is not in ../shared/data")
    return path


def classes(**counts):
    """A table with so many rows of each class in the column `y`."""
    y = [name for name, count in counts.items() for _ in range(count)]
    return pd.DataFrame({"id": range(len(y)), "y": y})


def table(rows, start=0):
    """Rows that are the same whenever they are asked for."""
    ids = np.arange(start, start + rows)
    y = np.array(["a", "a", "a", "a", "b", "b", "c"])[ids * ids % 101 % 7]
    return pd.DataFrame({"id": ids, "y": y, "x": (ids * 7919 % 10007) / 8})


def people(rows, start=0):
    """The same, with cells that tell rows apart as real ones do. The index is the id."""
    ids = np.arange(start, start + rows)
    noise = [
        ids.astype(np.uint64) * np.uint64(0x9E3779B97F4A7C15 + 2 * at * 7919**3) for at in range(4)
    ]
    noise = [
        ((each ^ each >> 31) * np.uint64(0xBF58476D1CE4E5B9) >> 34).astype(int) for each in noise
    ]
    columns = {"id": ids, "y": np.array([*"aaaabbc"])[noise[0] % 7], "age": 18 + noise[1] % 60}
    columns |= {"income": noise[2] % 10**7 / 100, "city": noise[3] % 9}
    return pd.DataFrame(columns, ids).assign(tag=lambda f: "note " + f.id.astype(str))


def days(count=100):
    """Ten rows a day, in any order."""
    frame = people(10 * count).assign(day=lambda f: f.id // 10)
    return frame.assign(ts=START + pd.to_timedelta(frame.day, "D")).sample(frac=1, random_state=0)


def coarse(rows, width, seed=0):
    """An id, a label, and columns of few values: first an age, then two to four kinds."""
    rng = np.random.default_rng(seed)
    columns = {
        f"c{at}": rng.integers(0, 2 + (at - 1) % 3 if at else 60, rows) for at in range(width)
    }
    return pd.DataFrame({"id": range(rows), "y": rng.integers(0, 2, rows), **columns})


def tally(split, part, column="y"):
    return Counter(split[part][column])


def sizes(split):
    return [len(split.indices(part)) for part in split.parts]


def parts_of(split, column="id"):
    return {value: part for part in split.parts for value in split[part][column]}


def published(destination, version=None, column="id", parts=("train", "test")):
    return {
        value: part for part in parts for value in ps.read_split(destination, part, version)[column]
    }


def stored(manifest):
    return pa.concat_tables(pq.read_table(part.path) for part in manifest.parts.values())


def unordered(rows):
    return sorted(map(repr, rows))


def moved(before, after):
    return [row for row in before.keys() & after.keys() if before[row] != after[row]]


def command(*arguments, **options):
    line = [sys.executable, "-m", "prefect_stratify", *map(str, arguments)]
    return subprocess.run(line, capture_output=True, text=True, timeout=120, **options)


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def wait_for(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.1)
    return result


@contextmanager
def running(line, **options):
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    process = subprocess.Popen(line, start_new_session=True, **(quiet | options))
    try:
        yield process
    finally:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()
