"""Splits by time: later parts hold later rows, and no row ever moves toward test."""

import datetime
import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import prefect_stratify as ps
from helpers import START, command, days, moved, parts_of, people
from independent import on_disk

ROLLING = {"by": "y", "time": "ts", "sizes": {"train": 0.8, "valid": 0.2, "test": "10d"}}


def spans(split):
    return {part: (split[part].day.min(), split[part].day.max()) for part in split}


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({}, {"train": (0, 79), "test": (80, 99)}),
        (
            {"sizes": "test=0.104,dev=0.106,train=rest"},
            {"train": (0, 78), "dev": (79, 89), "test": (90, 99)},
        ),
        ({"sizes": "train=rest,test=50", "gap": "2d"}, {"train": (0, 92), "test": (95, 99)}),
        ({"sizes": "train=rest,test=10d", "gap": "3d"}, {"train": (0, 86), "test": (90, 99)}),
        ({"sizes": "old=rest,new=2025-04-01", "gap": "1 week"}, {"old": (0, 82), "new": (90, 99)}),
        ({"sizes": "train=30d,test=240h"}, {"train": (60, 89), "test": (90, 99)}),
        (
            {
                "sizes": {
                    "train": "rest",
                    "valid": datetime.timedelta(10),
                    "test": datetime.date(2025, 4, 1),
                },
                "gap": "3d",
            },
            {"train": (0, 76), "valid": (80, 86), "test": (90, 99)},
        ),
    ],
)
def test_where_the_cuts_fall(options, expected):
    split = ps.split(days(), time="ts", **options)
    assert spans(split) == expected and split.report.passed
    assert split.report.left_out == 1000 - sum(
        10 * (last - first + 1) for first, last in expected.values()
    )


SPELLINGS = {
    "dates": lambda ts: ts.dt.date,
    "seconds": lambda ts: ts.astype("datetime64[s]"),
    "nanoseconds": lambda ts: ts.astype("datetime64[ns]"),
    "zoned": lambda ts: ts.dt.tz_localize("Asia/Tokyo"),
    "ISO": lambda ts: ts.dt.strftime("%Y-%m-%d"),
    "day first": lambda ts: ts.dt.strftime("%d/%m/%Y"),
    "month names": lambda ts: ts.dt.strftime("%b %d, %Y %I:%M %p"),
}


@pytest.mark.parametrize("spelling", SPELLINGS)
@pytest.mark.parametrize("size", ["10d", "2025-04-01"])
def test_times_in_any_form(tmp_path, out, spelling, size):
    frame = days().assign(ts=lambda f: SPELLINGS[spelling](f.ts))
    frame.to_csv(tmp_path / "t.csv", index=False)
    options = {"time": "ts", "sizes": {"train": "rest", "test": size}, "gap": "3d"}
    assert spans(ps.split(frame, **options)) == {"train": (0, 86), "test": (90, 99)}
    if (spelling, size) != ("zoned", "2025-04-01"):  # as text, its zone is only an offset
        parts = on_disk(ps.split_file(tmp_path / "t.csv", out, **options), "day")
        assert parts == {
            str(day): "train" if day < 87 else "test" for day in {*range(100)} - {87, 88, 89}
        }


def test_times_may_be_numbers():
    assert spans(ps.split(days(), time="day", gap=3)) == {"train": (0, 76), "test": (80, 99)}
    with pytest.raises(ps.StratifyError, match="'day' holds numbers"):
        ps.split(days(), time="day", sizes="train=rest,test=10d")


