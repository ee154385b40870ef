"""Whatever a file holds, the published parts hold exactly its rows, or the run is refused."""

import csv
import io
import json
import subprocess
import sys
from collections import Counter
from contextlib import suppress

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import prefect_stratify as ps
from helpers import table, unordered
from independent import STYLES, rows_in
from prefect_stratify.tables.formats.text import reading

AWKWARD = st.sampled_from([*'",;\t\\\r\n \x00\x85\u2028\ufeff€', '""', "\r\n", '\\"'])
CELLS = st.lists(AWKWARD | st.characters(codec="utf-8"), max_size=5).map("".join)
ROWS = st.lists(st.tuples(CELLS, st.sampled_from("ab"), CELLS), min_size=5, max_size=25)
NAMES = ["first", "id", "y", "last"]


def split_in_batches(source, size, **options):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(reading, "BATCH_BYTES", size)
        return ps.split_file(source, source.parent / "out", by="y", key="id", **options)


def assert_holds(manifest, rows, cell=lambda value: value):
    """The same rows, each in the part that a split in memory gives and that the report counts."""
    frame = pd.DataFrame({"id": [row["id"] for row in rows], "y": [row["y"] for row in rows]})
    expected = ps.split(frame, by="y", key="id")
    for part in manifest.parts:
        found = rows_in(manifest, part)
        assert unordered({n: cell(v) for n, v in row.items()} for row in found) == unordered(
            {n: cell(v) for n, v in rows[at].items()} for at in expected.indices(part)
        )
        reported = {each.name: each.counts[part] for each in manifest.report.strata}
        assert Counter(row["y"] for row in found) == Counter(reported)


def as_text(value):
    return "" if value is None else str(value)


@settings(max_examples=150)
@given(
    ROWS,
    st.sampled_from(["double", "all", "backslash", "none"]),
    st.sampled_from(",;\t|"),
    st.sampled_from(["\n", "\r\n", "\r"]),
    st.sets(st.integers(0, 25), max_size=3),
    st.sampled_from([None, "parquet", "jsonl"]),
    st.integers(8, 300),
    st.booleans(),
)
def test_csv(tmp_path_factory, cells, style, delimiter, line_end, empty, format, size, told):
    def written(cell):
        if style == "none":
            return cell
        if style == "backslash":
            return '"{}"'.format(cell.replace("\\", "\\\\").replace('"', '\\"'))
        plain = style == "double" and not set(cell) & {*'"\r\n', delimiter}
        return cell if plain else '"{}"'.format(cell.replace('"', '""'))

    # A letter keeps a conversion from typing the column.
    rows = [
        dict(zip(NAMES, (f"{a}k", str(at), y, f"k{b}"), strict=True))
        for at, (a, y, b) in enumerate(cells)
    ]
    if style == "none":
        gone = str.maketrans("", "", f"\r\n{delimiter}")
        rows = [{name: cell.translate(gone) for name, cell in row.items()} for row in rows]
    lines = [
        delimiter.join(map(written, row.values())) + line_end * (1 + (at in empty))
        for at, row in enumerate(rows)
    ]
    source = tmp_path_factory.mktemp("csv") / "t.csv"
    source.write_bytes((delimiter.join(NAMES) + line_end + "".join(lines)).encode())
    quoting = "double" if style == "all" else style
    if not told:  # then it is the usual style, as far as anyone can tell
        text = io.StringIO(source.read_bytes().decode(), newline="")
        rows = list(csv.DictReader(text, delimiter=delimiter, **STYLES["double"]))
    try:
        manifest = split_in_batches(source, size, format=format, quoting=quoting if told else None)
    except ps.StratifyError as error:
        assert not (source.parent / "out").exists()
        assert not told or "\x00" in "".join(lines) or line_end == "\r", error
    else:
        assert len(rows) == len(cells)
        assert_holds(manifest, rows, as_text)


VALUES = st.recursive(
    st.none()
    | st.booleans()
    | st.integers()
    | st.floats(allow_nan=False, allow_infinity=False)
    | CELLS,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text("ab", max_size=1), inner),
    max_leaves=4,
)


@settings(max_examples=80)
@given(
    st.lists(st.dictionaries(st.sampled_from("pqr"), VALUES), min_size=5, max_size=20),
    st.sampled_from(["\n", "\r\n", "\n\n", "array"]),
    st.booleans(),
    st.integers(8, 400),
)
def test_json(tmp_path_factory, extras, layout, escaped, size):
    rows = [{"id": at, "y": "ab"[at % 2], **extra} for at, extra in enumerate(extras)]
    source = tmp_path_factory.mktemp("json") / "t.json"
    if layout == "array":
        text = json.dumps(rows, indent=1, ensure_ascii=escaped)
    else:
        text = layout.join(json.dumps(row, ensure_ascii=escaped) for row in rows)
    source.write_bytes(text.encode())
    assert_holds(split_in_batches(source, size), rows)
    train, test = (ps.read_split(source.parent / "out", part) for part in ("train", "test"))
    assert list(train) == list(test) and set(train) == {name for row in rows for name in row}


@settings(max_examples=40)
@given(ROWS, st.sampled_from([None, "csv", "jsonl"]), st.integers(1, 9))
def test_parquet(tmp_path_factory, cells, format, group):
    rows = [dict(zip(NAMES, (a, at, y, b), strict=True)) for at, (a, y, b) in enumerate(cells)]
    source = tmp_path_factory.mktemp("parquet") / "t.parquet"
    pq.write_table(pa.Table.from_pylist(rows), source, row_group_size=group)
    assert_holds(split_in_batches(source, 64, format=format), rows, as_text)


@settings(max_examples=200)
@given(
    st.lists(
        st.sampled_from([*(c.encode() for c in '"\\,;\r\n{}[]: 1a'), b"\xff", b"\0", b"1,a\n"])
    ),
    st.sampled_from(
        [("t.csv", b"id,y\n"), ("t.csv", b""), ("t.json", b'{"id":1,"y":1}\n'), ("t.json", b"[")]
    ),
    st.sampled_from([None, *STYLES]),
)
def test_any_bytes_give_a_result_or_an_error(tmp_path_factory, noise, start, quoting):
    source = tmp_path_factory.mktemp("noise") / start[0]
    source.write_bytes(start[1] + b"".join(noise))
    with suppress(ps.StratifyError):
        manifest = ps.split_file(source, source.parent / "out", by="y", quoting=quoting)
        for name, part in manifest.parts.items():
            assert (
                len(rows_in(manifest, name))
                == part.rows
                == len(ps.read_split(manifest.destination, name))
            )


def test_the_split_is_the_same_on_any_number_of_threads(tmp_path):
    frame = table(150_000).assign(group=lambda f: f.id // 3)
    frame.to_csv(tmp_path / "t.csv", index=False)
    frame.to_parquet(tmp_path / "t.parquet", row_group_size=20_000)
    code = """
import sys, prefect_stratify as ps, prefect_stratify.core.parallel as parallel
parallel.THREADS = int(sys.argv[1])
parallel.on_threads.__defaults__ = (parallel.THREADS,)
for at, (name, by, key) in enumerate([("t.csv", "x", None), ("t.parquet", "y", "group")]):
    manifest = ps.split_file(name, f"out-{sys.argv[1]}-{at}", by=by, key=key)
    print([part.checksum for part in manifest.parts.values()], manifest.history.checksum)
"""
    runs = [subprocess.check_output([sys.executable, "-c", code, n], cwd=tmp_path) for n in "127"]
    assert len(set(runs)) == 1 and len(runs[0].splitlines()) == 2
