"""Every remedy that an error of the history offers works, and moves no more rows than it says."""

import re

import pandas as pd
import pytest

import prefect_stratify as ps
from helpers import coarse, days, people
from nights import Nights, renumbered, shuffled

ROWS = people(2000)
KEY = {"key": "id"}


def scrambled(rows):
    """Change every cell but the label, so that no row can be recognised."""
    return rows.assign(id=rows.id + 10**6, age=-rows.age, income=-rows.income, city=-1 - rows.city)


# The first night's options, the second night's rows, and what the message saw.
OBJECTIONS = {
    "cut short": (KEY, ROWS[:500], "1,500 rows vanished"),
    "edited without a key": (
        {},
        scrambled(ROWS).drop(columns="tag").assign(tag="n" + ROWS.tag),
        "vanished",
    ),
    "keys replaced": (KEY, scrambled(ROWS).assign(tag="n" + ROWS.tag), "2,000 rows vanished"),
    "row numbers": (KEY, renumbered(ROWS[1:]), "row number"),
    "row numbers, in part": (KEY, renumbered(ROWS.drop(index=1000)), "row number"),
    "another table": (KEY, ROWS[["id", "y"]].assign(colour=1), "another table"),
    "one label": (KEY, ROWS.assign(y="a"), "only one"),
    "no labels": (KEY, ROWS.assign(y=ROWS.y.where(ROWS.id > 1500)), "missing in 75%"),
}


def assert_price_holds(message, nights, before):
    """Compare the rows that went from test to train with the number in a message."""
    went = sum(before[row] == "test" for row in nights.moved)
    if said := re.search(r"about ([\d,]+) of the ([\d,]+) test rows could go to train", message):
        price, tested = (int(number.replace(",", "")) for number in said.groups())
        assert tested == list(before.values()).count("test") and went <= 1.1 * price + 3
    else:
        assert "no test row could go to train" in message and not nights.moved


@pytest.mark.parametrize(("options", "rows", "saw"), OBJECTIONS.values(), ids=OBJECTIONS)
def test_mending_the_source_moves_nothing_and_accept_costs_its_price(options, rows, saw):
    nights = Nights("memory", None)
    before = nights.run(ROWS, **options)
    assert "accept=2" in nights.refused(rows, saw, **options)
    nights.stays(ROWS, **options)
    message = nights.refused(rows, saw, accept=2, **options)
    assert "accept=3" in message and not re.search("[Dd]rop", message)
    nights.run(rows, accept=3, **options)
    assert nights.report.passed and re.search(saw, nights.report.warnings[0])
    assert_price_holds(message, nights, before)


def test_accept_is_for_one_version_and_a_repeat_of_it_is_unchanged(out):
    job = {"by": "y", "accept": 2, **KEY}
    assert not ps.split_file(ROWS, out, **job).report.warnings
    accepted = ps.split_file(ROWS[:800], out, **job)
    assert accepted.version == 2 and "accept=2" in accepted.report.warnings[0]
    assert ps.split_file(ROWS[:800], out, **job) == accepted
    with pytest.raises(ps.StratifyError, match="accept=3"):
        ps.split_file(ROWS[:100], out, **job)


