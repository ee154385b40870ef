"""Rows that must share a part: copies, `together`, pins, and splits made elsewhere."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import ks_2samp
from sklearn.model_selection import train_test_split

import prefect_stratify as ps
from helpers import coarse, command, moved, parts_of, people, public, sizes, table
from independent import on_disk


def in_both(split):
    return split["train"].drop_duplicates().merge(split["test"].drop_duplicates())


def test_red_wine_has_no_row_in_both(out):
    ps.split_file(public("imbalanced/winequality-red.csv"), out, by="quality")
    assert in_both({part: ps.read_split(out, part) for part in ("train", "test")}).empty


@pytest.mark.parametrize(
    "frame",
    [
        pd.concat([people(900), people(100)])[["tag", "y"]],
        pd.concat([people(500)] * 2),
        pd.concat([people(500)[["tag", "y"]]] * 3),
        pd.concat([people(200_000), people(3)]),
    ],
)
def test_copies_share_a_part(frame):
    split = ps.split(frame, by="y")
    assert in_both(split).empty and split.report.largest_gap <= 3 and not split.report.warnings


@pytest.mark.parametrize(
    "frame", [coarse(2000, 2), coarse(2000, 0), coarse(300, 2), coarse(200_000, 6)]
)
def test_coincidences_are_split_as_any_rows(frame):
    auto, plain = (
        ps.split(frame.drop(columns="id"), by="y", duplicates=each) for each in ("auto", "warn")
    )
    assert (auto.indices("test") == plain.indices("test")).all() and not auto.report.warnings


@pytest.mark.parametrize("seed", range(10))
def test_a_few_copies_cost_nothing(seed):
    frame = pd.read_csv(public("housing/california_housing.csv"))
    split = ps.split(
        pd.concat([frame, frame.sample(5, random_state=seed)]), by="median_house_value", seed=seed
    )
    assert in_both(split).empty and split.report.largest_gap < 1
    assert ks_2samp(*(split[part].median_house_value for part in split)).statistic <= 0.0007


@given(
    st.integers(60, 300), st.integers(0, 99), st.sampled_from(["y", "income"]), st.integers(2, 4)
)
def test_one_copy_leaves_the_sizes_exact(rows, seed, by, folds):
    frame = people(rows).assign(y=lambda f: f.y.where(f.id != seed % 7, "rare"))
    split = ps.split(pd.concat([frame, frame[:1]]), by=by, folds=folds, seed=seed)
    assert sum(0 in set(split[part].id) for part in split) == 1 and np.ptp(sizes(split)) <= 2


def test_a_giant_set_is_shared_out_and_other_copies_are_not():
    frame = pd.concat(
        [people(650), people(50), people(300).assign(age=0, income=0.0, city=0, y="a")]
    )
    split = ps.split(frame.drop(columns=["id", "tag"]), by="y")
    assert list(in_both(split).income) == [0] and 55 <= (split["test"].income == 0).sum() <= 65


def test_known_copies_stay_and_a_new_one_joins_the_largest_part():
    twice = pd.concat([people(200)] * 2, ignore_index=True)
    earlier = ps.split(twice, by="y", duplicates="warn")
    later = ps.split(pd.concat([twice, people(200)], ignore_index=True), by="y", previous=earlier)
    assert list(later.indices("test")[:80]) == list(earlier.indices("test"))
    assert set(later["test"].id[80:]) == set(range(200)) - set(earlier["train"].id)


def frames(rows, start=0):
    return people(rows, start).assign(
        video=lambda f: f.id // 4, phash=lambda f: "h" + f.id.astype(str)
    )


def crossing(split, column):
    values = pd.concat(split[part][[column]].dropna().drop_duplicates() for part in split)
    return values.duplicated().sum()


@settings(max_examples=60)
@given(
    st.lists(
        st.tuples(st.integers(0, 40), st.none() | st.integers(0, 40)), min_size=10, max_size=60
    ),
    st.sampled_from([None, "id"]),
)
def test_no_value_is_ever_in_two_parts(links, key):
    anchors = [(100 + at, None) for at in range(20)]
    frame = pd.DataFrame(anchors + links, columns=["video", "phash"]).assign(
        id=lambda f: f.index, y=0
    )
    split, known, seen = None, {}, {}
    for rows in (20 + len(links) // 3, 20 + len(links) // 2, len(frame), len(frame)):
        split = ps.split(
            frame[:rows], by="y", key=key, together=["video", "phash"], previous=split, tolerance=9
        )
        assert not moved(known, parts_of(split)) and known.keys() <= parts_of(split).keys()
        known = parts_of(split)
        assert len(known) + split.report.left_out == rows
        for part in split:
            for value in split[part][["video", "phash"]].stack().dropna().droplevel(0).items():
                assert seen.setdefault(value, part) == part


def test_a_new_row_that_would_join_two_parts_is_left_out(out):
    options = {"by": "y", "key": "id", "together": "video, phash"}
    first = ps.split_file(frames(400), out, **options)
    train, test = (ps.read_split(out, part).iloc[0] for part in first.parts)
    new = frames(3, 400).assign(
        video=[train.video, test.video, 900], phash=[test.phash, "x", train.phash]
    )
    # The history remembers the values of rows that are absent.
    today = pd.concat([frames(400).query("video != @test.video and id != @train.id"), new])
    for _ in range(2):
        manifest = ps.split_file(today, out, **options, tolerance=0.9)
        parts = on_disk(manifest)
        assert (parts.get(400), parts[401], parts[402]) == (None, "test", "train")
    assert "1 row is left out for a conflict" in str(manifest.report) and manifest.left_out == 1


def test_a_known_keys_new_row_is_left_out_too():
    options = {"by": "y", "key": "video", "together": "phash"}
    split = ps.split(frames(400), **options)
    new = frames(1, 400).assign(
        video=split["train"].video.iloc[0], phash=split["test"].phash.iloc[0]
    )
    for _ in range(2):
        split = ps.split(pd.concat([frames(400), new]), **options, previous=split)
        assert sorted(parts_of(split)) == list(range(400))


def test_too_many_conflicts_and_known_rows_that_share_a_value_fail():
    options = {"by": "y", "key": "id", "together": ["video", "phash"]}
    earlier = ps.split(frames(400), **options)
    joining = frames(10, 400).assign(
        video=earlier["train"].video[:10].to_numpy(), phash=earlier["test"].phash[:10].to_numpy()
    )
    with pytest.raises(ps.StratifyError, match=r"10 rows, 11% of 'test'"):
        ps.split(pd.concat([frames(400), joining]), **options, previous=earlier)
    assert (
        ps.split(
            pd.concat([frames(400), joining]), **options, previous=earlier, tolerance=0.2
        ).report.left_out
        == 10
    )
    plain = ps.split(frames(400), by="y", key="id")
    with pytest.raises(
        ps.StratifyError, match=f"share {crossing(plain, 'video')} values of 'video'"
    ):
        ps.split(frames(400), **options, previous=plain)
    assert (
        not ps.check(dict(plain), **options).passed
        and ps.check(dict(earlier), **options, tolerance=1).passed
    )


def test_chains_that_leave_one_group_give_its_size():
    chain = table(100).assign(a=lambda f: f.id // 2, b=lambda f: (f.id + 1) // 2)
    with pytest.raises(ps.StratifyError, match="groups of up to 100 rows"):
        ps.split(chain, by="y", together=["a", "b"])


def test_a_key_of_several_columns_is_their_combination():
    frame = table(200).assign(drug=lambda f: f.id % 5, cell=lambda f: f.id // 5)
    report = str(ps.split(frame, by="y", key=["drug", "cell"]).report)
    assert "No combination of 'drug', 'cell'" in report and "5 of the 5 values of 'drug'" in report
    assert "`together`" in report


def pinned(rows=200, **pins):
    frame = people(rows).sort_values("y").reset_index(drop=True).assign(id=range(rows), pin=None)
    for part, chosen in pins.items():
        frame.loc[chosen, "pin"] = part
    return frame


@pytest.mark.parametrize("by", ["y", "income", ["y", "city"]])
@pytest.mark.parametrize("chosen", [range(0, 200, 10), range(180, 200)])
def test_pinned_rows_count_toward_sizes(by, chosen):
    split = ps.split(pinned(test=chosen), by=by, pin="pin")
    assert sizes(split) == [160, 40] and set(chosen) < set(split["test"].id) and split.report.passed


def test_a_part_of_pinned_rows_alone(out):
    frame = pinned(test=range(0, 200, 10))
    manifest = ps.split_file(frame, out, by="y", pin="pin", sizes="train=0.9,valid=0.1")
    assert {name: part.rows for name, part in manifest.parts.items()} == {
        "train": 162,
        "valid": 18,
        "test": 20,
    }
    assert {row for row, part in on_disk(manifest).items() if part == "test"} == set(
        range(0, 200, 10)
    )


def test_a_pinned_rows_group_and_copies_follow_it():
    frame = pinned(test=[0]).assign(pair=lambda f: f.id // 2)
    for seed in range(5):
        assert {0, 1} <= set(ps.split(frame, by="y", key="pair", pin="pin", seed=seed)["test"].id)
        copied = pd.concat([frame, frame[:1].assign(pin=None)])
        assert (ps.split(copied, by="y", pin="pin", seed=seed)["test"].id == 0).sum() == 2


def test_pins_that_cannot_hold_name_the_row():
    with pytest.raises(ps.StratifyError, match=r"'tset' in row 4 .*'train', 'test', 'valid'"):
        ps.split(pinned(tset=[3]), by="y", pin="pin")
    with pytest.raises(ps.StratifyError, match=r"row [34] .*its group"):
        ps.split(
            pinned(train=[2], test=[3]).assign(pair=lambda f: f.id // 2),
            by="y",
            key="pair",
            pin="pin",
        )
    earlier = ps.split(pinned().drop(columns="pin"), by="y", key="id")
    row = earlier.indices("train")[5]
    with pytest.raises(ps.StratifyError, match=rf"row {row + 1} .*the history has it in 'train'"):
        ps.split(pinned(test=[row]), by="y", key="id", pin="pin", previous=earlier)
    assert ps.split(
        pinned(train=[row]), by="y", key="id", pin="pin", previous=earlier
    ).report.passed


@pytest.mark.parametrize("key", ["id", None])
def test_a_split_from_scikit_learn_is_adopted(tmp_path, out, key):
    parts = dict(zip(["train", "test"], train_test_split(people(400), random_state=0), strict=True))
    before = {row: name for name, rows in parts.items() for row in rows.id}
    for name, rows in parts.items():
        rows.to_csv(tmp_path / f"{name}.csv", index=False)
    keyed = ["--key", key] if key else []
    for _ in range(2):
        run = command(
            "adopt", out, "train=train.csv", "test.csv", "--by", "y", *keyed, cwd=tmp_path
        )
        assert run.returncode == 0 and "Version 1" in run.stdout
    assert (
        before.items() <= on_disk(ps.split_file(people(500), out, by="y", key=key, seed=42)).items()
    )
    assert (
        before.items() <= parts_of(ps.split(people(500), by="y", key=key, previous=parts)).items()
    )
    with pytest.raises(ps.StratifyError, match="has a history already"):
        ps.adopt(parts, out, by="y", key=key)


def test_adopting_warns_of_imbalance_and_refuses_a_leak(out):
    rows = people(400).sort_values("y")
    with pytest.raises(ps.ValidationFailed, match="1 key is in more than one part"):
        ps.adopt({"train": rows[:301], "test": rows[300:]}, out, by="y", key="id")
    report = ps.adopt({"train": rows[:300], "test": rows[300:]}, out, by="y", key="id").report
    assert report.passed and "over 5% off" in report.warnings[0]
