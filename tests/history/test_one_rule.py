"""However a row is remembered, and in whatever order rows come, it keeps its part."""

import numpy as np
import pandas as pd
import pytest

import prefect_stratify as ps
from helpers import moved, people
from independent import on_disk
from nights import Nights, shuffled


def grouped(rows=1000, start=0, size=2):
    return people(rows, start).assign(
        group=lambda f: f.id // size, half=lambda f: f.id % 2, uid=lambda f: f.id * 3 + 7
    )


@pytest.mark.parametrize(
    "sizes",
    [("train=0.8,test=0.2", "train=0.7,test=0.3"), ("train=0.8,test=rest", "train=0.7,test=rest")],
)
@pytest.mark.parametrize("runs_between", [0, 1])
def test_redraw_reaches_sizes_that_were_not_drawn_to_and_then_rests(nights, sizes, runs_between):
    nights.run(people(1000), key="id", sizes=sizes[0])
    for _ in range(runs_between):
        nights.stays(people(1000), key="id", sizes=sizes[1])
    parts = nights.run(people(1000), key="id", sizes=sizes[1], redraw="train")
    assert list(parts.values()).count("test") == 300 and len(nights.moved) == 100
    nights.stays(people(1000).drop(nights.moved), key="id", sizes=sizes[1], redraw="train")


def test_a_part_that_one_redraw_cannot_fill_waits_for_another(nights):
    nights.run(people(1000), key="id", sizes="train=0.6,valid=0.2,test=0.2")
    for giver in ("train", "valid"):
        parts = nights.run(
            people(1000), key="id", sizes="train=0.5,valid=0.1,test=0.4", redraw=giver
        )
    assert pd.Series(parts).value_counts().to_dict() == {"train": 500, "test": 400, "valid": 100}


def test_rows_that_were_hidden_when_a_group_key_became_a_row_key(nights):
    nights.run(grouped(), key="group")
    nights.stays(grouped(), key="group", where="half == 0")
    nights.stays(grouped(), key="id", where="half == 0")
    nights.stays(grouped(), key="id")


def test_rows_that_were_hidden_when_a_row_key_became_a_group_key(nights):
    nights.run(grouped(), key="id")
    nights.stays(grouped(), key="id", where="half == 0")
    nights.stays(grouped(), key="group", where="half == 0")
    with pytest.raises(ps.StratifyError, match="Conflicts leave out"):
        nights.run(grouped(), key="group")
    for _ in range(2):
        parts = nights.run(shuffled(grouped()), key="group", tolerance=0.9)
        assert not nights.moved and 1000 - len(parts) == nights.report.left_out_by["conflict"] > 100


@pytest.mark.parametrize("dropped", [[], ["uid"]])
def test_a_redraw_reaches_a_former_key(nights, dropped):
    frame, resized = grouped(), {"sizes": "train=0.6,test=0.4", "redraw": "train"}
    nights.run(frame, key="id")
    nights.stays(frame, key="uid")
    nights.run(frame, key="uid", **resized)
    assert len(nights.moved) == 200
    nights.stays(frame[300:], key="uid", **resized)
    nights.stays(frame[300:].drop(columns=dropped), key="id", **resized)
    nights.stays(frame.drop(columns=dropped), key="id", **resized)


@pytest.mark.parametrize(
    ("key", "change"),
    [
        (None, lambda f: f.assign(age=f.age + 1)),
        ("tag", lambda f: f.assign(tag=f.tag.str.upper())),
        ("id", lambda f: f.assign(id=f.id + 5000)),
    ],
)
@pytest.mark.parametrize("redrawn_while_changed", [True, False])
def test_a_redraw_reaches_former_values_and_spellings(key, change, redrawn_while_changed):
    nights, forms = Nights("memory", None), [people(600), change(people(600))]
    forms += [] if redrawn_while_changed else forms[:1]
    for frame in forms:
        nights.stays(frame, key=key)
    resized = {"sizes": "train=0.6,test=0.4", "redraw": "train"}
    nights.run(forms[-1], key=key, **resized)
    assert len(nights.moved) == 120
    nights.stays(forms[-2], key=key, **resized)


