"""The less usual types that pandas, Arrow and polars tables hold."""

import datetime
import uuid
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import prefect_stratify as ps
from helpers import moved, parts_of, sizes, table


def both(out):
    return pd.concat(ps.read_split(out, part) for part in ("train", "test"))


def test_intervals_from_qcut_are_classes(out):
    frame = table(100).assign(band=lambda f: pd.qcut(f.x, 4))
    for bands in (frame.band, frame.band.array):
        test = ps.train_test_split(frame, stratify=bands, test_size=0.2)[1]
        assert list(test.band.value_counts()) == [5] * 4
    ps.split_file(frame, out, by="band")
    assert list(both(out).sort_values("id").band) == list(frame.band.astype(str))


def test_a_named_range_index_is_not_lost(tmp_path, out):
    frame = table(100).drop(columns="id").set_axis(pd.RangeIndex(1000, 1200, 2, name="id"))
    frame.to_parquet(tmp_path / "t.parquet", row_group_size=30)
    ps.split_file(tmp_path / "t.parquet", out, by="y", key="id")
    pd.testing.assert_frame_equal(both(out).sort_index(), frame, check_index_type=False)


def test_a_text_index_tells_rows_apart():
    frame = pd.DataFrame({"y": [0, 1] * 50}, index=[f"r{at}" for at in range(100)])
    earlier = ps.split(frame, by="y")
    later = ps.split(frame.sample(frac=1, random_state=0), by="y", previous=earlier)
    assert set(later["test"].index) == set(earlier["test"].index)


def test_files_may_be_empty_wider_or_have_other_categories(tmp_path, out):
    for at, (rows, kind) in enumerate([(0, "Float32"), (100, "Float32"), (100, "float64")]):
        frame = table(rows, 100 * at).assign(
            name=lambda f: ("n" + f.id.astype(str)).astype("category")
        )
        frame.assign(x=123456789.125).astype({"x": kind}).to_parquet(tmp_path / f"{at}.parquet")
    ps.split_file(tmp_path / "*.parquet", out, by="y")
    rows = both(out).sort_values("id")
    assert (
        list(rows.name) == [f"n{at}" for at in range(100, 300)] and rows.x.iloc[-1] == 123456789.125
    )


def test_arrow_views_and_chunked_dictionaries(out):
    kind = pa.dictionary(pa.int8(), pa.string())
    names = [pa.array([f"{stem}{at}" for at in range(100)]).cast(kind) for stem in "ab"]
    rows = pa.table(
        {"y": pa.array(["u", "v"] * 100, pa.string_view()), "name": pa.chunked_array(names)}
    )
    test = ps.split(rows, by="y")["test"]
    ps.split_file(rows, out, by="y")
    assert (
        test.schema == rows.schema
        and list(ps.read_split(out, "test").name) == test["name"].to_pylist()
    )


def test_a_uuid_equals_its_text(out):
    ids = [uuid.UUID(int=at * 7919**9) for at in range(100)]
    rows = pa.table({"y": [0, 1] * 50, "id": pa.array([each.bytes for each in ids], pa.uuid())})
    ps.split_file(rows, out, by="y", key="id", format="csv")
    assert set(both(out).id) == set(map(str, ids))
    assert (
        ps.check({"a": rows, "b": ps.read_split(out, "test")}, by="y", key="id").crossing_keys == 20
    )


def test_rare_rows_that_join_known_groups():
    frame = pd.DataFrame({"y": list("ab") * 50, "g": np.arange(100) // 2})
    grown = pd.concat([frame, pd.DataFrame({"y": list("cdea"), "g": [1, 2, 3, 99]})])
    earlier = ps.split(frame, by="y", key="g", rare=5)
    later = ps.split(grown, by="y", key="g", rare=5, previous=earlier)
    assert not moved(parts_of(earlier, "g"), parts_of(later, "g")) and later.report.passed


def test_conditions_on_durations_local_times_and_ranked_categories():
    frame = table(200).assign(
        wait=pd.to_timedelta(range(200), "h"),
        at=pd.date_range("2020-01-01", periods=200, freq="h", tz="Asia/Tokyo"),
        level=pd.Categorical(["low", "high"] * 100, ["low", "high"], ordered=True),
    )
    assert sum(sizes(ps.split(frame, by="y", where=("wait", ">", pd.Timedelta("5h"))))) == 194
    assert sum(sizes(ps.split(frame, by="y", where="at >= 2020-01-02"))) == 176
    with pytest.raises(ps.StratifyError, match="List them with 'in'"):
        ps.split(frame, by="y", where="level >= low")


@pytest.mark.parametrize(
    ("values", "format"),
    [
        (pd.period_range("2020-01", periods=20, freq="M"), "csv"),
        ([datetime.date(2020, 1, 1), datetime.datetime(2020, 1, 1, 12)] * 10, "parquet"),
        ([1, "1"] * 10, "parquet"),
        ([{}] * 20, "parquet"),
    ],
)
def test_what_a_file_would_change_is_refused(out, values, format):
    frame = table(20).assign(odd=values)
    assert ps.split(frame, by="y").report.passed
    with pytest.raises(ps.StratifyError, match="'odd'"):
        ps.split_file(frame, out, by="y", format=format)


@pytest.mark.parametrize(
    ("values", "format"),
    [
        ([True, False] * 10, "csv"),
        (pd.arrays.SparseArray([0, 1] * 10), "parquet"),
        ([[2**60 + 1, None]] * 20, "parquet"),
        (pd.array([[1, 2]] * 20, pd.ArrowDtype(pa.list_(pa.int64()))), "parquet"),
    ],
)
def test_values_come_back(out, values, format):
    ps.split_file(table(20).assign(odd=values), out, by="y", format=format)
    assert [np.asarray(cell).tolist() for cell in both(out).sort_values("id").odd] == list(values)


def test_long_decimals_and_integers_stay_apart():
    for rows in (
        pd.DataFrame({"y": [Decimal(10**18 + at % 4) for at in range(40)]}),
        pl.DataFrame({"y": pl.Series([0, 1, 2, 3] * 10, dtype=pl.Int128)}),
    ):
        assert ps.split(rows, by="y").report.strata_total == 4


@pytest.mark.parametrize(
    ("one", "other"), [([True, False], [1, 0]), (np.float32([0.1, 0.3]), ["0.1", "0.3"])]
)
def test_check_matches_labels_across_types(one, other):
    parts = {name: pd.DataFrame({"y": np.tile(y, 10)}) for name, y in (("a", one), ("b", other))}
    report = ps.check(parts, by="y")
    assert report.passed and report.strata_total == 2
