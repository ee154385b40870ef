"""File to file, as whole processes, against the peers."""

import os
import shutil
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

import tables
from commands import KEYED, ours, peer
from measure import (
    cached,
    heading,
    megabytes,
    process,
    race,
    ratio,
    row,
    scaled,
    settings,
    size_of,
    timed,
    wanted,
)
from prefect_stratify import SplitSpec
from prefect_stratify.options import Reading
from prefect_stratify.steps.bin import bin_if_continuous
from prefect_stratify.steps.load import load, source_for
from prefect_stratify.steps.split import stratified_split
from prefect_stratify.steps.validate import validate_proportions

ROWS = 10_000_000
DAYS = 100


def orders(rows=ROWS, suffix="parquet"):
    return tables.saved(f"orders-{rows}.{suffix}", lambda: tables.orders(scaled(rows)))


def against(title, first, others, out, prepare=None):
    """A table of the wanted commands, each with its time over the first one's."""
    runs = race(first | others, out, prepare)
    heading(title, "", "measured", "time over the first row's")
    for name, run in runs.items():
        row(name, run, ratio(run, next(iter(runs.values()))))


def chosen(commands, prefix=""):
    return {name: command for name, command in commands.items() if wanted(prefix + name)}


def peers(folder):
    out = folder / "out"
    tools = {
        "polars": "polars",
        "pandas with scikit-learn": "sklearn",
        "DuckDB": "duckdb",
        "a plain copy of the bytes": "copy",
        "ours without a key": None,
    }
    for kind, rows in (("Parquet", ROWS), ("CSV", 2_000_000)):
        if not (rivals := chosen(tools, f"{kind} ")):
            continue
        source = orders(rows, kind.lower())
        others = {
            name: peer(tool, source, out) if tool else ours(source, out, KEYED[:2])
            for name, tool in rivals.items()
        }
        title = f"{scaled(rows):,} rows of {kind}, {megabytes(source)}"
        against(title, {"ours, `--direct --key id`": ours(source, out)}, others, out)


def history(folder):
    source, out, base, rows = orders(), folder / "out", folder / "base", scaled(ROWS)

    def changed(vanishing):
        stays = np.arange(rows) % 100 >= vanishing
        more = tables.orders(rows // 100, seed=1, first_id=rows)
        return pa.concat_tables([pq.read_table(source).filter(stays), more])

    later = {
        "unchanged": lambda: source,
        "1% appear": lambda: tables.saved("grown.parquet", partial(changed, 0)),
        "1% vanish and 1% appear": lambda: tables.saved("churned.parquet", partial(changed, 1)),
    }
    others = {name: ours(make(), out) for name, make in chosen(later).items()}

    def prepare(name):
        if name in others:
            shutil.copytree(base, out, copy_function=os.link)

    process(ours(source, base))
    first = {"the first run": ours(source, out)}
    against(f"Again, on {rows:,} keyed rows", first, others, out, prepare)
    row("history after the last of those", f"{size_of(out / '_history') / rows:.2f} B a row", "")
    row("a version with its history, over the input", ratio(size_of(base), size_of(source)), "")

    if wanted(name := "the report and its page"):
        spec = SplitSpec(by="label", key="id")
        data = load(source_for(source, spec, Reading()), spec)
        strata = bin_if_continuous(data, spec)
        assignment = stratified_split(data, strata, spec)
        (seconds,) = timed(lambda: validate_proportions(data, strata, assignment, spec).html())
        row(name, f"{seconds:.2f} s", "")


def nightly(folder):
    """Each run is one more night. The disk's figures are from the worst night."""
    heading(
        f"{DAYS} daily Parquet files and one more each night, keyed",
        *("table", "size", "the first run", "a night", "polars", "speed"),
        *("disk added, over the new file", "with the history"),
    )
    for name, rows, width in (("10M × 12", ROWS, 12), ("5M × 60", ROWS // 2, 60)):
        if not wanted(name):
            continue
        source, out, theirs = (folder / f"{each}-{width}" for each in ("days", "out", "polars"))
        count = DAYS + max(settings.runs, 5)
        make = partial(tables.save_days, count, scaled(rows // DAYS), width)
        days = sorted(cached(f"{count}-days-{width}", make).iterdir())
        source.mkdir()
        for day in days[:DAYS]:  # a symbolic link leaves the file's stamp as old as it is
            (source / day.name).symlink_to(day)
        first, nights, rivals, added = process(ours(source, out)), [], [], []
        for day in days[DAYS : DAYS + settings.runs]:
            (source / day.name).symlink_to(day)
            before = _on_disk(out)
            nights.append(process(ours(source, out)))
            added.append((_on_disk(out) - before) / size_of(day))
            rivals.append(process(peer("polars", source, theirs)))
            shutil.rmtree(theirs)
        night, polars, disk = min(nights), min(rivals), np.max(added, axis=0)
        speed = ratio(polars, night)
        row(name, megabytes(source), first, night, polars, speed, *(f"{x:.2f}×" for x in disk))
        shutil.rmtree(out)


def _on_disk(out):
    """Without the history, and with it."""
    return size_of(out) - np.array([size_of(out / "_history"), 0])


def by_time(folder):
    source, out = tables.saved("dated.parquet", lambda: tables.dated(scaled(ROWS))), folder / "out"
    dated, window = ("--key", "id", "--time", "ts"), "train=rest,test=30d"
    others = {
        "the newest fifth": dated,
        "the last 30 days, with a gap": (*dated, "--sizes", window, "--gap", "7d"),
        "two stratified parts and the last 30 days": (
            *(*dated, "--by", "label"),
            *("--sizes", "train=0.8,valid=0.2,test=30d"),
        ),
    }
    against(
        f"By time, on {scaled(ROWS):,} keyed rows in no order",
        {"stratified": ours(source, out)},
        {name: ours(source, out, options) for name, options in chosen(others).items()},
        out,
    )


def assignment(folder):
    source, out = orders(), folder / "out"
    against(
        f"The assignment alone, on {scaled(ROWS):,} keyed rows",
        {"a full run": ours(source, out)},
        {"`--format assignment`": ours(source, out, (*KEYED, "--format", "assignment"))},
        out,
    )


def scale(folder):
    heading("Three columns, keyed", "", "measured", "memory over 0.5 GB")
    out, base = folder / "out", folder / "base"
    cases = {
        "10M rows": (ROWS, KEYED),
        "100M rows": (10 * ROWS, KEYED),
        "100M rows on a history": (10 * ROWS, KEYED),
        "100M rows by a continuous column": (10 * ROWS, ("--by", "x", "--key", "id")),
    }
    for name, (rows, options) in chosen(cases).items():
        source = cached(f"narrow-{rows}.parquet", partial(tables.save_narrow, scaled(rows)))
        prepare = None
        if "history" in name:
            process(ours(source, base))
            # Other bytes with the same rows: all is decided and written again.
            make = partial(tables.save_narrow, scaled(rows), write_statistics=False)
            source = cached("narrow-again.parquet", make)
            prepare = lambda _: shutil.copytree(base, out, copy_function=os.link)  # noqa: E731
        run = race({name: ours(source, out, options)}, out, prepare)[name]
        row(name, run, f"{max(0, run.peak - 5e8) / scaled(rows):.0f} B a row")