def test_accept_never_overrides_the_gate_or_the_history(out):
    rows = ROWS.assign(pair=ROWS.id // 2)
    ps.split_file(rows, out, by="y", **KEY)
    with pytest.raises(ps.StratifyError, match="in two parts"):
        ps.split_file(rows, out, by="y", key="pair", accept=2)
    with pytest.raises(ps.ValidationFailed, match="No row is in"):
        ps.split_file(ps.read_split(out, "train"), out, by="y", accept=2, **KEY)


def test_splits_in_memory_are_numbered_through_a_restart():
    first = ps.split(ROWS, by="y", **KEY)
    second = ps.split(ROWS, by="y", previous=first, restart=True, **KEY)
    third = ps.split(ROWS[:100], by="y", previous=second.history, accept=3, **KEY)
    assert (first.version, second.version, third.version) == (1, 2, 3)


def test_a_row_number_gives_way_to_a_real_id(nights):
    nights.run(ROWS, **KEY)
    nights.refused(renumbered(ROWS[1:]), "or set `key` to an id that stays", **KEY)
    nights.stays(renumbered(ROWS[1:]), key="tag")


@pytest.mark.parametrize("way", ["history", "assignment"])
def test_without_the_last_rows_the_id_comes_while_the_numbers_are_restored(way, tmp_path):
    nights = Nights(way, tmp_path)
    nights.run(ROWS, **KEY)
    nights.refused(renumbered(ROWS[1:]), "While they are restored, you can set `key`", **KEY)
    nights.refused(renumbered(ROWS[1:]), "Bring it back as it was", key="tag")
    nights.stays(ROWS, key="tag")
    nights.stays(renumbered(ROWS[1:]), key="tag")


def test_naming_a_key_after_an_edit(nights):
    nights.run(ROWS)
    edited = scrambled(ROWS).assign(y=ROWS.y.str.upper())
    nights.refused(edited, "name an id column as `key`")
    nights.stays(edited, key="tag")


def test_turnover_is_offered_for_keys_that_come_and_go(nights):
    nights.run(ROWS, **KEY)
    nights.refused(shuffled(people(2000, 1200)), r"set `turnover` to 0\.61 ", **KEY)
    assert not nights.warnings(shuffled(people(2000, 1200)), turnover=0.61, **KEY)


def test_without_a_key_turnover_is_offered_the_second_time_and_still_warns(nights):
    nights.run(ROWS)
    assert "turnover" not in nights.refused(shuffled(people(2000, 100)), "accept=2")
    nights.stays(shuffled(people(2000, 100)), accept=2)
    nights.refused(shuffled(people(2000, 200), 1), r"set `turnover` to 0\.06 ")
    warning = nights.warnings(shuffled(people(2000, 200), 1), turnover=0.06)
    assert re.search(r"Only `turnover`.* about \d+ of the 400 test rows could go to train", warning)


def test_bringing_back_the_column_that_told_rows_apart():
    nights, rows = Nights("memory", None), coarse(1000, 2)
    before = nights.run(rows)
    message = nights.refused(rows.drop(columns="id"), "Bring back the column")
    nights.stays(rows)
    nights.run(rows.drop(columns="id"), accept=3)
    assert_price_holds(message, nights, before)


def test_whatever_only_turnover_lets_through_warns_with_its_price():
    keyless, keyed = Nights("memory", None), Nights("memory", None)
    keyless.run(coarse(1000, 2))
    keyless.run(coarse(1000, 2).drop(columns="id"), turnover=1)
    keyed.run(ROWS, **KEY)
    keyed.run(shuffled(people(2000, 100).assign(id=lambda f: f.id + 9000)), turnover=1, **KEY)
    for nights in (keyless, keyed):
        assert re.search("Only `turnover`.*could go to train", nights.report.warnings[0])


def test_a_junk_night_is_undone_by_the_rollback_that_the_next_one_offers(tmp_path):
    nights = Nights("csv", tmp_path)
    nights.run(people(600), **KEY)
    nights.run(pd.concat([people(600), people(1200, 5000)]), **KEY)
    message = nights.refused(people(620), "`rollback` to restore version 1.*accept=3", **KEY)
    assert "turnover" not in message
    ps.rollback(tmp_path / "out", 1)
    assert not nights.warnings(people(620), **KEY)


def test_no_rollback_is_offered_to_a_pruned_version(tmp_path):
    nights = Nights("csv", tmp_path)
    nights.run(people(600), **KEY)
    nights.run(people(1800), keep=1, **KEY)
    assert "rollback" not in nights.refused(people(620), "accept=3", **KEY)


@pytest.mark.parametrize(
    ("change", "remedy"),
    [
        ({"seed": 1}, "Set it back"),
        ({"sizes": "train=0.8,holdout=0.2"}, "Name it again"),
        ({"key": "city"}, "Keep the old key"),
    ],
)
def test_an_option_is_set_back_or_the_history_restarts_at_its_price(nights, change, remedy):
    before = nights.run(ROWS, **KEY)
    message = nights.refused(ROWS, f"{remedy}.*any row could then change", **KEY | change)
    nights.stays(ROWS, **KEY)
    nights.run(ROWS, restart=True, **KEY | change)
    if "sizes" not in change:
        assert_price_holds(message, nights, before)


def test_a_longer_test_period_says_how_many_rows_would_leave_train(nights):
    options = {"time": "ts", **KEY}
    nights.run(days(), sizes="train=rest,test=30d", **options)
    longer = {"sizes": "train=rest,test=60d", **options}
    assert "newest" not in nights.refused(days(), "300 rows would leave train.*Cut later", **longer)
    nights.stays(days(), sizes="train=rest,test=30d", **options)
    nights.refused(
        days(95), "50 rows would leave.*Bring back", sizes="train=rest,test=30d", **options
    )
    nights.run(days(), restart=True, **longer)
    assert len(nights.moved) == 300


def test_a_part_that_would_be_empty_is_filled_by_the_redraw_that_is_offered(nights):
    nights.run(ROWS, **KEY)
    options = {"sizes": "train=0.7,valid=0.1,test=0.2", **KEY}
    nights.refused(ROWS, "`redraw` to 'train'.*about 200 rows", **options)
    nights.run(ROWS, redraw="train", **options)
    assert len(nights.moved) == 200