@pytest.mark.parametrize("key", ["id", None])
def test_a_test_window_rolls_while_the_rest_stays_put(out, key):
    first = ps.split_file(days(), out, key=key, **ROLLING)
    before = on_disk(first)
    assert [part.rows for part in first.parts.values()] == [720, 180, 100]
    valid = days().query("day < 90").assign(part=lambda f: f.id.map(before)).groupby("y").part
    assert (valid.apply(lambda parts: (parts == "valid").sum() - len(parts) / 5).abs() < 1).all()

    after = on_disk(second := ps.split_file(days(105), out, key=key, **ROLLING))
    assert {row // 10 for row, part in after.items() if part == "test"} == set(range(95, 105))
    assert (
        sorted(moved(before, after)) == list(range(900, 950)) and second.report.changes.moved == 50
    )
    assert ps.split_file(days(105), out, key=key, **ROLLING) == second
    with pytest.raises(ps.StratifyError, match=r"100 rows would leave train.*trained on"):
        ps.split_file(days(95), out, key=key, **ROLLING)


def test_a_cut_by_share_never_moves_back():
    earlier = ps.split(days(), time="ts", key="id")
    assert spans(ps.split(days(90), time="ts", key="id", previous=earlier))["test"] == (80, 89)
    with pytest.raises(ps.StratifyError, match="would leave train"):
        ps.split(days(), time="ts", key="id", previous=ps.split(days(), by="y", key="id"))


@pytest.mark.parametrize(
    ("time", "message"),
    [
        (pd.Timestamp("2099-01-01"), "is 2099-01-01, .*stray date"),
        (pd.NaT, "missing in 1 row, first in row 8 "),
    ],
)
def test_a_stray_or_missing_time(time, message):
    frame = days().reset_index(drop=True)
    frame.loc[7, "ts"] = time
    with pytest.raises(ps.StratifyError, match=message):
        ps.split(frame, **ROLLING)


def test_a_key_is_still_in_one_part():
    with pytest.raises(ps.StratifyError, match="an id for each row"):
        ps.split(days().assign(customer=lambda f: f.id % 300), key="customer", **ROLLING)
    frame = days().assign(customer=lambda f: f.id.where(f.id < 997, 0))
    split = ps.split(frame, key="customer", **ROLLING)
    assert sorted(parts_of(split)) == list(range(997)) and split.report.left_out_by == {
        "conflict": 3
    }


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"time": "ts", "folds": 3}, "TimeSeriesSplit"),
        ({"time": "ts", "sizes": "a=0.5,b=0.5"}, "order in time"),
        ({"time": "ts", "sizes": "train=30d,test=rest"}, "drawn at random from the rows before"),
        ({"time": "ts", "sizes": "train=0.8,test=30d"}, "sum to 0.8"),
        ({"time": "ts", "gap": "3m"}, "minutes or months"),
        ({"time": "ts", "gap": 3}, "a duration"),
        ({"time": "tag"}, "dates, times or numbers"),
        ({"by": "y", "gap": "3d"}, "needs `time`"),
    ],
)
def test_what_cannot_be_cut(options, message):
    with pytest.raises(ps.StratifyError, match=message):
        ps.split(days(), **options)


def test_each_users_newest_rows():
    frame = (
        people(5000)
        .assign(user=lambda f: f.id % 500 * 37, ts=lambda f: f.id)
        .sample(frac=1, random_state=0)
    )
    split = ps.split(frame, by="user", time="ts", method="ordered")
    assert sorted(split["test"].id) == list(range(4000, 5000)) and split.report.passed
    uneven, options = (
        frame[:1777],
        {"by": "user", "sizes": "test=0.15,train=0.7,valid=0.15", "binning": "none"},
    )
    ordered, balanced = (
        ps.split(uneven, time="ts", method="ordered", **options),
        ps.split(uneven, **options),
    )
    assert all(sorted(ordered[part].user) == sorted(balanced[part].user) for part in ordered)


def test_ordered_ties_go_by_seed():
    frame = people(10).assign(user=1, ts=5)
    tests = [
        ps.split(frame, by="user", time="ts", method="ordered", seed=seed)["test"].id
        for seed in range(200)
    ]
    assert (
        pd.concat(tests).value_counts().between(20, 60).all()
        and len(pd.concat(tests).unique()) == 10
    )