@pytest.mark.parametrize("new_rows_first", [True, False])
def test_absent_rows_return_to_a_new_group_key_in_any_order(nights, new_rows_first):
    frame = people(1000).assign(group=lambda f: f.id)
    nights.run(frame, key="id")
    nights.stays(frame[300:], key="id")
    nights.stays(frame[300:], key="group")
    new = people(300, 1000).assign(group=lambda f: f.id - 1000)
    nights.stays(pd.concat([new, frame] if new_rows_first else [frame, new]), key="group")
    assert nights.report.changes.returned == 300


def test_a_former_key_that_became_a_row_number_is_ignored(nights):
    nights.run(grouped(), key="id")
    nights.stays(grouped(), key="uid")
    nights.stays(grouped()[:900], key="uid")
    nights.stays(grouped()[:900], key="tag")
    nights.stays(shuffled(grouped()).assign(id=range(1000)), key="tag")


@pytest.mark.parametrize("shift", [1, -1])
def test_images_whose_names_shift_keep_their_parts_by_their_bytes(tmp_path, out, shift):
    def exported(pictures):
        for label in ("cat", "dog"):
            (folder := tmp_path / f"{pictures[0]}/{label}").mkdir(parents=True)
            for at, picture in enumerate(pictures):
                (folder / f"{at}.jpg").write_bytes(f"\xff\xd8{label}{picture}".encode("latin-1"))
        manifest = ps.split_file(folder.parent, out, by="label")
        assert not manifest.report.changes or not manifest.report.changes.moved
        return {
            (folder.parent / path).read_bytes(): part
            for path, part in on_disk(manifest, "path").items()
        }

    first, second = exported(range(50)), exported(range(shift, 50))
    assert len(second) == 100 - 2 * shift and not moved(first, second)
    assert ps.read_assignment(out).set_index("path").part.to_dict() == on_disk(
        ps.read_manifest(out), "path"
    )


@pytest.mark.parametrize("key", ["id", None])
def test_old_rows_that_get_todays_time_are_conflicts(nights, key):
    frame = people(1000).assign(
        day=lambda f: pd.Timestamp("2025-01-01") + pd.to_timedelta(f.id // 10, "D")
    )
    options = {"key": key, "time": "day", "sizes": "train=rest,test=10d"}
    nights.run(frame, **options)
    touched = frame.assign(day=frame.day.where(frame.id >= 100, frame.day.max()))
    with pytest.raises(ps.StratifyError, match="Conflicts leave out 100 rows"):
        nights.run(touched, **options)
    for night in (touched, touched[::-1]):
        assert len(nights.run(night, **options, tolerance=0.6)) == 900 and not nights.moved


def test_a_long_chain_between_parts_counts_toward_the_limit():
    frame = (
        pd.DataFrame({"id": np.arange(20_000), "y": 0})
        .eval("a = id // 2")
        .eval("b = (id + 1) // 2")
    )
    options = {"by": "y", "key": "id", "together": ["a", "b"]}
    with pytest.raises(ps.StratifyError, match="Conflicts leave out"):
        ps.split(frame, previous=ps.split(frame[::1000], **options), **options)


def test_a_match_that_is_ambiguous_between_parts_is_no_match():
    """Both copies of every row are edited. Only copies that shared a part are recognised."""
    twice = pd.concat([people(400)] * 2, ignore_index=True)
    earlier = ps.split(twice, by="y", duplicates="warn")
    tested = np.isin(np.arange(800), earlier.indices("test"))
    agreeing = int((tested[:400] == tested[400:]).sum())
    later = ps.split(twice.assign(age=-1), by="y", previous=earlier, turnover=1)
    assert 400 < later.report.changes.recognised == 2 * agreeing < 700


def test_a_new_group_of_rows_from_two_parts_stays_out():
    nights, frame = Nights("memory", None), grouped()
    parts = pd.Series(nights.run(frame, key="group"))
    merged = frame.group[[parts.eq("train").idxmax(), parts.eq("test").idxmax()]]
    frame["group"] = frame.group.mask(frame.group.isin(merged), 9999)
    for night in (frame, shuffled(frame)):
        assert len(nights.run(night, key="group")) == 996 and not nights.moved


def test_a_history_says_that_it_is_as_sensitive_as_its_keys():
    split = ps.split(people(10), by="y", key="id")
    assert "sensitive" in type(split).history.__doc__ and "computed back" in split.history.__doc__
