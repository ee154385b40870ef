"""Sources of every shape and format, and parts that hold exactly their rows."""

import datetime
import gzip
import json
import math
import subprocess
import sys
from decimal import Decimal
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from pyarrow import feather

import prefect_stratify as ps
from helpers import published, stored, table, unordered
from prefect_stratify.tables import readers


def whole(out):
    return pd.concat(ps.read_split(out, part) for part in ("train", "test")).sort_values(
        "id", ignore_index=True
    )


def test_a_destination_inside_the_source_is_not_read_back(tmp_path):
    table(100).to_csv(tmp_path / "t.csv", index=False)
    for name in ("_SUCCESS", ".hidden.csv", "README.md"):
        (tmp_path / name).write_text("not,a\ntable")
    for destination in ("one", "one", "two", "."):
        manifest = ps.split_file(tmp_path, tmp_path / destination, by="y")
        assert (manifest.version, manifest.rows) == (1, 100)
        assert "'README.md'" in manifest.report.warnings[0]
    assert ps.split_file(tmp_path / "**" / "*.csv", tmp_path / "three", by="y").rows == 100


@pytest.mark.parametrize("suffix", ["csv", "parquet", "jsonl"])
def test_columns_unite_by_name(tmp_path, out, suffix):
    second = table(50, 50).assign(extra="e").rename(columns={"y": " Y"}).iloc[:, ::-1]
    for name, frame in (("1", table(50)), ("2", second)):
        path = tmp_path / f"{name}.{suffix}"
        lines = {"orient": "records", "lines": True}
        frame.to_json(path, **lines) if suffix == "jsonl" else getattr(frame, f"to_{suffix}")(
            path, index=False
        )
    ps.split_file([tmp_path / f"2.{suffix}", tmp_path / f"1.{suffix}"], out, by="y")
    rows = whole(out)
    assert list(rows.extra.isna()) == [True] * 50 + [False] * 50
    assert list(rows.x) == list(table(100).x)
    assert list(rows.y) == list(table(100).y)


def test_types_that_cannot_unite_name_both_files(tmp_path, out):
    table(50).to_parquet(tmp_path / "a.parquet")
    table(50).assign(x="text").to_parquet(tmp_path / "b.parquet")
    with pytest.raises(
        ps.StratifyError, match=r"'x' is double in .*a\.parquet but .* in .*b\.parquet"
    ):
        ps.split_file(tmp_path, out, by="y")


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_hive_values_are_text_and_enter_the_hash(tmp_path, out, suffix):
    for at, store in enumerate(["007", "7"]):
        (tmp_path / "in" / f"store={store}").mkdir(parents=True)
        getattr(table(50, 50 * at), f"to_{suffix}")(
            tmp_path / "in" / f"store={store}" / f"t.{suffix}", index=False
        )
    manifest = ps.split_file(tmp_path / "in", out, by="store", key="id")
    assert manifest.report.strata_total == 2 and set(whole(out).store) == {"007", "7"}
    (tmp_path / "in" / "store=7").rename(tmp_path / "in" / "store=8")
    assert ps.split_file(tmp_path / "in", out, by="store", key="id").version == 2


def test_empty_rows_are_skipped_under_a_hive_folder_too(tmp_path, out):
    (tmp_path / "in" / "store=7").mkdir(parents=True)
    (tmp_path / "in" / "store=7" / "t.csv").write_text(table(50).to_csv(index=False) + ",,\n")
    assert ps.split_file(tmp_path / "in", out, by="y").rows == len(whole(out)) == 50


def test_many_small_files(tmp_path, out):
    for at in range(70):
        table(10, 10 * at).astype({"id": "Int64"}).to_parquet(tmp_path / f"{at:02}.parquet")
    ps.split_file(tmp_path / "*.parquet", out, by="y")
    assert list(ps.read_split(out, "test").id) == list(ps.split(table(700), by="y").indices("test"))
    table(10).astype({"id": "Int64"}).replace({"id": {3: None}}).to_parquet(tmp_path / "66.parquet")
    with pytest.raises(ps.StratifyError, match=r"row 4 of .*66\.parquet"):
        ps.split_file(tmp_path / "*.parquet", out, by="y", key="id", restart=True)


def test_a_linked_folder_is_read(tmp_path, out):
    for at, name in enumerate(["in", "elsewhere"]):
        (tmp_path / name).mkdir()
        table(50, 50 * at).to_csv(tmp_path / name / "t.csv", index=False)
    (tmp_path / "in" / "more").symlink_to(tmp_path / "elsewhere")
    assert ps.split_file(tmp_path / "in", out, by="y").rows == 100


def write_stream(frame, path):
    rows = pa.table(frame)
    with pa.ipc.new_stream(str(path), rows.schema) as writer:
        writer.write_table(rows, 30)


def write_zstd(frame, path):
    with pa.output_stream(path, compression="zstd") as stream:
        stream.write(frame.to_csv(index=False).encode())


