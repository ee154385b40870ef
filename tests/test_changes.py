"""Whatever happened to the table overnight, no known row moves, or nothing is published."""

from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import prefect_stratify as ps
from helpers import coarse, moved, people, public
from independent import on_disk


class Nights:
    """Runs on one history. Rows are followed by their index, which the product never sees."""

    def __init__(self, way, folder):
        self.way, self.folder, self.previous, self.parts = way, folder, None, {}

    def run(self, frame, **options):
        options, rows = {"by": "y", **options}, frame.reset_index(drop=True)
        if self.way == "memory":
            self.previous = split = ps.split(rows, previous=self.previous, **options)
            self.report = split.report
            parts = {frame.index[at]: part for part in split for at in split.indices(part)}
        else:
            source = self.folder / f"t.{self.way}"
            getattr(rows, f"to_{self.way}")(source, index=False)
            manifest = ps.split_file(source, self.folder / "out", **options)
            self.report, found = manifest.report, on_disk(manifest, "tag")
            parts = {row: found[tag] for row, tag in frame.tag.items() if tag in found}
        self.moved = moved(self.parts, parts)
        self.parts |= parts
        return parts

    def stays(self, frame, **options):
        assert len(self.run(frame, **options)) == len(frame) or "where" in options
        assert not self.moved


@pytest.fixture(params=["memory", "csv", "parquet"])
def nights(request, tmp_path):
    return Nights(request.param, tmp_path)


def shuffled(frame, seed=0):
    return frame.sample(frac=1, random_state=seed)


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
    with pytest.raises(
        ps.StratifyError, match=r"30 rows vanished.*570 that were recognised.*`turnover`"
    ):
        nights.run(people(600, 30).assign(id=lambda f: f.id + 10_000), key="id")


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
    assert "Recognised 120 rows" in str(nights.report)
    nights.stays(pd.concat([frame, people(30, 600)[["tag", "y"]]]))


def test_twins_that_a_later_column_tells_apart():
    nights, frame = Nights("memory", None), coarse(1000, 2).drop(columns="id")
    nights.run(frame)
    frame = frame.assign(serial=np.arange(1000) * 1.5)
    nights.stays(frame)
    nights.stays(shuffled(frame))
    nights.stays(shuffled(frame[100:], 1))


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
    assert all(f"`{name}` changed from" in str(nights.report) for name in change)


@pytest.mark.parametrize("key", ["id", None])
def test_columns_may_be_renamed_dropped_and_added(nights, key):
    nights.run(people(300), key=key)
    nights.stays(shuffled(people(280)).rename(columns={"y": "label"}), by="label", key=key)
    assert "Columns that came: 'label'" in str(nights.report)
    nights.stays(people(320).rename(columns={"y": "label"}), by="label", key=key)
    nights.stays(shuffled(people(340)).drop(columns="age").assign(more=1), key=key)


def test_dropping_what_tells_rows_apart_is_an_error(out):
    ps.split_file(coarse(1000, 2), out, by="y")
    with pytest.raises(ps.StratifyError, match="could change places"):
        ps.split_file(coarse(1000, 2).drop(columns="id"), out, by="y")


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
