"""Bad input gets one clear message, and nothing is written."""

import json
import os
import pickle
import subprocess
import sys

import openpyxl
import pandas as pd
import pyarrow as pa
import pytest

import prefect_stratify as ps
from helpers import command, table
from prefect_stratify.core import limits


@pytest.fixture
def folder(tmp_path):
    table(100).to_csv(tmp_path / "t.csv", index=False)
    table(0).to_csv(tmp_path / "header.csv", index=False)
    (tmp_path / "empty.csv").touch()
    (tmp_path / "cut.parquet").write_bytes(table(100).to_parquet()[:-30])
    return tmp_path


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("none.csv out --by y", "no file or folder"),
        ("t.csv out --by yy", "Its columns are 'id', 'y', 'x'. Did you mean 'y'?"),
        ("header.csv out --by y", "no rows"),
        ("empty.csv out --by y", "is empty"),
        ("t.csv out --by y --sizes train=0.8,test=0.3", "sum to 1.1"),
        ("t.csv out --by x --bins 0,5,3", "must rise"),
        ("t.csv out --by y --sizes ../a=0.5,b=0.5", "cannot be a file name"),
        ("cut.parquet out --by y", "not a whole Parquet file"),
        ("t.csv out --by y --seed soon", "`seed` cannot be 'soon'"),
        ("t.csv empty.csv --by y", "is a file"),
        ("s3://id:hunter2@bucket/t.csv out --by y", "holds a password"),
    ],
)
def test_the_command_says_why_and_exits_2(folder, arguments, message):
    run = command("split", *arguments.split(), "--direct", cwd=folder)
    assert (run.returncode, run.stdout, run.stderr.count("\n")) == (2, "", 1)
    assert message in run.stderr and "hunter2" not in run.stderr
    assert not (folder / "out").exists()


def test_bad_usage_exits_2(folder):
    run = command("split", "t.csv", "out", cwd=folder)
    assert run.returncode == 2 and "--by" in run.stderr and "Traceback" not in run.stderr


def test_a_failed_gate_exits_1_with_the_report(folder):
    run = command(
        *[
            "split",
            "t.csv",
            "out",
            "--by",
            "y",
            "--method",
            "random",
            "--tolerance",
            "0",
            "--direct",
            "--json",
        ],
        cwd=folder,
    )
    assert run.returncode == 1 and not json.loads(run.stdout)["passed"]
    assert not (folder / "out").exists()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"by": None}, "`by` is empty"),
        ({"sead": 1}, "no option `sead`"),
        ({"folds": 3, "sizes": "a=0.5,b=0.5"}, "both set the parts"),
        ({"sizes": {"a": "rest", "b": "rest"}}, "Only one"),
        ({"sizes": {"a": 0.5, "b": 50}}, "mixes shares and row counts"),
        ({"sizes": {"a": 0.5, "A": 0.5}}, "twice"),
        ({"sizes": {"a": "rest", "b": 100}}, "Ask for fewer rows"),
        ({"method": "floor", "key": "id"}, "no key"),
        ({"binning": "quantile"}, "cannot be binned"),
        ({"bins": {"x": 3}}, "`by` is 'y'"),
        ({"rare": 1000}, "Lower `rare`"),
        ({"where": "x > 1 or x < 2"}, "a column, an operator and a value"),
        ({"where": "x > __import__('os')"}, "Cannot read the condition"),
        ({"where": "x > soon"}, "Give a value of the column's kind"),
        ({"where": "y > 3"}, "holds text"),
        ({"where": "x < 0"}, "None of the 100 rows"),
        ({"folds": limits.PARTS + 1}, "250"),
        ({"by": "x", "bins": limits.BINS + 1}, "10,000"),
    ],
)
def test_bad_options(options, message):
    with pytest.raises(ps.StratifyError, match=message):
        ps.split(table(100), **{"by": "y", **options})


