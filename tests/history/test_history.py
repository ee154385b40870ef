"""Again tomorrow: a known row never changes part."""

import datetime
from collections import Counter
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import prefect_stratify as ps
from helpers import SEEDS, moved, parts_of, published, sizes, table
from independent import on_disk
from prefect_stratify.tables.hashes import value_hashes


@pytest.mark.parametrize("key", [None, "id"])
@pytest.mark.parametrize("by", ["y", "x"])
def test_thirty_days_of_appending(key, by, out):
    before, rows = {}, 60
    for day in range(30):
        rows += 1 + day * 7 % 13
        manifest = ps.split_file(table(rows), out, by=by, key=key)
        after = published(out)
        assert len(after) == rows and before.items() <= after.items()
        if by == "y":
            assert all(
                abs(each.counts["test"] - each.rows / 5) < 1 for each in manifest.report.strata
            )
        assert abs(manifest.parts["test"].rows - rows / 5) < 3
        before = after
    assert manifest.version == 30


def test_the_report_counts_kept_new_returned_and_gone(out):
    ps.split_file(table(100), out, by="y", key="id")
    second = ps.split_file(table(120, start=10), out, by="y", key="id").report
    third = ps.split_file(table(130), out, by="y", key="id").report
    assert second.changes.model_dump() == {"kept": 90, "new": 30, "returned": 0, "gone": 10}
    assert third.changes.model_dump() == {"kept": 120, "new": 0, "returned": 10, "gone": 0}
    assert "90 rows are still here, 30 new, 10 gone" in str(second)


@pytest.mark.parametrize("key", [None, "id"])
def test_types_and_formats_may_change(key, tmp_path, out):
    frame = table(200).assign(day=pd.date_range("2024-01-01", periods=200), flag=True, gap=np.nan)
    frame.to_csv(tmp_path / "1.csv", index=False)
    frame.astype({"id": float})[::-1].to_csv(tmp_path / "2.csv", index=False, na_rep="NA", sep=";")
    frame.astype({"id": "int16"}).sample(frac=1).to_parquet(tmp_path / "3.parquet")
    frame.astype({"id": float}).iloc[::-1, ::-1].to_parquet(tmp_path / "4.parquet")
    for version, path in enumerate(sorted(tmp_path.glob("?.*")), 1):
        manifest = ps.split_file(path, out, by="y", key=key)
        assert manifest.version == version
        assert version == 1 or manifest.report.changes.kept == 200
        assert published(out) == published(out, 1)


def word(value, kind=None):
    return value_hashes(pa.array([value], kind), loose=False)[0]


def test_keys_compare_by_value():
    sevens = [7, 7.0, "7", " 7 ", "7.00", Decimal("7.0")]
    assert {*map(word, sevens), word(7, pa.uint8()), word(7, pa.float32())} == {word(7)}
    assert word(100000) == word("1e+05") and word(1.5) == word("1.50")
    assert word(2**64 - 1, pa.uint64()) == word(str(2**64 - 1))
    day = datetime.date(2024, 2, 29)
    assert (
        word(day)
        == word("2024-02-29")
        == word("2024-02-29T00:00:00Z")
        == word(datetime.datetime(2024, 2, 29))
    )
    others = [
        7,
        "007",
        "+7",
        "7e0",
        "0x7",
        2**53,
        2**53 + 1,
        "12e999",
        "13e999",
        "a",
        "A",
        "2023-02-29",
        "NA",
    ]
    assert len(set(map(word, others))) == len(others)


NUMBERS = st.from_regex(r"\A[-+]?[0-9]{0,21}\.?[0-9]{0,3}([eE][-+]?[0-9]{1,3})?\Z")
DATES = st.datetimes().map(str) | st.dates().map(str)


@settings(max_examples=300)
@given(
    st.lists(
        st.none() | NUMBERS | DATES | st.integers().map(str) | st.text(max_size=200), min_size=1
    )
)
def test_a_cell_hashes_the_same_beside_any_others(cells):
    together = value_hashes(pa.array(["pad", *cells], pa.string())[1:], loose=False)
    assert list(together) == [word(cell, pa.large_string()) for cell in cells]


@given(
    st.integers(-(2**63), 2**63 - 1), st.floats(allow_nan=False, min_value=-1e15, max_value=1e15)
)
def test_a_number_hashes_as_its_text_does(integer, number):
    assert word(integer) == word(str(integer)) == word(f"{integer}.0") != word(integer ^ 1)
    assert word(number) == word(repr(number)) or repr(number) == "-0.0"


@pytest.mark.parametrize("key", [None, "id"])
def test_an_absent_row_returns_to_its_part(key, out):
    frame = table(200)
    ps.split_file(frame, out, by="y", key=key)
    row = ps.read_split(out, "test").id[0]
    ps.split_file(frame[frame.id != row], out, by="y", key=key)
    ps.split_file(table(230), out, by="y", key=key)
    assert published(out)[row] == "test"


