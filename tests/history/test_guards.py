"""The guards stop bad nights, and let ordinary ones pass in silence."""

from contextlib import nullcontext

import pandas as pd
import pytest

import prefect_stratify as ps
from helpers import coarse, people
from independent import on_disk
from nights import Nights, shuffled


@pytest.mark.parametrize("newest_first", [False, True])
@pytest.mark.parametrize(("step", "passes"), [(30, True), (300, True), (301, False)])
def test_a_window_without_a_key_passes_while_it_keeps_half(nights, newest_first, step, passes):
    order = slice(None, None, -1 if newest_first else 1)
    nights.run(people(600).iloc[order])
    later = people(600, step).iloc[order]
    nights.stays(later) if passes else nights.refused(later, r"`turnover` to 0\.51")


@pytest.mark.parametrize("options", [{}, {"folds": 5}, {"time": "id"}])
@pytest.mark.parametrize(
    "edited", [slice(None, None, 8), slice(-60, None), slice(200, 260), slice(480, 540)]
)
def test_rows_that_are_edited_and_go_to_the_end_are_no_window(edited, options):
    nights, rows = Nights("memory", None), people(600)
    nights.run(rows, **options)
    others = people(len(rows.iloc[edited]), 1000)
    message = nights.refused(
        pd.concat([rows.drop(rows.index[edited]), others]), "vanished", **options
    )
    assert "turnover" not in message


@pytest.mark.parametrize("newest_first", [False, True])
def test_a_coarse_window_slides(out, newest_first):
    rows, order = coarse(2100, 3).drop(columns="id"), slice(None, None, -1 if newest_first else 1)
    ps.split_file(rows[:2000].iloc[order], out, by="y")
    assert not ps.split_file(rows[100:].iloc[order], out, by="y").report.warnings