@pytest.mark.parametrize(
    ("condition", "query"),
    [
        ("x >= 500.5", "x >= 500.5"),
        ("y == 'a'", "y == 'a'"),
        ("y not in (a, c)", "y == 'b'"),
        (("id", "in", range(30)), "id < 30"),
        ("day < 1970-02-01", "id < 31"),
        ("gap != null", "id >= 10"),
        ("gap != 20", "id >= 10 and id != 20"),
        ("zip == 007", "id % 10 == 7"),
    ],
)
def test_conditions(condition, query):
    frame = table(100)
    frame = frame.assign(
        day=pd.to_datetime(frame.id, unit="D"),
        gap=frame.id[10:],
        zip=(frame.id % 10).map("{:03}".format),
    )
    for rows in (frame, frame.astype(str)):
        split = ps.split(rows, by="y", where=condition)
        assert sorted([*split.indices("train"), *split.indices("test")]) == list(
            frame.query(query).index
        )


def test_too_many_columns(tmp_path, out):
    names = ["y", *(f"c{at}" for at in range(limits.COLUMNS))]
    (tmp_path / "t.csv").write_text(",".join(names) + "\n" + ",".join("1" * len(names)))
    with pytest.raises(ps.StratifyError, match="50,001 columns"):
        ps.split_file(tmp_path / "t.csv", out, by="y")


def test_a_long_cell_is_kept_and_one_past_the_limit_is_refused(tmp_path, out):
    for size in (9 << 20, 2 * limits.RECORD_BYTES):
        with pa.output_stream(tmp_path / f"{size}.csv.zst") as stream:
            stream.write(b"y,text\n" + b"a,short\n" * 9 + b"a," + b"x" * size + b"\n")
    ps.split_file(tmp_path / f"{9 << 20}.csv.zst", out, by="y")
    assert (
        max(ps.read_split(out, part).text.str.len().max() for part in ("train", "test")) == 9 << 20
    )
    with pytest.raises(ps.StratifyError, match="line 11, begins a row of over 64 MB"):
        ps.split_file(tmp_path / f"{size}.csv.zst", out, by="y")


def test_a_workbook_with_a_far_cell_is_refused_before_it_is_parsed(tmp_path, out):
    book = openpyxl.Workbook()
    book.active["A1"], book.active["XFD1048576"] = "y", 1
    book.save(tmp_path / "t.xlsx")
    with pytest.raises(ps.StratifyError, match="limit for workbooks"):
        ps.split_file(tmp_path / "t.xlsx", out, by="y")


def test_a_failure_holds_its_report_through_pickling(out):
    with pytest.raises(ps.ValidationFailed) as caught:
        ps.split_file(table(20), out, by="y", key="y", tolerance=0)
    assert pickle.loads(pickle.dumps(caught.value)).report == caught.value.report


def test_a_direct_run_imports_neither_prefect_nor_pandas(folder):
    code = (
        "import sys, prefect_stratify as ps; ps.split_file('t.csv', 'out', by='x');"
        "print(*{'prefect', 'pandas', 'sklearn'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], cwd=folder).strip() == b""


def test_a_closed_output_does_not_change_the_exit_status(tmp_path, out):
    table(50).to_csv(tmp_path / "t.csv", index=False)
    reading, writing = os.pipe()
    os.close(reading)
    line = [sys.executable, "-m", "prefect_stratify", "split", tmp_path / "t.csv", out]
    done = subprocess.run([*line, "--by", "y", "--direct"], stdout=writing, stderr=subprocess.PIPE)
    os.close(writing)
    assert (done.returncode, done.stderr, ps.read_manifest(out).rows) == (0, b"", 50)


@pytest.mark.parametrize(
    ("where", "said_in", "value"),
    [
        ("y in (a, bb)", "warnings", "bb"),
        ("id in (1, 2, 3, 4, 5, 900)", "warnings", "900"),
        ("y != cc", "notes", "cc"),
    ],
)
def test_a_value_in_where_that_matches_no_row(where, said_in, value):
    report = ps.split(table(300), by="y", where=where).report
    assert any(f"'{value}' matches no row" in each for each in getattr(report, said_in))
    assert "matches no row" not in str(
        ps.split(table(300), by="y", where="y in (a, b, null)").report
    )
