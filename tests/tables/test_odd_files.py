"""Files and folders that could be misread without a word."""

import bz2
import datetime
import http.server
import json
import os
import sqlite3
import threading
import tracemalloc
from contextlib import closing

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from pyarrow import feather

import prefect_stratify as ps
from helpers import stored, table
from independent import on_disk, rows_in


def json_lines(path, rows):
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path


def test_bzip2_and_a_json_array(tmp_path):
    (tmp_path / "t.csv.bz2").write_bytes(bz2.compress(table(50).to_csv(index=False).encode()))
    table(50).to_json(tmp_path / "t.json", orient="records", indent=2)
    for name in ("t.csv.bz2", "t.json"):
        ps.split_file(tmp_path / name, tmp_path / f"out-{name}", by="y")
        expected = ps.split(table(50), by="y")["test"].reset_index(drop=True)
        pd.testing.assert_frame_equal(ps.read_split(tmp_path / f"out-{name}", "test"), expected)
    (tmp_path / "t.json").write_text((tmp_path / "t.json").read_text()[:-1])
    with pytest.raises(ps.StratifyError, match="never closes"):
        ps.split_file(tmp_path / "t.json", tmp_path / "cut", by="y")


def test_what_is_no_table_is_named(tmp_path, out):
    with closing(sqlite3.connect(tmp_path / "t.sqlite")) as database:
        database.execute("create table t (y)")
    (tmp_path / "t.jpg").write_bytes(b"\xff\xd8\xff\xe0\0\x10JFIF" + bytes(range(256)))
    for source, what in [
        (tmp_path / "t.sqlite", "SQLite database.*`query`"),
        (tmp_path / "t.jpg", "JPEG image"),
        (f"sqlite:///{tmp_path}/t.sqlite", "database.*`query`"),
    ]:
        with pytest.raises(ps.StratifyError, match=what):
            ps.split_file(source, out, by="y")


@pytest.mark.parametrize("key", [None, "id"])
def test_json_values_of_no_one_type_are_copied(tmp_path, out, key):
    rows = [
        {"id": at, "y": at % 2, "spans": [[0, at, "PERSON"]], "tag": ["a", ["b"]][at % 2]}
        for at in range(20)
    ]
    manifest = ps.split_file(json_lines(tmp_path / "t.jsonl", rows), out, by="y", key=key)
    test = rows_in(manifest, "test")
    assert len(test) == 4 and all(row == rows[row["id"]] for row in test)
    assert ps.read_split(out, "test").to_dict("records") == test
    with pytest.raises(ps.StratifyError, match=r"'tag' .* no one type"):
        ps.split_file(tmp_path / "t.jsonl", tmp_path / "other", by="tag")


def test_an_extra_field_is_a_column_of_every_part(tmp_path, out):
    rows = [{"id": at, "y": at % 2} for at in range(20)]
    ps.split_file(
        json_lines(tmp_path / "t.jsonl", [*rows, {"id": 20, "y": 0, "more": 1}]), out, by="y"
    )
    assert (
        list(ps.read_split(out, "train")) == list(ps.read_split(out, "test")) == ["id", "y", "more"]
    )


def test_ever_new_keys_take_little_memory(tmp_path, out):
    nested = json_lines(
        tmp_path / "t.jsonl", ({"y": at % 2, "m": {f"k{at}": 1}} for at in range(20_000))
    )
    tracemalloc.start()
    before = pa.default_memory_pool().max_memory()
    assert ps.split_file(nested, out, by="y").rows == 20_000
    assert (
        tracemalloc.get_traced_memory()[1] < 1e8
        and pa.default_memory_pool().max_memory() < before + 1e8
    )
    tracemalloc.stop()
    flat = json_lines(tmp_path / "t.jsonl", ({"y": at % 2, f"k{at}": 1} for at in range(20_000)))
    with pytest.raises(ps.StratifyError, match="past the limit"):
        ps.split_file(flat, out, by="y")


@pytest.mark.parametrize(
    ("name", "save"),
    [
        ("b.csv", lambda frame, path: frame.to_csv(path, index=False, header=False)),
        (
            "b.csv",
            lambda frame, path: frame.rename(columns={"y": "label"}).to_csv(path, index=False),
        ),
        ("b.parquet", lambda frame, path: frame.drop(columns="id").to_parquet(path)),
        ("metadata.json", lambda frame, path: path.write_text('{"id": 7, "y": "the label"}')),
        ("metadata.json", lambda frame, path: path.write_text('{\n "rows": 150\n}')),
    ],
)
def test_a_file_that_does_not_belong_is_named(tmp_path, out, name, save):
    table(150).to_csv(tmp_path / "a.csv", index=False)
    save(table(150, 150), tmp_path / name)
    with pytest.raises(ps.StratifyError, match=name):
        ps.split_file(tmp_path, out, by="y", key="id")


