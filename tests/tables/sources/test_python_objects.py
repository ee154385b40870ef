"""Values that Arrow would alter on their way out of a table in memory."""

import datetime as dt
import uuid

import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import prefect_stratify as ps
from independent import on_disk, rows_in

JOB = {"by": "y", "key": "id"}
ROWS = {"id": range(20), "y": [0, 1] * 10}
NOON, EAST = dt.datetime(2025, 1, 1, 12), dt.timezone(dt.timedelta(hours=5))


def test_polars_objects_are_their_values_and_not_their_addresses(out):
    frame = pl.DataFrame({"id": [uuid.UUID(int=at // 4) for at in range(200)], "y": [0] * 200})
    split = ps.split(frame, **JOB)
    assert not set(split["train"]["id"]) & set(split["test"]["id"])
    assert set(on_disk(ps.split_file(frame, out, **JOB))) == set(frame["id"])
    with pytest.raises(ps.StratifyError, match="'id' holds Object"):
        ps.split_file(frame.lazy(), out, **JOB)


def with_objects(pair):
    return pd.DataFrame(ROWS).assign(v=pd.Series(pair * 10, dtype=object))


@pytest.mark.parametrize(
    "pair",
    [
        [dt.time(1), dt.time(1, tzinfo=EAST)],
        [pd.Timestamp(1), pd.Timestamp(2)],
        [pd.Timedelta(1), None],
        [NOON, 5],
        [NOON, NOON.replace(tzinfo=EAST)],
        [NOON.date(), NOON],
        [0.5, True],
    ],
)
def test_objects_that_would_be_altered_are_refused(out, pair):
    with pytest.raises(ps.StratifyError, match="The column 'v'"):
        ps.split_file(with_objects(pair), out, **JOB)


@pytest.mark.parametrize(
    "value", [NOON, NOON.replace(tzinfo=EAST), NOON.date(), NOON.time(), dt.timedelta(1), 0.5]
)
def test_objects_of_one_kind_arrive(out, value):
    manifest = ps.split_file(with_objects([value, None]), out, **JOB)
    assert {row["v"] for row in rows_in(manifest, "train")} == {value, None}


@pytest.mark.parametrize("format", ["parquet", "csv", "jsonl"])
def test_intervals_are_refused_in_every_format(out, format):
    with pytest.raises(ps.StratifyError, match=r"'v' holds month_day_nano_interval.* Cast it"):
        ps.split_file(
            pa.table({**ROWS, "v": [pa.MonthDayNano([1, 0, 0])] * 20}), out, format=format, **JOB
        )


@pytest.mark.parametrize("text", ["", '1,"id":99'])
def test_a_json_column_that_is_not_json_never_breaks_a_line(out, text):
    rows = pa.table({**ROWS, "v": pa.array([text] * 20, pa.json_())})
    with pytest.raises(ps.StratifyError, match="The column 'v'"):
        ps.split_file(rows, out, format="jsonl", **JOB)
