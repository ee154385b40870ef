"""Timing side by side, best against best, and printing the results as Markdown."""

import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

DATA = Path(__file__).parents[2] / "shared" / "data"
_SETTLED = 2.1  # seconds until a file's stamp spares it from being hashed again
# A child's peak memory starts from its parent's, so a small process starts each command.
_STARTER = """
import os, subprocess, sys, time
start = time.perf_counter()
_, status, usage = os.wait4(subprocess.Popen(sys.argv[1:], stdout=subprocess.DEVNULL).pid, 0)
seconds, unit = time.perf_counter() - start, 1 if sys.platform == "darwin" else 1024
print(status, seconds, usage.ru_utime + usage.ru_stime, usage.ru_maxrss * unit)
"""


@dataclass
class Settings:
    runs: int = 5
    scale: float = 1
    rows: str = ""  # a regular expression
    cache: Path = Path(tempfile.gettempdir()) / "prefect-stratify-benchmarks"


settings = Settings()


@dataclass(order=True)
class Run:
    seconds: float
    processor: float
    peak: float

    def __str__(self):
        return f"{self.seconds:.2f} s, {self.processor:.2f} s CPU, {self.peak / 1e6:,.0f} MB"


def wanted(name):
    return bool(re.search(settings.rows, name, re.IGNORECASE))


def scaled(count):
    return max(round(count * settings.scale), min(count, 100))


def cached(name, make):
    """An input that stays between invocations. `make` writes it at the path that it is given."""
    path = settings.cache / f"scale-{settings.scale:g}" / name
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=path.parent) as draft:
            make(Path(draft, name))
            Path(draft, name).rename(path)
        os.sync()  # or writing it back would slow the first runs
    time.sleep(max(0, path.stat().st_ctime + _SETTLED - time.time()))
    return path


def process(command):
    environment = {k: v for k, v in os.environ.items() if k != "PYTHONDONTWRITEBYTECODE"}
    starter = [sys.executable, "-c", _STARTER, *map(str, command)]
    done = subprocess.run(starter, env=environment, capture_output=True, text=True, check=True)
    status, *figures = map(float, done.stdout.split())
    if status:
        raise RuntimeError(f"{command} failed:\n{done.stderr}")
    return Run(*figures)


def race(commands, out, prepare=None):
    """Run whole processes in turn, each into a fresh `out`. Gives each one's fastest run."""
    runs = {name: [] for name in commands}
    for _ in range(settings.runs):
        for name, command in commands.items():
            shutil.rmtree(out, ignore_errors=True)
            if prepare:
                prepare(name)
            runs[name].append(process(command))
    return {name: min(own) for name, own in runs.items()}


def timed(*functions, calls=1, pause=0):
    """Call functions in turn in this process. Gives each one's seconds a call in its best run."""
    seconds = [[] for _ in functions]
    for _ in range(settings.runs):
        for own, function in zip(seconds, functions, strict=True):
            time.sleep(pause)
            start = time.perf_counter()
            for _ in range(calls):
                function()
            own.append((time.perf_counter() - start) / calls)
    return [min(own) for own in seconds]


def size_of(path):
    """The bytes in a file or folder. A file with several links counts once."""
    found = (file.stat() for file in [path, *path.rglob("*")] if file.is_file())
    return sum({each.st_ino: each.st_size for each in found}.values())


def megabytes(path):
    return f"{size_of(path) / 1e6:,.0f} MB"


def ratio(one, other):
    """Of two runs' times, or of two numbers."""
    return f"{getattr(one, 'seconds', one) / getattr(other, 'seconds', other):.2f}×"


def heading(title, *columns):
    print(f"\n### {title}\n")
    row(*columns)
    row(*["---"] * len(columns))


def row(*cells):
    print(f"| {' | '.join(map(str, cells))} |", flush=True)