WAYS = [
    {"sizes": "train=0.6,valid=0.2,test=0.2"},
    {"sizes": "train=rest,valid=4d,test=4d"},
    {"sizes": "train=0.7,valid=0.3,test=5d", "by": "y"},
    {"sizes": "train=0.5,valid=0.2,test=0.3", "by": "y", "method": "ordered"},
]


@settings(max_examples=80)
@given(
    st.lists(
        st.lists(st.tuples(st.integers(-25, 3), st.integers(0, 400)), max_size=15),
        min_size=2,
        max_size=5,
    ),
    st.sampled_from(WAYS),
    st.sampled_from([0, 2]),
    st.sampled_from([None, "id", "visitor"]),
)
def test_order_holds_over_late_rows_ties_and_many_runs(nights, way, gap, key):
    rows, split, known = [(at % 30, 1000 + at) for at in range(60)], None, {}
    drawn = {"train": 0, "valid": 0 if "5d" in way["sizes"] else 1, "test": 2}
    for night, arrivals in enumerate(nights):
        rows += [(30 + 3 * night + late, visitor) for late, visitor in arrivals]
        frame = pd.DataFrame(rows, columns=["day", "visitor"]).assign(
            id=lambda f: f.index, y=lambda f: f.index % 3
        )
        frame = frame.assign(ts=START + pd.to_timedelta(frame.day, "D")).sample(
            frac=1, random_state=night
        )
        split = ps.split(
            frame, time="ts", gap=f"{gap}d", key=key, previous=split, tolerance=9, **way
        )
        parts = parts_of(split)
        frame = (
            frame.assign(part=frame.id.map(parts)).dropna().assign(zone=lambda f: f.part.map(drawn))
        )
        for _, rows_of_class in frame.groupby("y" if "method" in way else np.zeros(len(frame))):
            for zone in (1, 2):
                earlier, later = (
                    rows_of_class.day[(rows_of_class.zone >= zone) == side]
                    for side in (False, True)
                )
                least = gap + (gap > 0 or "method" not in way)
                assert earlier.empty or later.empty or later.min() - earlier.max() >= least
        assert all(drawn[parts[row]] < drawn[known[row]] for row in moved(known, parts))
        assert key is None or frame.groupby(key).part.nunique().max() == 1
        assert len(parts) + split.report.left_out == len(rows)
        known |= parts


def test_check_finds_an_overlap_and_reports_drift():
    frame = days().assign(y=lambda f: f.y.where(f.day < 90, "c"))
    random = ps.check(dict(ps.split(frame, by="y")), time="ts")
    assert (
        not random.passed and "overlap in 'ts', from 2025-01-01 to 2025-04-10" in random.failures[0]
    )
    honest = dict(ps.split(frame, time="ts"))
    report = ps.check(honest, time="ts", by="y")
    assert report.passed and "drifts over time: 'c' is" in str(report)
    assert not ps.check(honest, time="ts", by="y", tolerance=0.05).passed
    assert "inside the gap" in ps.check(honest, time="ts", gap="7d").failures[0]
    assert ps.check(dict(ps.split(frame, **ROLLING)), **ROLLING).passed
    assert ps.check(honest, key="id").passed and not ps.check(honest, key="city").passed


def test_the_command_and_the_report(tmp_path, out):
    days().to_parquet(tmp_path / "t.parquet")
    arguments = ["--time", "ts", "--sizes", "train=rest,test=10d", "--gap", "3d", "--direct"]
    shown = command("split", tmp_path / "t.parquet", out, *arguments).stdout
    assert (
        "test part runs from 2025-04-01 to 2025-04-10" in shown
        and "30 rows are left out for lying in the gap" in shown
    )
    timeline = json.loads(
        command("split", tmp_path / "t.parquet", out, *arguments, "--json").stdout
    )["report"]["timeline"]
    assert timeline["counts"]["test"] == [0] * 90 + [10] * 10
    assert timeline["left_out"] == [0] * 87 + [10] * 3 + [0] * 10
