"""Giving the split back: keys and their parts, and parts in the reader's own library."""

import duckdb
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import prefect_stratify as ps
from helpers import command, table
from independent import on_disk, rows_in

JOB = {"by": "y", "key": "id"}


@pytest.mark.parametrize("suffix", ["parquet", "csv", None])
def test_an_assignment_joins_to_the_same_split(tmp_path, out, suffix):
    source = rows = table(600).assign(id=lambda t: t.id // 3, zip=lambda t: "0" + t.y + "1")
    if suffix:
        getattr(rows, f"to_{suffix}")(source := tmp_path / f"t.{suffix}", index=False)
    job = {"by": "y", "key": ["id", "zip"], "where": "x > 100"}
    full = ps.split_file(source, out.with_name("full"), format="parquet", **job)
    manifest = ps.split_file(source, out, format="assignment", **job)
    listed = duckdb.read_parquet([file.path for file in manifest.files()]).df()
    assert list(listed) == ["id", "zip", "part"]
    joined = rows[rows.x > 100].merge(listed, validate="many_to_one")
    assert dict(zip(joined.x, joined.part, strict=True)) == on_disk(full, "x")
    assert ps.split_file(source, out, format="assignment", **job).version == 1
    for destination in (out, full.destination):
        pd.testing.assert_frame_equal(ps.read_assignment(destination), listed.assign(since=1))


def test_an_assignment_needs_a_key(out):
    with pytest.raises(ps.StratifyError, match="needs a `key`"):
        ps.split_file(table(50), out, by="y", format="assignment")
    ps.split_file(table(50), out, by="y")
    with pytest.raises(ps.StratifyError, match="needs a `key`"):
        ps.read_assignment(out)
    assert "without a `key`" in command("which", out, 1).stderr


def since(out, version=None):
    return ps.read_assignment(out, version).set_index("id").since.to_dict()


@pytest.mark.parametrize("format", ["assignment", "csv", "jsonl"])
def test_since_is_when_a_key_got_its_part(out, format):
    for rows in (table(100), table(195, 5), table(300)):
        third = ps.split_file(rows, out, format=format, **JOB)
    assert since(out) == {key: 1 + key // 100 for key in range(300)}
    options = {"sizes": "train=0.5, test=0.5", "redraw": "train", "format": format}
    before, after = on_disk(third), on_disk(ps.split_file(table(300), out, **options, **JOB))
    drawn = {int(key) for key in before if before[key] != after[key]}
    assert drawn
    assert since(out) == {key: 4 if key in drawn else 1 + key // 100 for key in range(300)}
    ps.split_file(table(300), out, restart=True, seed=1, **JOB)
    assert set(since(out).values()) == {5}
    assert since(out, 3) == {key: 1 + key // 100 for key in range(300)}


def test_which_and_path(out):
    parts = on_disk(ps.split_file(table(100), out, **JOB))
    manifest = ps.split_file(table(100, 5), out, **JOB)
    parts |= on_disk(manifest)
    done = command("which", out, 2, "050", 104, 999)
    assert [line.split("\t") for line in done.stdout.splitlines()] == [
        ["2", parts[2], "since version 1", "absent from the latest version"],
        ["050", parts[50], "since version 1"],
        ["104", parts[104], "since version 2"],
    ]
    assert (done.returncode, "never seen '999'" in done.stderr) == (2, True)
    printed = command("path", out, "test").stdout.strip()
    assert len(pd.read_parquet(printed)) == len(rows_in(manifest, "test")) == 20
    assert "no part 'nope'" in command("path", out, "nope").stderr
    assert ps.read_manifest(out) == manifest
    assert ps.read_manifest(out, 1).version == 1


def test_which_takes_a_key_of_several_columns_and_types(out):
    rows = table(60).assign(day=pd.date_range("2025-01-01", periods=60).date, shop="Oslo")
    parts = on_disk(ps.split_file(rows, out, by="y", key=["shop", "day"]))
    assert command("which", out, "oslo,2025-01-03").stdout.split("\t")[1] == parts[2]


@pytest.mark.parametrize("format", ["parquet", "csv", "jsonl"])
def test_columns_and_backends(out, format):
    ps.split_file(table(100), out, format=format, **JOB)
    expected = ps.split(table(100), **JOB)["test"][["x", "id"]].to_dict("list")
    for backend, kind in {
        "pandas": pd.DataFrame,
        "polars": pl.DataFrame,
        "pyarrow": pa.Table,
    }.items():
        part = ps.read_split(out, "test", columns=["x", "ID"], backend=backend)
        assert isinstance(part, kind)
        assert list(pa.table(part).to_pydict().items()) == list(expected.items())
    for options, message in [
        ({"columns": ["z"]}, "no column 'z'"),
        ({"backend": "r"}, "Give pandas"),
    ]:
        with pytest.raises(ps.StratifyError, match=message):
            ps.read_split(out, "test", **options)


def test_a_large_csv_has_one_set_of_types_in_whichever_order_it_is_read(tmp_path, monkeypatch):
    monkeypatch.setattr("prefect_stratify.tables.formats.csv.writing._TYPED_BYTES", 0)
    rows = table(100).assign(zip=lambda t: ["007", *map(str, t.id[1:])], flag=lambda t: t.id > 9)
    rows.to_csv(tmp_path / "t.csv", index=False)
    for order in (["train", "test"], ["test", "train"]):
        ps.split_file(tmp_path / "t.csv", tmp_path / order[0], **JOB)
        parts = [ps.read_split(tmp_path / order[0], part) for part in order]
        assert list(parts[0].dtypes) == list(parts[1].dtypes)
        assert pd.concat(parts).sort_values("id").to_dict("list") == rows.to_dict("list")


@pytest.mark.parametrize("format", ["assignment", "parquet"])
def test_a_join_finds_every_spelling_of_a_key(out, format):
    rows = table(44).assign(id=[" 1", "1.0", "01", "1", *map(str, range(1, 41))])
    ps.split_file(rows, out, format=format, **JOB)
    joined = rows.merge(ps.read_assignment(out), validate="many_to_one")
    assert (len(joined), joined.part[:5].nunique()) == (44, 1)
