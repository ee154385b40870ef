"""Typing a column never merges codes, in targets, conversions and reading back alike."""

import numpy as np
import pandas as pd
import pytest

import prefect_stratify as ps
from helpers import table
from prefect_stratify.tables.formats.csv import writing

CODES = ["250.1", "250.10", "401.9", "428", "428.0"]


def both(out):
    return pd.concat(ps.read_split(out, part) for part in ("train", "test")).sort_values("id")


def target(values, **options):
    report = ps.split(pd.DataFrame({"y": values}), by="y", **options).report
    return report.targets[0].kind, report.targets[0].strata


@pytest.fixture(params=["parquet", "jsonl", "csv", "large csv"])
def format(request, monkeypatch):
    if request.param == "large csv":
        monkeypatch.setattr(writing, "_TYPED_BYTES", 0)
    return request.param.removeprefix("large ")


@pytest.mark.parametrize("values", [CODES, ["none", "1", "missing", "2", "3"]])
def test_codes_stay_text(tmp_path, out, format, values):
    table(100).assign(y=values * 20, z=values * 20).to_csv(tmp_path / "t.csv", index=False)
    assert ps.split_file(tmp_path / "t.csv", out, by="y", format=format).report.strata_total == 5
    assert list(both(out).y) == list(both(out).z) == values * 20


def test_many_codes_stay_apart_as_classes(tmp_path, out, format):
    values = [f"{at}.1" for at in range(45)] + CODES
    table(100).assign(y=values * 2).to_csv(tmp_path / "t.csv", index=False)
    manifest = ps.split_file(tmp_path / "t.csv", out, by="y", binning="none", format=format)
    assert manifest.report.strata_total == 50 and list(both(out).y) == values * 2


def test_among_measurements_the_merge_is_noted():
    values = [f"{at}.1" for at in range(45)] + CODES + ["none"]
    report = ps.split(pd.DataFrame({"y": values}), by="y").report
    assert report.targets[0].kind == "bins" and "'250.1', '250.10' are one number" in str(report)
    assert {each.name: each.rows for each in report.strata}["(missing)"] == 1


def test_files_may_spell_a_number_each_its_own_way(tmp_path, out):
    for at, kind in enumerate([int, float]):
        frame = table(50, 50 * at).assign(y=lambda f: f.id % 3, z=lambda f: f.id % 2)
        frame.astype({"y": kind, "z": kind}).to_csv(tmp_path / f"{at}.csv", index=False)
    assert ps.split_file(tmp_path / "*.csv", out, by="y", format="parquet").report.strata_total == 3
    assert list(both(out).z) == [0, 1] * 50


def test_printed_floats_are_floats(tmp_path, out, format):
    frame = table(100).assign(x=np.random.default_rng(0).normal(size=100) / 100)
    frame.to_csv(tmp_path / "t.csv", index=False, float_format="%.17g")
    ps.split_file(tmp_path / "t.csv", out, by="y", format=format)
    assert list(both(out).x) == list(frame.x)


@pytest.mark.parametrize("gap", ".-")
def test_version_numbers_are_not_dates(gap):
    codes = [gap.join((a, b, c)) for a in "123" for b in "123" for c in ("1", "2", "10")]
    assert target(codes * 5) == ("classes", 27)


@pytest.mark.parametrize(
    "layout",
    [
        "%A, %B %d, %Y %I:%M:%S %p",
        "%d %b %Y %H:%M:%S +0000",
        "%Y/%m/%d %H:%M:%S.%f",
        "%d.%m.%y %H:%M:%S",
    ],
)
def test_times_as_people_write_them(layout):
    times = pd.Series(pd.date_range("2024-08-20", periods=90, freq="35999s"))
    typed, written = (
        ps.split(pd.DataFrame({"y": y}), by="y").report for y in (times, times.dt.strftime(layout))
    )
    assert typed.targets[0].edges == written.targets[0].edges


@pytest.mark.parametrize(
    "values", [[at**2 for at in range(30)] * 3, CODES * 3, [f"n{at}" for at in range(200)]]
)
def test_a_categorical_column_is_classes(tmp_path, out, values):
    frame = pd.DataFrame({"y": pd.Categorical(values)})
    assert target(frame.y) == ("classes", len(set(values)))
    frame.to_parquet(tmp_path / "t.parquet")
    assert ps.split_file(tmp_path / "t.parquet", out, by="y").report.strata_total == len(
        set(values)
    )


def test_a_count_of_bins_is_honoured_or_noted():
    weeks = np.arange(520) % 52 + 1
    assert target(weeks) == ("classes", 52) and target(weeks, bins=5) == ("bins", 5)
    report = ps.split(table(100), by="y", bins=5, rare=2, decimal=",").report
    assert all(f"`{name}` has no effect" in str(report) for name in ("bins", "rare", "decimal"))


def test_one_list_of_edges_must_cut_every_column():
    frame = table(300).assign(age=lambda f: 20 + f.id % 47 + f.id / 1000)
    with pytest.raises(ps.StratifyError, match=r"'age' in a single bin.*'x=0,500,inf; age=10'"):
        ps.split(frame, by=["x", "age"], bins=[0, 500, np.inf])
