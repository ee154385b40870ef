import math

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import prefect_stratify as ps
from helpers import SEEDS, sizes, tally


def column(values):
    return pd.DataFrame({"y": values})


@pytest.mark.parametrize("seed", SEEDS)
def test_each_tenth_gets_its_share(seed):
    split = ps.split(column(range(1, 201)), by="y", seed=seed)
    assert list(np.bincount((split["test"].y - 1) // 20)) == [4] * 10


def test_ties_do_not_break_quantiles():
    frame, others = column([0] * 16 + [3, 5, 8, 13]), []
    for seed in range(800):
        split = ps.split(
            frame, by="y", binning="quantile", bins=4, sizes="train=0.75,test=0.25", seed=seed
        )
        *zeros, other = split["test"].y
        assert zeros == [0] * 4
        others.append(other)
    assert abs(np.bincount(others)[[3, 5, 8, 13]] / 800 - 0.25).max() < 0.055


def test_a_heavy_tie_leaves_the_rest_their_bins():
    split = ps.split(column([0] * 8910 + list(range(1, 91))), by="y", binning="quantile")
    assert list(np.bincount(split.strata)) == [8910] + [10] * 9


@pytest.mark.parametrize("binning", ["auto", "quantile", "uniform"])
@pytest.mark.parametrize(
    "values",
    [
        [7.5] * 50,
        [math.nan] * 49 + [1.5],
        [math.inf] * 25 + [math.nan] * 25,
        [*np.arange(35) / 2, *[math.inf, -math.inf, math.nan] * 5],
        pd.date_range("2024-01-01", periods=50),
        pd.date_range("2024-01-01", periods=50, tz="Asia/Seoul", freq="h"),
        pd.date_range("2024-01-01", periods=50).date,
        pd.to_timedelta(range(50), "s"),
        np.arange(50, dtype=np.float16),
        np.arange(-125, 125, 5, dtype=np.int8),
    ],
)
def test_odd_columns_split_whole(values, binning):
    split = ps.split(column(values), by="y", binning=binning)
    assert sizes(split) == [40, 10]
    assert split.report.passed
    assert ps.Report.model_validate_json(split.report.model_dump_json()) == split.report
    assert "Passed" in split.report.html()


def test_whole_numbers_with_many_rows_each_are_classes():
    rng = np.random.default_rng(0)
    boxes = column(rng.choice(90, 80, replace=False)[rng.integers(0, 80, 4000)] + 1)
    boxes["image"] = np.arange(4000) // 4
    auto, classes = (
        ps.split(boxes, by="y", key="image", binning=each) for each in ("auto", "none")
    )
    assert (
        auto.report.strata_total == 80 and (auto.indices("test") == classes.indices("test")).all()
    )
    assert ps.split(boxes[:1500], by="y").report.targets[0].kind == "bins"


def test_encoded_class_ids_are_classes():
    split = ps.split(column(np.arange(3000) % 300), by="y")
    assert split.report.targets[0].kind == "classes"
    assert tally(split, "test") == dict.fromkeys(range(300), 2)


def test_edges_are_right_closed_and_outliers_get_strata():
    split = ps.split(column([-1, 0, 1, 1.5, 2, 3, math.nan] * 5), by="y", bins=[0, 1, 2])
    found = [(each.name, each.rows) for each in split.report.strata]
    assert found == [
        ("below 0", 5),
        ("[0, 1]", 10),
        ("(1, 2]", 10),
        ("above 2", 5),
        ("(missing)", 5),
    ]


def test_dates_can_be_edges():
    days = column(pd.date_range("2024-01-01", periods=60))
    split = ps.split(days, by="y", bins=["2024-01-01", "2024-01-31", "2024-12-31"])
    assert [each.rows for each in split.report.strata] == [31, 29]


def test_the_far_tail_has_the_same_chance_as_any_row():
    frame, hits = column([*range(21), 50, 90, 1000]), np.zeros((3, 24))
    for seed in range(1500):
        split = ps.split(
            frame, by="y", bins=[0, 30, 60, 100, 1000], sizes="a=0.55,b=0.35,c=0.1", seed=seed
        )
        for at, part in enumerate(split):
            hits[at, split.indices(part)] += 1
    assert abs(hits / 1500 - [[0.55], [0.35], [0.1]]).max() < 0.05


def test_spreading_is_not_every_nth_row():
    gaps = np.diff(ps.split(column(np.arange(1000) / 2), by="y").indices("test"))
    assert set(gaps) == set(range(1, 10))


@given(
    st.lists(st.floats(width=32) | st.integers(0, 3).map(float), min_size=6, max_size=150),
    st.lists(st.integers(1, 9), min_size=2, max_size=6),
    st.sampled_from(["quantile", "uniform"]),
    st.integers(1, 30),
    st.integers(0, 999),
)
def test_bins_and_parts_are_within_a_row_and_ties_stay_together(
    values, weights, binning, bins, seed
):
    parts = {f"p{at}": weight / sum(weights) for at, weight in enumerate(weights)}
    split = ps.split(column(values), by="y", sizes=parts, binning=binning, bins=bins, seed=seed)
    totals = np.append(np.bincount(split.strata), len(values))
    for part, weight in zip(split, weights, strict=True):
        own = split.strata[split.indices(part)]
        counts = np.append(np.bincount(own, minlength=len(totals) - 1), len(own))
        assert (abs(counts * sum(weights) - totals * weight) < sum(weights)).all()
    assert pd.Series(split.strata).groupby(np.array(values)).nunique().le(1).all()