WRITERS = {
    "t.tsv": lambda frame, path: frame.to_csv(path, sep="\t", index=False),
    "T.CSV.GZ": lambda frame, path: path.write_bytes(
        gzip.compress(frame.to_csv(index=False).encode())
    ),
    "t.csv.zst": write_zstd,
    "t.txt": lambda frame, path: frame.to_csv(path, sep="|", index=False),
    "t.jsonl": lambda frame, path: frame.to_json(path, orient="records", lines=True),
    "t.feather": lambda frame, path: feather.write_feather(frame, path),
    "t.arrows": write_stream,
    "t.xlsx": lambda frame, path: frame.to_excel(path, index=False, startrow=2, startcol=1),
    "part-0000": lambda frame, path: frame.to_parquet(path, row_group_size=30),
}


@pytest.mark.parametrize("format", [None, "parquet", "csv", "jsonl"])
@pytest.mark.parametrize("name", WRITERS)
def test_every_format_gives_the_same_split_and_rows(tmp_path, out, name, format):
    frame = table(100).assign(note='é "q", \\ ;\t|\nline')
    WRITERS[name](frame, tmp_path / name)
    ps.split_file(tmp_path / name, out, by="y", format=format)
    pd.testing.assert_frame_equal(whole(out), frame)
    assert list(ps.read_split(out, "test").id) == list(ps.split(frame, by="y").indices("test"))


@pytest.mark.parametrize("format", ["parquet", "csv", "jsonl"])
@pytest.mark.parametrize("parts", [2, 7])
def test_many_shards_make_whole_parts(tmp_path, out, monkeypatch, format, parts):
    monkeypatch.setattr(readers, "SHARD_BYTES", 1000)
    table(1000).to_parquet(tmp_path / "t.parquet", row_group_size=130)
    manifest = ps.split_file(
        tmp_path / "t.parquet", out, by="y", folds=parts, format=format, where="id >= 150"
    )
    expected = ps.split(table(1000), by="y", folds=parts, where="id >= 150")
    for name, part in manifest.parts.items():
        assert len(part.files) == (7 if format == "parquet" else 1)  # `where` empties one of eight
        pd.testing.assert_frame_equal(
            ps.read_split(out, name), expected[name].reset_index(drop=True)
        )
    assert len(list(Path(manifest.page).parent.iterdir())) == parts + 1


@pytest.mark.parametrize("format", ["csv", "parquet", "jsonl"])
def test_conversion_loses_no_digit(tmp_path, out, format):
    odd = {
        "zip": "01234",
        "long": "123456789012345678901",
        "fine": "0.12345678901234567891",
        "code": "12e4",
    }
    frame = table(50).assign(big=str(2**62 + 1), **dict.fromkeys(odd, "7"))
    frame.loc[0, list(odd)], frame.loc[1, "big"] = list(odd.values()), "NA"
    frame.to_csv(tmp_path / "t.csv", index=False)
    ps.split_file(tmp_path / "t.csv", out, by="y", format=format)
    rows = whole(out)
    assert all(list(rows[name]) == list(frame[name]) for name in odd)
    assert int(rows.big[0]) == 2**62 + 1 and pd.isna(rows.big[1]) and rows.x.dtype == float


def test_json_lines_keep_their_text_and_types(tmp_path, out):
    lines = [
        f'{{"id": {2**70 + at}, "y": {at % 2},  "day": "2024-01-01", "n": {{"v": [1.50, null]}}}}\n'
        for at in range(20)
    ]
    (tmp_path / "t.jsonl").write_text("".join(lines))
    manifest = ps.split_file(tmp_path / "t.jsonl", out, by="y", key="id")
    kept = [
        line
        for part in manifest.parts.values()
        for line in Path(part.path).read_text().splitlines(True)
    ]
    assert sorted(kept) == lines and manifest.parts["test"].rows == 4
    converted = stored(ps.split_file(tmp_path / "t.jsonl", out, by="y", key="id", format="parquet"))
    assert sorted(converted.to_pylist(), key=lambda row: row["id"]) == list(map(json.loads, lines))


def test_nan_in_json_is_missing_and_text_that_spells_it_is_kept(tmp_path, out):
    rows = [{"id": at, "y": 1, "v": [0.5, math.nan], "note": "a: NaN, b"} for at in range(10)]
    (tmp_path / "t.jsonl").write_text("\n".join(map(json.dumps, rows)))
    converted = stored(ps.split_file(tmp_path / "t.jsonl", out, by="y", format="parquet"))
    assert (
        converted.drop_columns("id").to_pylist()
        == [{"y": 1, "v": [0.5, None], "note": "a: NaN, b"}] * 10
    )
    with pytest.raises(ps.StratifyError, match="infinity"):
        ps.split_file(table(10).assign(x=math.inf), tmp_path / "other", by="y", format="jsonl")


