"""Timing side by side, and printing the results as Markdown."""

import os
import shutil
import statistics
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

ROUNDS = 5
DATA = Path(__file__).parents[2] / "shared" / "data"
# A child's peak memory starts from its parent's, so a small process starts each command.
_STARTER = """
import os, subprocess, sys, time
start = time.perf_counter()
_, status, usage = os.wait4(subprocess.Popen(sys.argv[1:], stdout=subprocess.DEVNULL).pid, 0)
unit = 1 if sys.platform == "darwin" else 1024
print(status, time.perf_counter() - start, usage.ru_maxrss * unit)
"""


@dataclass
class Run:
    seconds: float
    peak: float

    def __str__(self):
        return f"{self.seconds:.2f} s, {self.peak / 1e6:,.0f} MB"


def process(command, env=None):
    environment = {**os.environ, **(env or {})}
    environment.pop("PYTHONDONTWRITEBYTECODE", None)
    starter = [sys.executable, "-c", _STARTER, *map(str, command)]
    done = subprocess.run(starter, env=environment, capture_output=True, text=True, check=True)
    status, seconds, peak = map(float, done.stdout.split())
    if status:
        raise RuntimeError(f"{command} failed:\n{done.stderr}")
    return Run(seconds, peak)


def race(commands, out, rounds=ROUNDS, prepare=None, env=None):
    """Run whole processes in turn, each into a fresh `out`. Gives each one's medians."""
    runs = {name: [] for name in commands}
    for _ in range(rounds):
        for name, command in commands.items():
            shutil.rmtree(out, ignore_errors=True)
            if prepare:
                prepare(name)
            runs[name].append(process(command, env))
    return {
        name: Run(statistics.median(r.seconds for r in own), statistics.median(r.peak for r in own))
        for name, own in runs.items()
    }


def timed(*functions, rounds=ROUNDS, pause=0):
    """Call functions in turn in this process. Gives each one's median seconds."""
    seconds = [[] for _ in functions]
    for _ in range(rounds):
        for own, function in zip(seconds, functions, strict=True):
            time.sleep(pause)
            start = time.perf_counter()
            function()
            own.append(time.perf_counter() - start)
    return [statistics.median(own) for own in seconds]


def size_of(path):
    return sum(file.stat().st_size for file in [path, *path.rglob("*")] if file.is_file())


def heading(title, *columns):
    print(f"\n### {title}\n")
    row(*columns)
    row(*["---"] * len(columns))


def row(*cells):
    print(f"| {' | '.join(map(str, cells))} |", flush=True)


def at_least(value, target, unit="×"):
    return f"{value:.2f}{unit}", f"≥ {target:g}{unit}" + ("" if value >= target else ", **missed**")


def at_most(value, target, unit="×"):
    return f"{value:.2f}{unit}", f"≤ {target:.3g}{unit}" + (
        "" if value <= target else ", **missed**"
    )
