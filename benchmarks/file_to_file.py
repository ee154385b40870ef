"""File to file, as whole processes, against the peers."""

import shutil
import sys
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

import tables
from measure import at_least, at_most, heading, process, race, row, size_of, timed
from prefect_stratify import SplitSpec
from prefect_stratify.options import Reading
from prefect_stratify.steps.bin import bin_if_continuous
from prefect_stratify.steps.load import load, source_for
from prefect_stratify.steps.split import stratified_split
from prefect_stratify.steps.validate import validate_proportions

COMMAND = Path(sys.executable).with_name("prefect-stratify")
KEYED = ("--key", "id", "--direct")


def ours(source, out, options=KEYED):
    return [COMMAND, "split", source, out, "--by", "label", *options]


def peer(tool, source, out):
    return [sys.executable, Path(__file__).with_name("peers.py"), tool, source, out]


def orders(folder, name="orders.parquet", rows=10_000_000):
    if not (folder / name).exists():
        tables.save(tables.orders(rows), folder / name)
    return folder / name


def peers(folder):
    out = folder / "out"
    for kind, source, goal in (
        ("10M rows of Parquet", orders(folder), 1.2),
        ("2M rows of CSV", orders(folder, "orders.csv", 2_000_000), 1),
    ):
        runs = race(
            {tool: peer(tool, source, out) for tool in ("sklearn", "duckdb")}, out, rounds=1
        )
        quick = {tool: peer(tool, source, out) for tool in ("polars", "copy")}
        runs |= race(
            quick | {"keyless": ours(source, out, ["--direct"]), "keyed": ours(source, out)},
            out,
            rounds=9,
        )
        keyed, polars = runs["keyed"], runs["polars"]
        heading(f"{kind}, {size_of(source) / 1e6:.0f} MB", "", "measured", "ratio", "target")
        row("ours, `--direct --key id`", keyed, "", "")
        row(
            "pandas with scikit-learn",
            runs["sklearn"],
            *at_least(runs["sklearn"].seconds / keyed.seconds, 10),
        )
        row("polars", polars, *at_least(polars.seconds / keyed.seconds, goal))
        row("DuckDB", runs["duckdb"], f"{runs['duckdb'].seconds / keyed.seconds:.2f}×", "")
        row("a plain copy of the bytes", runs["copy"], "", "")
        row(
            "ours without a key",
            runs["keyless"],
            *at_most(runs["keyless"].seconds / keyed.seconds, 1.5),
        )
        row("our memory over polars'", "", *at_most(keyed.peak / polars.peak, 1 / 3))
        row(
            "output with history, over input",
            f"{size_of(out) / 1e6:.0f} MB",
            *at_most(size_of(out) / size_of(source), 1.1),
        )


def history(folder):
    source, grown, out = orders(folder), folder / "grown.parquet", folder / "out"
    more = tables.orders(100_000, seed=1, first_id=10_000_000)
    tables.save(pa.concat_tables([pq.read_table(source), more]), grown)

    def prepare(name):
        # Each timed run follows one whose output stays, so all find the page cache alike.
        shutil.rmtree(folder / "other", ignore_errors=True)
        process(ours(source, folder / "other" if name == "first" else out))

    commands = {
        "first": ours(source, out),
        "unchanged": ours(source, out),
        "grown": ours(grown, out),
    }
    runs = race(commands, out, prepare=prepare)
    first = runs["first"].seconds
    heading("Again, on 10M keyed rows", "", "measured", "ratio", "target")
    row("the first run", runs["first"], "", "")
    row("with 1% new rows", runs["grown"], *at_most(runs["grown"].seconds / first, 1.3))
    row("unchanged", runs["unchanged"], *at_most(runs["unchanged"].seconds / first, 0.4))
    row(
        "history after two runs",
        "",
        *at_most(size_of(out / "_history") / 10_100_000, 17, " bytes a row"),
    )

    spec = SplitSpec(by="label", key="id")
    data = load(source_for(source, spec, Reading()), spec)
    strata = bin_if_continuous(data, spec)
    assignment = stratified_split(data, strata, spec)
    (seconds,) = timed(lambda: validate_proportions(data, strata, assignment, spec).html())
    row("the report and its page", f"{seconds:.2f} s", *at_most(seconds / (first - seconds), 0.1))
    grown.unlink()


def scale(folder):
    out, runs = folder / "out", {}
    for rows in (10_000_000, 100_000_000):
        tables.save_narrow(rows, folder / "narrow.parquet")
        runs[rows] = race({"ours": ours(folder / "narrow.parquet", out)}, out, rounds=3)["ours"]
    small, large = runs.values()
    heading("Three columns, keyed", "", "measured", "ratio", "target")
    row("10M rows", small, "", "")
    row("100M rows", large, *at_most(large.seconds / small.seconds, 12))
    row("its memory over 0.5 GB", "", *at_most((large.peak - 5e8) / 1e8, 32, " bytes a row"))
    source = folder / "narrow.parquet"
    # One more file, though empty, makes a second version.
    pq.write_table(pq.read_schema(source).empty_table(), folder / "narrow-empty.parquet")
    again = process(ours(folder / "narrow*.parquet", out, (*KEYED, "--keep", "1")))
    shutil.rmtree(out)
    continuous = process([COMMAND, "split", source, out, "--by", "x", *KEYED])
    for name, run in (("on a history", again), ("by a continuous column", continuous)):
        row(f"100M rows {name}", run, f"{(run.peak - 5e8) / 1e8:.0f} bytes a row", "")
    source.unlink()


def shapes(folder):
    heading("Other shapes, keyed Parquet", "shape", "size", "ours", "polars", "speed")
    source, out = folder / "shape.parquet", folder / "out"
    for name, make in tables.SHAPES.items():
        make(source)
        runs = race(
            {"ours": ours(source, out), "polars": peer("polars", source, out)}, out, rounds=3
        )
        speed = runs["polars"].seconds / runs["ours"].seconds
        row(name, f"{size_of(source) / 1e6:.0f} MB", *runs.values(), f"{speed:.2f}×")
        shutil.rmtree(source) if source.is_dir() else source.unlink()
