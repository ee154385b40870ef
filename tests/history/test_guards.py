"""The guards stop bad nights, and let ordinary ones pass in silence."""

from contextlib import nullcontext

import pandas as pd
import pytest

import prefect_stratify as ps
from helpers import coarse, people
from nights import shuffled


@pytest.mark.parametrize(
    "change", [shuffled, lambda f: f.drop(index=400), lambda f: pd.concat([people(5, 900), f])]
)
def test_a_key_that_is_a_row_number(nights, change):
    nights.run(people(600), key="id")
    renumbered = change(people(600))
    with pytest.raises(ps.StratifyError, match="may be a row number"):
        nights.run(renumbered.assign(id=range(len(renumbered))), key="id")
    nights.stays(renumbered.assign(id=range(len(renumbered))), key="tag")


def test_row_numbers_show_in_a_coarse_table_and_in_a_large_one():
    for frame in (coarse(2000, 2), people(700_000).drop(columns="tag")):
        earlier = ps.split(frame, by="y", key="id")
        with pytest.raises(ps.StratifyError, match="may be a row number"):
            ps.split(
                shuffled(frame).assign(id=range(len(frame))), by="y", key="id", previous=earlier
            )


def test_a_window_without_a_key_needs_turnover(nights):
    nights.run(people(600))
    with pytest.raises(ps.StratifyError, match=r"`turnover` to 0.06"):
        nights.run(people(600, 30))
    nights.stays(people(600, 30), turnover=0.1)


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
    with pytest.raises(ps.StratifyError, match=r"9,900 rows vanished.*`turnover`"):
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


def test_without_the_last_rows_only_turnover_guards(out):
    earlier = ps.split(people(600), by="y")
    edited = people(600).assign(age=lambda f: f.age.where(f.id > 2, -1))
    report = ps.split(edited, by="y", previous=earlier.history).report
    assert "not at hand" in str(report) and "3 rows vanished and 3 appeared" in report.warnings[0]
    with pytest.raises(ps.StratifyError, match="`turnover`"):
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
