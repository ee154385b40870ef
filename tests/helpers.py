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