@pytest.mark.parametrize(
    "log", ["_delta_log/0.json", ".hoodie/hoodie.properties", "metadata/v1.metadata.json"]
)
@pytest.mark.parametrize(
    "address", ["t/data/p=1", "t/data/*/*.parquet", "t/data/p=1/a.parquet", "link", "."]
)
def test_a_table_with_a_log_is_never_plain_files(tmp_path, log, address):
    for path in (tmp_path / "t" / log, tmp_path / "t/data/p=1/a.parquet"):
        path.parent.mkdir(parents=True)
        path.write_bytes(table(50).to_parquet())
    (tmp_path / "link").symlink_to(tmp_path / "t/data/p=1")
    with pytest.raises(ps.StratifyError, match="deleted rows"):
        ps.split_file(tmp_path / address, tmp_path / "_out", by="y")


def test_a_file_is_read_once_by_however_many_names(tmp_path, out):
    (tmp_path / "in").mkdir()
    table(50).to_csv(tmp_path / "in" / "a.csv", index=False)
    (tmp_path / "in" / "latest.csv").symlink_to("a.csv")
    (tmp_path / "in" / "loop").symlink_to(".")
    assert ps.split_file([tmp_path / "in", tmp_path / "in/../in/a.csv"], out, by="y").rows == 50


@pytest.fixture
def web():
    """A server that tells no length and serves no range."""
    pages = {}

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200 if self.path in pages else 404)
            self.end_headers()
            self.wfile.write(pages.get(self.path, "").encode())

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}", pages
        server.shutdown()


def test_urls_differ_by_their_query_and_are_read_each_time(web, out):
    url, pages = web
    sources = [f"{url}/e.csv?month={month}" for month in (1, 2)]
    for version in (1, 2):
        pages["/e.csv?month=1"] = table(50).to_csv(index=False)
        pages["/e.csv?month=2"] = table(50 * version, 50).to_csv(index=False)
        manifest = ps.split_file(sources, out, by="y", key="id")
        assert (manifest.version, len(on_disk(manifest))) == (version, 50 + 50 * version)
    assert "month" not in manifest.model_dump_json()
    with pytest.raises(ps.StratifyError, match="no file"):
        ps.split_file(f"{url}/none.csv", out, by="y")


def test_question_marks_in_folders_on_s3(s3, bucket, out):
    for at, ask in enumerate(["why?", "why?not", "how?"]):
        s3.pipe_file(
            f"{bucket}/in/ask={ask}/t.csv", table(50, 50 * at).to_csv(index=False).encode()
        )
    assert set(on_disk(ps.split_file(f"{bucket}/in", out, by="y"), "id")) == set(
        map(str, range(150))
    )


def test_compressed_text_on_s3_comes_in_few_requests(s3, bucket, out, monkeypatch):
    import s3fs

    noise = np.random.default_rng(0).random(200_000)
    s3.pipe_file(
        f"{bucket}/t.csv.bz2", bz2.compress(table(200_000).assign(x=noise).to_csv().encode(), 1)
    )
    fetch, requests = s3fs.core.S3File._fetch_range, []
    monkeypatch.setattr(
        s3fs.core.S3File, "_fetch_range", lambda *a: requests.append(a) or fetch(*a)
    )
    assert ps.split_file(f"{bucket}/t.csv.bz2", out, by="y", key="id").rows == 200_000
    assert 0 < len(requests) < 25


def test_a_feather_files_consecutive_index_is_kept(tmp_path, out):
    frame = table(100).drop(columns="id").set_axis(pd.RangeIndex(500, 600, name="id"))
    feather.write_feather(frame, tmp_path / "t.feather", chunksize=30)
    rows = stored(ps.split_file(tmp_path / "t.feather", out, by="y")).to_pandas().sort_index()
    pd.testing.assert_frame_equal(rows, frame, check_index_type=False)