def test_groups_slide_and_a_new_row_equals_a_vanished_one(nights):
    rows = people(660).assign(id=lambda f: f.id // 6)
    rows.loc[650, ["y", "age", "income", "city"]] = rows.loc[3, ["y", "age", "income", "city"]]
    nights.run(rows[:654][:-30], key="id")
    nights.stays(shuffled(rows[6:654]), key="id")


@pytest.mark.parametrize(("rows", "passes"), [(10, True), (11, False)])
def test_without_a_key_a_hundredth_may_come_and_go_and_no_more(nights, rows, passes):
    nights.run(people(1000))
    later = shuffled(people(1000, rows))
    if passes:
        assert not nights.warnings(later) and "could go to train" in nights.report.notes[0]
    else:
        nights.refused(later, "11 rows vanished and 11 appeared")


def test_floats_that_become_32_bits_are_recognised(nights):
    rows = people(1000).assign(a=lambda f: f.income / 7, b=lambda f: f.income**0.5)
    rows = rows.assign(**{name: rows.income / at for at, name in enumerate("cdefg", 11)})
    nights.run(rows)
    assert not nights.warnings(rows.astype(dict.fromkeys(["income", *"abcdefg"], "float32")))


def test_late_labels_are_filled_in_even_in_a_coarse_table():
    nights, rows = Nights("memory", None), coarse(2000, 5).drop(columns="id").drop_duplicates()
    late = rows.assign(y=rows.y.where(rows.index < 1600))
    before, after = nights.run(late), nights.run(rows)
    assert all(before[row] == after[row] for row in late.index[~late.duplicated(keep=False)])
    assert not any("changed label" in warning for warning in nights.report.warnings)


@pytest.mark.parametrize("key", ["id", None])
def test_a_target_that_collapses_stops_the_run_and_keeps_the_last_version(out, key):
    first = ps.split_file(people(1000), out, by="y", key=key, keep=1)
    with pytest.raises(ps.StratifyError, match="had several values, and now has only one: 'a'"):
        ps.split_file(people(1000).assign(y="a"), out, by="y", key=key, keep=1, turnover=1)
    assert len(on_disk(first)) == 1000
    two_left = people(1000).assign(y=["b"] + ["a"] * 999)
    assert ps.split_file(two_left, out, by="y", key=key).version == 2


def test_a_target_may_collapse_where_the_options_or_the_rows_are_others(nights):
    nights.run(people(1000), key="id")
    nights.stays(people(1000), key="id", where="y == a")
    nights.stays(people(1000), key="id")
    nights.stays(people(2100).assign(y="a"), key="id")


@pytest.mark.parametrize("by", ["income", ["p", "q"], "tags"])
def test_any_kind_of_target_can_collapse(by):
    rows = people(600).assign(p=lambda f: f.age % 2, q=lambda f: f.city % 2)
    rows["tags"] = [["u", "v"][: age % 3] for age in rows.age]
    earlier = ps.split(rows, by=by, key="id")
    broken = rows.assign(income=0.0, p=0, q=0, tags=[["u"]] * 600)
    with pytest.raises(ps.StratifyError, match="now has only one"):
        ps.split(broken, by=by, key="id", previous=earlier.history)


@pytest.mark.parametrize(("missing", "passes"), [(600, True), (601, False)])
def test_missing_labels_may_rise_by_fifty_points_and_no_more(nights, missing, passes):
    nights.run(people(1000).assign(y=lambda f: f.y.where(f.id >= 100)), key="id")
    later = people(1000).assign(y=lambda f: f.y.where(f.id >= missing))
    if passes:
        assert "missing values went from 10% to 60%" in nights.warnings(later, key="id")
    else:
        nights.refused(later, "missing in 60% of the rows, up from 10%", key="id")


def test_ordinary_changes_raise_no_alarm(nights):
    nights.run(people(600), key="id")
    nights.stays(people(700), key="id")
    nights.stays(people(700, 35), key="id")
    assert nights.report.changes.model_dump() == {"kept": 665, "new": 35, "returned": 0, "gone": 35}
    recomputed = people(700, 35).assign(income=lambda f: f.income * 1.1, age=lambda f: f.age + 1)
    nights.stays(shuffled(recomputed), key="id")
    nights.stays(recomputed, key="id", where="id < 150")
    nights.stays(recomputed, key="id")


@pytest.mark.parametrize("key", ["id", None])
def test_an_export_that_was_cut_short(nights, key):
    nights.run(people(10_000), key=key)
    with pytest.raises(ps.StratifyError, match=r"9,900 rows vanished(?!.*turnover).*accept=2"):
        nights.run(people(100), key=key)
    nights.stays(people(100), key=key, turnover=1)


def test_another_table_with_the_same_names(out):
    ps.split_file(people(200), out, by="y", key="id")
    other = people(200)[["id", "y"]].assign(colour="red")
    with pytest.raises(ps.StratifyError, match="may be another table"):
        ps.split_file(other, out, by="y", key="id")
    changes = ps.split_file(other, out, by="y", key="id", turnover=1).report.changes
    assert changes.columns["colour"] == (None, "text") and changes.columns["age"] == ("int64", None)
    with pytest.raises(ps.StratifyError, match="missing in every row"):
        ps.split_file(other.assign(y=None), out, by="y", key="id")


def test_without_the_last_rows_nothing_is_recognised(out):
    earlier = ps.split(people(600), by="y")
    edited = people(600).assign(age=lambda f: f.age.where(f.id > 2, -1))
    report = ps.split(edited, by="y", previous=earlier.history).report
    assert "not at hand" in str(report) and "3 rows vanished and 3 appeared" in report.notes[0]
    with pytest.raises(ps.StratifyError, match="600 rows vanished"):
        ps.split(edited.assign(age=0), by="y", previous=earlier.history)


def test_dropping_what_tells_rows_apart_is_an_error(out):
    ps.split_file(coarse(1000, 2), out, by="y")
    with pytest.raises(ps.StratifyError, match="could change places"):
        ps.split_file(coarse(1000, 2).drop(columns="id"), out, by="y")


@pytest.mark.parametrize(("left", "passes"), [(500, True), (499, False)])
def test_half_of_the_rows_may_vanish_and_no_more(left, passes):
    earlier = ps.split(people(1000), by="y", key="id")
    with nullcontext() if passes else pytest.raises(ps.StratifyError, match="501 rows"):
        assert ps.split(people(left), by="y", key="id", previous=earlier).report.changes.gone == 500
