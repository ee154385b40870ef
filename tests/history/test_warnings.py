"""An unusual night warns, and an ordinary one is quiet."""

from datetime import date

import numpy as np
import pandas as pd
import pytest

import prefect_stratify as ps
from helpers import SEEDS, classes, days, people
from nights import Nights

KEY = {"key": "id"}


@pytest.mark.parametrize(("gone", "warns"), [(100, False), (101, True), (380, True)])
def test_over_a_tenth_of_the_rows_vanish(nights, gone, warns):
    nights.run(people(1000), **KEY)
    assert (f"{gone} rows vanished" in nights.warnings(people(1000 - gone), **KEY)) == warns


def test_turnover_says_that_vanishing_is_usual(nights):
    nights.run(people(1000), **KEY)
    assert not nights.warnings(people(620), turnover=0.4, **KEY)


@pytest.mark.parametrize("key", ["id", "group", None])
@pytest.mark.parametrize(("rows", "warns"), [(100, False), (101, True)])
def test_over_a_tenth_of_the_labels_change(nights, key, rows, warns):
    before = people(1000).assign(y=lambda f: f.id % 2, group=lambda f: f.id // 5)
    nights.run(before, key=key)
    after = before.assign(y=before.y.where(before.id >= rows, 1 - before.y))
    assert ("changed label" in nights.warnings(after, key=key)) == warns


def test_labels_that_arrive_late_have_not_changed(nights):
    nights.run(people(1000).assign(y=lambda f: f.y.where(f.id < 700)), **KEY)
    assert not nights.warnings(people(1000), **KEY)


@pytest.mark.parametrize(
    ("key", "words"), [("id", "600 keys are repeated"), (None, "600 new rows")]
)
def test_every_row_is_doubled(key, words):
    earlier = ps.split(people(600), by="y", key=key)
    later = ps.split(pd.concat([people(600)] * 2), by="y", key=key, previous=earlier)
    (warning,) = later.report.warnings
    assert words in warning
    again = ps.split(pd.concat([people(600)] * 3), by="y", key=key, previous=later)
    assert not again.report.warnings


def test_a_column_that_goes_warns_and_one_that_comes_does_not(nights):
    nights.run(people(600), **KEY)
    assert not nights.warnings(people(600).assign(extra=1), **KEY)
    dropped = people(600).drop(columns="city")
    assert nights.warnings(dropped, **KEY) == "2 columns are gone: 'city', 'extra'."


@pytest.mark.parametrize(("added", "warns"), [(250, False), (251, True)])
def test_a_share_moves_by_over_ten_points(added, warns):
    nights = Nights("history", None)
    nights.run(classes(a=500, b=500), **KEY)
    warnings = nights.warnings(classes(a=500, b=500 + added), **KEY)
    assert ("went from 50% to 40%" in warnings) == warns


@pytest.mark.parametrize("seed", SEEDS)
def test_ordinary_appends_of_groups_are_quiet(seed):
    nights, rows = Nights("memory", None), people(420).assign(id=lambda f: f.id // 7)
    rows.loc[:1, "y"] = "rare"
    nights.run(rows[:350], seed=seed, rare=3, **KEY)
    assert not nights.warnings(rows, seed=seed, rare=3, **KEY)


@pytest.mark.parametrize(("lost", "warns"), [(20, False), (40, True)])
def test_a_miss_is_a_note_while_a_random_split_is_often_as_far_off(lost, warns):
    rows = classes(a=1000)
    earlier = ps.split(rows, by="y", **KEY)
    later = ps.split(rows.drop(earlier.indices("test")[:lost]), by="y", previous=earlier, **KEY)
    (said,) = later.report.warnings if warns else later.report.notes
    assert "you asked for 20.0%" in said and bool(later.report.warnings) == warns


def test_a_class_that_train_lacks_warns():
    rows = classes(a=200, b=2).assign(pin=lambda f: np.where(f.y == "b", "test", ""))
    assert any(
        "train lacks 1" in each for each in ps.split(rows, by="y", pin="pin").report.warnings
    )


def test_new_sizes_name_redraw_which_then_warns_of_its_moves(nights):
    nights.run(people(1000), **KEY)
    options = {"sizes": "train=0.7,test=0.3", **KEY}
    assert 'set redraw="train": it moves about 100 rows' in nights.warnings(people(1000), **options)
    nights.run(people(1000), redraw="train", **options)
    assert nights.report.changes.moves == {"train": {"test": len(nights.moved)}}
    assert nights.report.warnings[0].startswith("100 rows moved from train to test.")


def test_moves_that_leave_test_alone_or_come_from_ageing_do_not_warn(nights):
    options = {"time": "ts", "sizes": "train=rest,test=10d", **KEY}
    nights.run(days(), **options)
    nights.run(days(103), **options)
    assert nights.report.changes.moves == {"test": {"train": 30}} and not nights.report.warnings
    options["sizes"] = "train=0.9,valid=0.1,test=10d"
    nights.run(days(103), redraw="train", **options)
    assert "93 rows moved from train to valid" in str(nights.report) and not nights.report.warnings


def test_a_restart_warns_of_its_moves(nights):
    nights.run(people(600), **KEY)
    nights.run(people(600), seed=1, restart=True, **KEY)
    moves = nights.report.changes.moves
    assert moves["train"]["test"] + moves["test"]["train"] == len(nights.moved)
    assert "from test to train" in nights.report.warnings[0]


@pytest.mark.parametrize("way", ["memory", "history", "csv"])
@pytest.mark.parametrize(
    ("column", "by"), [("Label", "Label"), (" Label", "label"), ("label", "LABEL")]
)
def test_changed_labels_are_seen_however_the_target_is_spelled(way, tmp_path, column, by):
    nights, rows = Nights(way, tmp_path), people(1000).assign(**{column: lambda f: f.id % 2})
    nights.run(rows, by=by, **KEY)
    assert "100% of the known" in nights.warnings(
        rows.assign(**{column: 1 - rows[column]}), by=by, **KEY
    )


def test_labels_in_another_order_are_the_same_labels():
    nights, rows = Nights("memory", None), people(600)
    nights.run(rows.assign(y=[[y, "p"] for y in rows.y]), **KEY)
    assert not nights.warnings(rows.assign(y=[["p", y] for y in rows.y]), **KEY)
    assert "changed label" in nights.warnings(rows.assign(y=[["q", y] for y in rows.y]), **KEY)


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ([0, 1], [False, True]),
        ([1.0, 2.5], ["1", "2.50"]),
        ([date(2025, 1, 1), date(2025, 1, 2)], pd.date_range("2025-01-01", periods=2)),
    ],
)
def test_a_target_of_another_type_has_the_same_classes(before, after):
    nights = Nights("memory", None)
    nights.run(people(600).assign(y=list(before) * 300), **KEY)
    assert not nights.warnings(people(600).assign(y=list(after) * 300), **KEY)