def test_merged_cells_label_every_row(tmp_path, out):
    book = openpyxl.Workbook()
    for row in [
        ("Title",),
        ("id", "y"),
        *((at, None if at % 20 else "abc"[at // 20]) for at in range(60)),
    ]:
        book.active.append(row)
    for cells in ("A1:B1", "B3:B22", "B23:B42", "B43:B62"):
        book.active.merge_cells(cells)
    book.save(tmp_path / "t.xlsx")
    rows = stored(ps.split_file(tmp_path / "t.xlsx", out, by="y")).sort_by("id")
    assert rows["y"].to_pylist() == [*"a" * 20, *"b" * 20, *"c" * 20]


def test_notes_for_spark_and_pandas_match_the_parts(tmp_path, out):
    spark = b"org.apache.spark.sql.parquet.row.metadata"
    note = {
        "type": "struct",
        "fields": [{"name": "id", "type": "long", "nullable": True, "metadata": {}}],
    }
    for at, label in enumerate("ab"):
        (tmp_path / "in" / f"y={label}").mkdir(parents=True)
        rows = pa.table(table(50, 50 * at)[["id"]])
        rows = rows.replace_schema_metadata({**rows.schema.metadata, spark: json.dumps(note)})
        pq.write_table(rows, tmp_path / "in" / f"y={label}" / "t.parquet")
    file = ps.split_file(tmp_path / "in", out, by="y").parts["test"].files[0]
    notes = pq.read_metadata(file.path).metadata
    assert [(f["name"], f["type"]) for f in json.loads(notes[spark])["fields"]] == [
        ("id", "long"),
        ("y", "string"),
    ]
    assert [column["name"] for column in json.loads(notes[b"pandas"])["columns"]] == ["id", "y"]


def test_kinds_of_text_and_far_dates_unite(tmp_path, out):
    days = [datetime.datetime(2020, 1, 1), datetime.datetime(9999, 12, 31)]
    for at, kind in enumerate([pa.string_view(), pa.large_string()]):
        pq.write_table(
            pa.table({"y": pa.array(["a", "b"] * 10, kind)}), tmp_path / f"text{at}.parquet"
        )
        rows = pa.table({"y": [0, 1] * 10, "until": [days[at]] * 20})
        pq.write_table(
            rows,
            tmp_path / f"day{at}.parquet",
            use_deprecated_int96_timestamps=True,
            store_schema=False,
        )
    assert ps.split_file(tmp_path / "text*.parquet", tmp_path / "texts", by="y").rows == 40
    assert set(
        stored(ps.split_file(tmp_path / "day*.parquet", out, by="y"))["until"].to_pylist()
    ) == set(days)


@pytest.mark.parametrize("value", ["interval 3 day", "{'a': 1}::variant"])
def test_types_that_arrow_would_lose_name_the_column(tmp_path, out, value):
    duckdb = pytest.importorskip("duckdb")
    duckdb.sql(
        f"copy (select range % 2 as y, {value} as odd from range(20)) to '{tmp_path}/t.parquet'"
    )
    with pytest.raises(ps.StratifyError, match=r"'odd' .*(INTERVAL|VARIANT)"):
        ps.split_file(tmp_path / "t.parquet", out, by="y")


def test_each_file_is_blamed_with_its_own_type(tmp_path, out):
    for name, kind in zip("abc", [int, float, str], strict=True):
        table(20).astype({"id": kind}).to_parquet(tmp_path / f"{name}.parquet")
    with pytest.raises(
        ps.StratifyError,
        match=r"int64 in \S*a\.parquet, double in \S*b\.parquet but \S*string in \S*c\.",
    ):
        ps.split_file(tmp_path, out, by="y", key="id")


@pytest.mark.parametrize("read", [str, pd.read_csv])
def test_saved_row_numbers_hide_no_copy(tmp_path, read):
    split = ps.split(table(500), by="y")
    split["train"].reset_index(drop=True).to_csv(tmp_path / "train.csv")
    pd.concat([split["test"], split["train"][:3]], ignore_index=True).to_csv(tmp_path / "test.csv")
    report = ps.check(
        {name: read(tmp_path / f"{name}.csv") for name in split}, by="y", duplicates="fail"
    )
    assert not report.passed and report.crossing_rows == 3


def test_a_structured_arrays_fields_are_its_columns():
    y = np.array([(at % 4 == 0, at * 1.5) for at in range(200)], [("event", bool), ("time", float)])
    test = ps.train_test_split(y, stratify=y, test_size=0.2, random_state=0)[1]
    assert (
        test["event"].sum() == 10
        and list(np.bincount((test["time"] // 30).astype(int))) == [4] * 10
    )


def test_odd_names_and_cells_give_a_result_or_a_clear_error(tmp_path, out):
    latin = tmp_path / os.fsdecode(b"caf\xe9.csv")
    table(50).to_csv(latin, index=False)
    assert "caf" in ps.split_file(latin, out, by="y").sources[0].path

    lone = table(50).assign(note=pd.Series(["\ud800"] * 50, dtype=object))
    assert ps.split(lone, by="y").report.passed
    with pytest.raises(ps.StratifyError, match="'note'"):
        ps.split_file(lone, tmp_path / "lone", by="y")
    with pytest.raises(ps.StratifyError, match="cannot decide"):
        ps.split(pd.DataFrame({"y": [{}] * 10}), by="y")


@pytest.mark.parametrize(
    "note", ["{", "[]", "{}", '{"columns": [1], "index_columns": [{"kind": "range", "name": "a"}]}']
)
def test_broken_pandas_notes_are_dropped(tmp_path, out, note):
    pq.write_table(
        pa.table(table(50)).replace_schema_metadata({"pandas": note}), tmp_path / "t.parquet"
    )
    ps.split_file(tmp_path / "t.parquet", out, by="y")
    assert len(ps.read_split(out, "test")) == 10
