"""Keys that are respelled, replaced, added or dropped."""

from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import prefect_stratify as ps
from helpers import people
from nights import shuffled

RESPELLINGS = {
    "zeros": (lambda at: f"{9500 + at:05}", lambda at: 9500 + at),
    "case": (lambda at: f"User{at}@Example.org", lambda at: f"user{at}@example.org"),
    "accents": (lambda at: f"é{at}", lambda at: f"É{at}"),
    "decimals": (lambda at: 10**9 + at, lambda at: Decimal(10**9 + at).quantize(Decimal("1e-18"))),
}


@pytest.mark.parametrize("respelling", RESPELLINGS)
@pytest.mark.parametrize("step", [1, -1])
def test_respelled_keys_need_no_other_cell(respelling, step):
    first, second = (
        pd.DataFrame({"id": [*map(spell, range(1000))], "y": [0, 1] * 500})
        for spell in RESPELLINGS[respelling][::step]
    )
    earlier = ps.split(first, by="y", key="id")
    absent = ps.split(first[:800], by="y", key="id", previous=earlier.history)
    later = ps.split(second, by="y", key="id", previous=absent.history)
    assert list(later.indices("test")) == list(earlier.indices("test"))
    assert (later.report.changes.kept, later.report.changes.returned) == (800, 200)


def test_decimals_are_the_numbers_that_they_hold():
    rows = pa.table({"id": np.arange(500) * 10**7, "y": np.arange(500) % 3})
    decimals = rows.set_column(0, "id", rows["id"].cast(pa.decimal128(38, 18)))
    assert ps.check({"a": rows, "b": decimals}, by="y", key="id").crossing_keys == 500


@pytest.mark.parametrize("spell", [float, lambda key: f"{key:.16e}", lambda key: f"{key:.5E}"])
def test_long_keys_as_floats_are_an_error(spell):
    frame = pd.DataFrame({"id": [spell(10**18 + 7919 * at) for at in range(50)], "y": 0})
    with pytest.raises(ps.StratifyError, match="digits are already lost"):
        ps.split(frame, by="y", key="id")


def test_spellings_of_one_key_share_a_part_unless_the_history_knows_both():
    frame = pd.DataFrame({"id": [f"{case}{at}" for at in range(100) for case in "aA"], "y": 0})
    test = ps.split(frame, by="y", key="id")["test"]
    assert len(test) == 40 and set(test.id.str.lower().value_counts()) == {2}
    parts = {"train": frame[:101], "test": frame[101:]}
    later = ps.split(frame, by="y", key="id", previous=parts)
    assert list(later.indices("test")) == list(range(101, 200))
    assert "another letter case" in later.report.warnings[0]


def test_check_fails_on_respelled_keys_but_not_on_chance():
    rows = people(1000).assign(id=lambda f: "u" + f.id.astype(str))
    for leaked, passed in ((1, True), (10, False)):
        test = pd.concat([rows[800:], rows[:leaked].assign(id=lambda f: f.id.str.upper())])
        report = ps.check({"train": rows[:800], "test": test}, by="y", key="id", tolerance=1)
        assert report.passed == passed and "'u0', 'U0'" in " ".join(
            report.failures + report.warnings
        )
    letters = np.array([*"abcdefghABCDEFGH"])[np.random.default_rng(0).integers(0, 16, (3000, 4))]
    ids = pd.DataFrame({"id": [*dict.fromkeys(map("".join, letters))], "y": 0})
    report = ps.check({"train": ids[600:], "test": ids[:600]}, by="y", key="id")
    assert report.passed and "another letter case" in report.warnings[0]


@pytest.mark.parametrize("name", ["id", "pseudonym"])
def test_every_key_is_replaced(nights, name):
    frame = people(600)
    nights.run(frame, key="id")
    renamed = frame.assign(id="p" + (frame.id * 7919 % 10007).astype(str)).rename(
        columns={"id": name}
    )
    nights.stays(shuffled(renamed), key=name)
    assert nights.report.changes.kept == 600
    nights.stays(
        pd.concat([renamed, people(50, 600).rename(columns={"id": name}).astype({name: str})]),
        key=name,
    )


def test_replaced_keys_put_the_rest_under_the_limit_for_no_key(nights):
    nights.run(people(600), key="id")
    replaced = people(600, 30).assign(id=lambda f: f.id + 10_000)
    with pytest.raises(ps.StratifyError, match=r"30 rows vanished.*570 that changed and were rec"):
        nights.run(shuffled(replaced), key="id")
    nights.stays(replaced, key="id")  # in this order, the 30 plainly slid out


def test_a_key_may_be_added_renamed_replaced_and_dropped(nights):
    nights.run(people(300))
    nights.run(people(280))
    nights.stays(people(290), key="id")
    nights.stays(people(270).rename(columns={"id": "number"}), key="number")
    nights.stays(people(280).rename(columns={"id": "number"}), key="tag")
    nights.stays(people(285).rename(columns={"id": "number"}))
    nights.stays(shuffled(people(320)).rename(columns={"id": "number"}), key="number")


def test_a_new_key_that_crosses_parts_is_counted():
    earlier = ps.split(people(300), by="y", key="id")
    crossing = len(set(earlier["train"].city) & set(earlier["test"].city))
    with pytest.raises(ps.StratifyError, match=f"{crossing} keys are in two parts"):
        ps.split(people(300), by="y", key="city", previous=earlier)
    with pytest.raises(ps.StratifyError, match="'id', which is gone"):
        ps.split(people(300).drop(columns="id"), by="y", key="tag", previous=earlier.history)
    assert (
        ps.split(people(300), by="y", key="tag", previous=earlier.history).report.changes.kept
        == 300
    )
