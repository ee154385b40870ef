"""Whatever happened to the table overnight, no known row moves, or nothing is published."""

import numpy as np
import pandas as pd
import pytest

import prefect_stratify as ps
from helpers import coarse, people, public
from nights import Nights, shuffled


def test_a_month_of_small_edits_without_a_key(nights):
    frame, rng = people(800).drop(columns="id"), np.random.default_rng(0)
    nights.run(frame)
    for day in range(30):
        frame.loc[rng.choice(800, 6, replace=False), ["age", "income", "city"][day % 3]] = (
            1000 + day
        )
        nights.stays(frame)
        assert nights.report.changes.recognised == 6 and not nights.report.changes.new


def test_california_with_two_cells_edited():
    frame = pd.read_csv(public("housing/california_housing.csv")).rename(
        columns={"ocean_proximity": "y"}
    )
    nights, rng = Nights("memory", None), np.random.default_rng(0)
    nights.run(frame)
    for row in rng.choice(len(frame), 2000, replace=False):
        frame.iloc[row, rng.choice(9, 2, replace=False)] += 1
    nights.stays(frame)


def test_a_fifth_of_the_labels_are_corrected_and_then_restored(nights):
    frame = people(600)[["tag", "y"]]
    nights.run(frame)
    nights.stays(frame.assign(y=frame.y.where(frame.index % 5 > 0, "z")))
    assert "120 were edited" in str(nights.report)
    nights.stays(pd.concat([frame, people(30, 600)[["tag", "y"]]]))


def test_twins_that_a_later_column_tells_apart():
    nights, frame = Nights("memory", None), coarse(1000, 2).drop(columns="id")
    nights.run(frame)
    frame = frame.assign(serial=np.arange(1000) * 1.5)
    nights.stays(frame)
    nights.stays(shuffled(frame))
    nights.stays(shuffled(frame[100:], 1))


def test_other_peoples_rows_are_not_recognised():
    for width, echo in ((17, 0), (6, 11)):  # columns that repeat others are no more evidence
        first, second = (coarse(2000, width, seed) for seed in (0, 1))
        first, second = (
            f.assign(**{f"e{at}": f[f"c{at % width}"] for at in range(echo)})
            for f in (first, second)
        )
        earlier = ps.split(first, by="y", key="id")
        with pytest.raises(ps.StratifyError, match="`turnover`"):
            ps.split(second.assign(id=second.id + 2000), by="y", key="id", previous=earlier)
        later = ps.split(
            second.assign(id=second.id + 2000), by="y", key="id", previous=earlier, turnover=1
        )
        assert later.report.changes.recognised < 20


@pytest.mark.parametrize("key", ["id", None])
@pytest.mark.parametrize(
    "change",
    [
        {"by": ["age", "y"]},
        {"by": "income", "bins": 4},
        {"by": "age", "binning": "none", "rare": 3},
        {"method": "random"},
        {"duplicates": "together"},
        {"together": "tag"},
        {"sizes": "train=0.6,test=0.4"},
    ],
)
def test_options_may_change(key, change):
    nights = Nights("memory", None)
    nights.run(people(300), key=key)
    nights.stays(people(400), key=key, **change)
    assert all(f"option {name} changed from" in str(nights.report) for name in change)


@pytest.mark.parametrize("key", ["id", None])
def test_columns_may_be_renamed_dropped_and_added(nights, key):
    nights.run(people(300), key=key)
    nights.stays(shuffled(people(280)).rename(columns={"y": "label"}), by="label", key=key)
    assert "Columns that came: 'label'" in str(nights.report)
    nights.stays(people(320).rename(columns={"y": "label"}), by="label", key=key)
    nights.stays(shuffled(people(340)).drop(columns="age").assign(more=1), key=key)


@pytest.mark.parametrize("key", ["id", "pair", None])
def test_a_validation_part_is_redrawn_from_train(nights, key):
    frame, sizes = people(1000).assign(pair=lambda f: f.id // 2), "train=0.7,valid=0.1,test=0.2"
    before = nights.run(frame, key=key)
    with pytest.raises(ps.StratifyError, match="`redraw` to 'train'"):
        nights.run(frame, key=key, sizes=sizes)
    after = nights.run(frame, key=key, sizes=sizes, redraw="train")
    assert {(before[row], after[row]) for row in nights.moved} == {("train", "valid")}
    assert len(nights.moved) == nights.report.changes.moved == 100
    valid = frame.y[nights.moved].value_counts()
    assert (valid - frame.y.value_counts() / 10).abs().max() < (2 if key == "pair" else 1.2)
    nights.stays(frame.drop(nights.moved[:30]), key=key, sizes=sizes, redraw="train")
