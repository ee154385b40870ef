"""A key that is a row number is refused, and one that stays with its row is not."""

import re
import uuid

import numpy as np
import pandas as pd
import pytest

import prefect_stratify as ps
from helpers import coarse, people
from nights import Nights, renumbered, shuffled

ROW_NUMBER = "may be a row number"


@pytest.fixture(params=["memory", "history", "assignment", "csv", "parquet"])
def any_way(request, tmp_path):
    return Nights(request.param, tmp_path)


@pytest.fixture(params=["memory", "history", "assignment"])
def untagged(request, tmp_path):
    """The ways that need no column with which to follow a row."""
    return Nights(request.param, tmp_path)


@pytest.mark.parametrize("turnover", [None, 1])
@pytest.mark.parametrize(
    "change", [shuffled, lambda f: f.drop(index=400), lambda f: pd.concat([people(5, 900), f])]
)
def test_a_row_number_is_refused_whatever_is_stored(any_way, change, turnover):
    any_way.run(people(600), key="id")
    message = any_way.refused(
        renumbered(change(people(600))), ROW_NUMBER, key="id", turnover=turnover
    )
    assert "drop" not in message and "turnover" not in message


@pytest.mark.parametrize("width", [1, 2, 4])
def test_the_first_row_of_a_coarse_table_is_deleted(untagged, width):
    untagged.run(coarse(2000, width), key="id")
    untagged.refused(renumbered(coarse(2000, width)[1:]), ROW_NUMBER, key="id")


def test_a_coarse_table_is_shuffled():
    nights = Nights("memory", None)
    nights.run(coarse(2000, 2), key="id")
    nights.refused(renumbered(shuffled(coarse(2000, 2))), ROW_NUMBER, key="id")


def test_rows_that_are_sorted_by_label_with_one_feature(untagged):
    rows = renumbered(people(1500).sort_values("y")[["id", "y", "tag"]])
    untagged.run(rows, key="id")
    untagged.refused(renumbered(rows[1:]), ROW_NUMBER, key="id")


@pytest.mark.parametrize("way", ["memory", "history"])
@pytest.mark.parametrize("change", [shuffled, lambda f: f[1:]])
def test_a_large_table(way, change):
    rows, options = people(800_000).drop(columns="tag"), {"by": "y", "key": "id"}
    earlier = ps.split(rows, **options)
    earlier = earlier if way == "memory" else earlier.history
    assert not ps.split(change(rows), previous=earlier, **options).report.warnings
    with pytest.raises(ps.StratifyError, match=ROW_NUMBER):
        ps.split(renumbered(change(rows)), previous=earlier, **options)


@pytest.mark.parametrize(("rows", "refused"), [(100, False), (102, True)])
def test_a_tenth_of_the_rows_may_change_keys_and_no_more(nights, rows, refused):
    nights.run(people(1000), key="id")
    swapped = people(1000).assign(id=lambda f: f.id.where(f.id >= rows, f.id ^ 1))
    nights.refused(swapped, ROW_NUMBER, key="id") if refused else nights.run(swapped, key="id")


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (lambda n: str(uuid.uuid5(uuid.NAMESPACE_OID, str(n))), str.upper),
        (str, lambda t: t.zfill(9)),
    ],
)
def test_every_key_is_respelled(any_way, before, after):
    rows = people(1000).assign(id=lambda f: f.id.map(before))
    any_way.run(rows, key="id")
    assert not any_way.warnings(rows.assign(id=rows.id.map(after)), key="id")


@pytest.mark.parametrize("width", [1, 2, 4])
def test_everyone_in_a_coarse_table_is_a_year_older(untagged, width):
    untagged.run(coarse(2000, width), key="id")
    assert not untagged.warnings(coarse(2000, width).assign(c0=lambda f: f.c0 + 1), key="id")


@pytest.mark.parametrize("seed", [1, 2, 3])
def test_coarse_features_that_are_all_drawn_anew_are_no_row_number(untagged, seed):
    rows = coarse(20_000, 4).drop(columns="c0")
    untagged.run(rows, key="id")
    untagged.stays(coarse(20_000, 4, seed).drop(columns="c0").assign(y=rows.y), key="id")


def test_labels_that_are_flipped_in_a_balanced_design_are_no_row_number(untagged):
    rows = pd.DataFrame({"id": (ids := np.arange(1200)), "y": ids % 2, "arm": ids % 3})
    untagged.run(rows, key="id")
    assert "100% of the known rows changed label" in untagged.warnings(
        rows.assign(y=1 - rows.y), key="id"
    )


@pytest.mark.parametrize(
    ("before", "after"), [(None, "id"), (["id", "k"], "id"), ("id", ["id", "k"])]
)
def test_the_key_changes_on_the_night_that_rows_are_renumbered(nights, before, after):
    rows = people(2000).assign(k=lambda f: f.city % 2)
    first = nights.run(rows, key=before)
    message = nights.refused(renumbered(rows[1:]), ROW_NUMBER, key=after)
    nights.run(renumbered(rows[1:]), key=after, accept=2)
    price = int(re.search(r"about (\d+) of the 400 test", message)[1])
    assert sum(first[row] == "test" for row in nights.moved) <= 1.1 * price


def test_keys_come_back_from_another_range_shifted(nights):
    rows = people(1000)
    nights.run(rows, key="id")
    nights.stays(rows.assign(id=rows.id + 50_000), key="id")
    nights.refused(rows.assign(id=rows.id + 1), f"{ROW_NUMBER}.*about 160 of", key="id")
    nights.stays(rows, key="id")


def test_a_dropped_key_that_is_renumbered_later_is_ignored(nights):
    nights.run(people(1000), key="id")
    nights.stays(people(1000))
    nights.stays(renumbered(people(1000)[1:]))


def test_the_price_of_one_renumbered_file_is_that_files(tmp_path, out):
    (folder := tmp_path / "days").mkdir()
    for day in range(20):
        people(200, 200 * day).to_csv(folder / f"{day:02}.csv", index=False)
    ps.split_file(folder, out, by="y", key="id")
    renumbered(shuffled(people(200))).to_csv(folder / "00.csv", index=False)
    with pytest.raises(ps.StratifyError, match=r"about 3[0-4] of the 800 test rows"):
        ps.split_file(folder, out, by="y", key="id")


@pytest.fixture(scope="module")
def large():
    rows = people(450_000).drop(columns="tag").assign(y=lambda f: f.age % 2)
    return rows.assign(**{f"x{at}": rows.income * at % 97 for at in range(2, 7)})


@pytest.mark.parametrize("format", [None, "assignment"])
@pytest.mark.parametrize("size", [1, 6])
def test_a_large_parquet_file_is_judged_from_end_to_end(large, tmp_path, out, format, size):
    def night(rows, **options):
        rows.assign(id=np.arange(len(rows)) // size).to_parquet(tmp_path / "t.parquet", index=False)
        return ps.split_file(
            tmp_path / "t.parquet", out, by="y", key="id", format=format, **options
        )

    def warnings(first, last):
        flipped = large.y.where(
            ~large.id.between(first * len(large), last * len(large)), 1 - large.y
        )
        return " ".join(night(large.assign(y=flipped), dry_run=True).report.warnings)

    night(large)
    for gone in (range(360_000, 360_006), range(20_000, 50_000)):
        with pytest.raises(ps.StratifyError, match=ROW_NUMBER):
            night(large.drop(index=gone))
    assert 30 <= int(re.search(r"About (\d+)% of the known", warnings(0.1, 0.5))[1]) <= 50
    assert not warnings(0, 0.02)