def test_json_that_would_be_rounded_or_is_broken_is_refused(tmp_path, out):
    path = tmp_path / "t.jsonl"
    path.write_text('{"y": 1, "v": 0.5}\n' * 9 + '{"y": 1, "v": 9007199254740993}\n')
    with pytest.raises(ps.StratifyError, match=r"'v'.*round"):
        ps.split_file(path, out, by="y", format="parquet")
    path.write_text('{"y": 1}\n\n{"y": 2}\n{"y": oops}\n')
    with pytest.raises(ps.StratifyError, match=r"t\.jsonl, line 4"):
        ps.split_file(path, out, by="y")


def rich_table(rows=40):
    columns = {
        "id": pa.array(range(rows), pa.uint16()),
        "y": pa.array(["a", "b"] * (rows // 2), pa.large_string()),
        "category": pa.array(["u", None] * (rows // 2)).dictionary_encode(),
        "view": pa.array(["v"] * rows, pa.string_view()),
        "money": [Decimal("1.10")] * rows,
        "when": pa.array(range(rows), pa.timestamp("ns", "Europe/Oslo")),
        "clock": [datetime.time(1, 2)] * rows,
        "vector": pa.array([[1, 2]] * rows, pa.list_(pa.float32(), 2)),
        "pairs": pa.array([[("k", 1)]] * rows, pa.map_(pa.string(), pa.int8())),
        "nothing": pa.nulls(rows),
    }
    rows = pa.table(columns, metadata={"owner": "risk"})
    return rows.cast(rows.schema.set(0, pa.field("id", pa.uint16(), False, {"unit": "none"})))


@pytest.mark.parametrize("from_file", [True, False])
def test_parquet_keeps_its_schema_and_metadata(tmp_path, out, from_file):
    pq.write_table(rich_table(), tmp_path / "t.parquet", row_group_size=15)
    original = pq.read_table(tmp_path / "t.parquet")
    parts = stored(ps.split_file(tmp_path / "t.parquet" if from_file else original, out, by="y"))
    assert parts.schema.equals(original.schema, check_metadata=True)
    assert unordered(parts.to_pylist()) == unordered(original.to_pylist())


def test_a_frame_keeps_its_types_and_named_index(out):
    frame = table(50).astype({"y": "category", "x": "Float32"}).set_index("id")
    ps.split_file(frame, out, by="y", key="id")
    pd.testing.assert_frame_equal(
        ps.read_split(out, "test"),
        ps.split(frame, by="y", key="id")["test"],
        check_index_type=False,
    )


def test_far_dates_in_int96_survive(tmp_path, out):
    rows = pa.table({"y": [0, 1] * 10, "until": [datetime.datetime(9999, 12, 31)] * 20})
    pq.write_table(
        rows, tmp_path / "t.parquet", use_deprecated_int96_timestamps=True, store_schema=False
    )
    ps.split_file(tmp_path / "t.parquet", out, by="y")
    assert set(ps.read_split(out, "test").until) == {datetime.datetime(9999, 12, 31)}


def test_what_csv_cannot_hold_is_refused(out):
    with pytest.raises(ps.StratifyError, match=r"'vector'.*format='parquet'"):
        ps.split_file(rich_table(), out, by="y", format="csv")
    assert not out.exists()


def test_a_workbook_keeps_text_and_finds_its_sheet(tmp_path, out):
    book = openpyxl.Workbook()
    book.active.append(["About this file"])
    sheet = book.create_sheet("data")
    sheet.append(["id", "y", "zip", "mixed", "day"])
    for at in range(20):
        sheet.append(
            [at, "ab"[at % 2], "007", 5 if at else "five", datetime.datetime(2024, 1, 1, at)]
        )
    book.save(tmp_path / "t.xlsx")
    manifest = ps.split_file(tmp_path / "t.xlsx", out, by="y")
    assert manifest.sources[0].reading == {"sheet": "data", "header": 1}
    assert whole(out).iloc[1].tolist() == [1, "b", "007", "5", pd.Timestamp("2024-01-01 01:00")]
    book.copy_worksheet(sheet)
    book.save(tmp_path / "t.xlsx")
    with pytest.raises(ps.StratifyError, match="Choose one with `sheet`"):
        ps.split_file(tmp_path / "t.xlsx", out, by="y")
    ps.split_file(tmp_path / "t.xlsx", out, by="y", sheet="data Copy")
    assert published(out) == published(out, 1)


def test_a_file_streams(tmp_path):
    """Arrow's peak memory, for a table far larger than it, and in one row group."""

    rows, text = 800_000, pa.array([f"{at:0500}" for at in range(100_000)])
    wide = pa.table({"y": np.arange(rows) % 3, "text": pa.chunked_array([text] * 8)})
    pq.write_table(wide, tmp_path / "t.parquet", row_group_size=rows)
    code = (
        "import sys, pyarrow, prefect_stratify as ps; ps.split_file(*sys.argv[1:], by='y');"
        "print(pyarrow.default_memory_pool().max_memory())"
    )
    one_core = "import prefect_stratify.core.parallel as p; p.THREADS = 1;"
    line = [sys.executable, "-c", one_core + code, tmp_path / "t.parquet", tmp_path / "out"]
    assert int(subprocess.check_output(line)) < wide.nbytes / 3