@pytest.mark.parametrize("key", [None, "id"])
@pytest.mark.parametrize("seed", range(2))
def test_one_row_a_day_tests_every_weekday(key, seed):
    frame, split = table(360).assign(y="a"), None
    for rows in range(100, 361):
        split = ps.split(frame[:rows], by="y", key=key, seed=seed, previous=split)
        assert abs(len(split.indices("test")) - rows / 5) < 1
    weekdays = Counter(row % 5 for row in split.indices("test") if row >= 100)
    assert len(weekdays) == 5 and max(weekdays.values()) < 22


@pytest.mark.parametrize("seed", SEEDS)
def test_deleting_rows_moves_none_and_only_warns(seed):
    earlier = ps.split(table(150), by="y", seed=seed)
    later = ps.split(
        table(150).drop(earlier.indices("test")[::2]), by="y", seed=seed, previous=earlier
    )
    assert sizes(later) == [120, 15] and not moved(parts_of(earlier), parts_of(later))
    assert later.report.passed and "Known rows keep their parts" in later.report.warnings[0]


def test_a_tolerance_holds_the_sizes_through_a_trickle():
    split = None
    for rows in range(40, 100):
        split = ps.split(table(rows), by="y", key="id", tolerance=0, previous=split)
        if abs(sizes(split)[1] - rows / 5) >= 1:
            # Only where the new row's class left it no choice of part; and then the run fails.
            classes = table(rows).y
            assert (classes == classes.iloc[-1]).sum() % 5 == 0 and not split.report.passed


def test_new_rows_mend_what_deleting_skewed():
    earlier = ps.split(table(500), by="y", key="id", folds=4)
    rest = table(500).drop(earlier.indices("fold_2")[:60])
    later = ps.split(pd.concat([rest, table(40, 500)]), by="y", key="id", folds=4, previous=earlier)
    assert {part for row, part in parts_of(later).items() if row >= 500} == {"fold_2"}


@pytest.mark.parametrize("change", [{"seed": 1}, {"folds": 3}, {"sizes": "train=0.5,other=0.5"}])
def test_another_seed_or_part_needs_a_restart(change, out):
    ps.split_file(table(100), out, by="y")
    before = published(out)
    with pytest.raises(
        ps.StratifyError, match=rf"`{next(iter(change))}` .*`restart`.* about 16 of the 20 test"
    ):
        ps.split_file(table(100), out, by="y", **change)
    for _ in range(2):
        manifest = ps.split_file(table(100), out, by="y", **change, restart=True)
        assert (manifest.version, manifest.parent) == (2, None)
    count = len(moved(before, on_disk(manifest)))
    assert published(out, 1) == before and f"{count} known rows moved" in str(manifest.report)


def test_a_known_patients_new_rows_join_them():
    visits = table(400).assign(
        patient=lambda frame: "p" + (frame.id % 40 + frame.id // 300 * 20).astype(str)
    )
    earlier = ps.split(visits[:40], by="y", key="patient")
    later = ps.split(visits, by="y", key="patient", previous=earlier)
    assert parts_of(earlier, "patient").items() <= parts_of(later, "patient").items()
    assert later.report.crossing_keys == 0


@pytest.mark.parametrize("ids", [[1, 2, None, 4], ["1", "2", "NA", "4"], ["a", "b", " ", "d"]])
def test_a_missing_key_names_the_row(ids):
    with pytest.raises(ps.StratifyError, match="first in row 3 "):
        ps.split(pd.DataFrame({"id": ids, "y": 0}), by="y", key="id")


def test_duplicates(out):
    twins = pd.concat([table(100)] * 2)
    warned = ps.split(twins, by="y", duplicates="warn")
    crossing = len(set(warned["train"].id) & set(warned["test"].id))
    assert warned.report.passed and warned.report.crossing_rows == crossing > 0
    with pytest.raises(ps.ValidationFailed, match="identical"):
        ps.split_file(twins, out, by="y", duplicates="fail")
    assert not out.exists()
    together = ps.split(twins, by="y", duplicates="together")
    later = ps.split(
        pd.concat([twins, table(150)]), by="y", duplicates="together", previous=together
    )
    assert not set(later["train"].id) & set(later["test"].id)
    assert not moved(parts_of(together), parts_of(later))


def test_identical_rows_are_told_apart_by_occurrence():
    same = pd.DataFrame({"y": ["a"] * 60})
    earlier = ps.split(same[:50], by="y")
    later = ps.split(same, by="y", previous=earlier)
    assert list(later.indices("test")[:10]) == list(earlier.indices("test"))
    assert len(later.indices("test")) == 12
