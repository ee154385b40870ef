"""`diff` and `which` tell what happened between versions, as their published files show it."""

from collections import Counter
from itertools import permutations

import pandas as pd
import pytest

import prefect_stratify as ps
from helpers import command, days, moved, people
from independent import on_disk

REDRAWN = {"sizes": "train=0.6,test=0.4", "redraw": "train"}


def assert_diffs_match(out, files):
    for first, second in permutations(files, 2):
        old, new, changes = files[first], files[second], ps.diff(out, first, second)
        stayed = old.keys() & new.keys()
        assert (changes.kept, changes.gone) == (len(stayed), len(old) - len(stayed))
        assert changes.new + changes.returned == len(new) - len(stayed)
        moves = {(a, b): n for a, entered in changes.moves.items() for b, n in entered.items()}
        assert moves == Counter((old[row], new[row]) for row in moved(old, new))
        assert changes.moved == sum(moves.values())


def played(out, nights, **options):
    manifests = (ps.split_file(rows, out, by="y", **options | change) for rows, change in nights)
    return {manifest.version: on_disk(manifest, "tag") for manifest in manifests}


@pytest.mark.parametrize("keep", [None, 1])
@pytest.mark.parametrize("key", ["id", None])
def test_any_two_versions_through_edits_and_a_redraw(out, key, keep):
    edited = people(500, 50).assign(age=lambda f: f.age.where(f.id % 5 > 0, -1))
    nights = [(people(400), {}), (people(450, 30), {}), (edited, {}), (edited, REDRAWN)]
    assert_diffs_match(out, played(out, nights, key=key, keep=keep))
    assert ps.diff(out, 1, 2) == ps.read_manifest(out, 2).report.changes
    assert ps.diff(out, 1, 4).options["sizes"][1] == {"train": 0.6, "test": 0.4}
    assert ps.diff(out, 3, 3).model_dump() == {"kept": 500, "new": 0, "returned": 0, "gone": 0}


@pytest.mark.parametrize("keep", [None, 1])
def test_across_a_change_of_key(out, keep):
    nights = [
        (people(400), {}),
        (people(450), {"key": "tag"}),
        (people(500, 20), {"key": "tag", **REDRAWN}),
    ]
    assert_diffs_match(out, played(out, nights, key="id", keep=keep))


def test_across_a_restart_and_from_groups_to_rows(out):
    rows = people(480).assign(group=lambda f: f.id // 4)
    nights = [
        (rows[:400], {}),
        (rows[:440], {"seed": 1, "restart": True}),
        (rows, {"seed": 1, "key": "id"}),
    ]
    assert_diffs_match(out, played(out, nights, key="group"))


def test_rows_that_came_back_and_columns_that_went(out):
    nights = [
        (people(400), {}),
        (people(350), {}),
        (people(360), {}),
        (people(450).drop(columns="age"), {}),
    ]
    played(out, nights, key="id")
    changes = ps.diff(out, 2, 4)
    assert (changes.returned, changes.new, changes.columns) == (50, 50, {"age": ("int64", None)})


def test_which_lists_every_part_or_one_versions(out):
    nights = [(people(300), {}), (people(310), {}), (people(310), REDRAWN), (people(320), REDRAWN)]
    files = played(out, nights, key="tag", keep=1)
    key = min(moved(files[1], files[3]))
    assert (
        command("which", out, key).stdout
        == f"{key}\ttest\tsince version 3\ttrain in versions 1 to 2\n"
    )
    assert command("which", out, key, "--version", 2).stdout == f"{key}\ttrain\tsince version 1\n"
    assert command("which", out, "note 315", "--version", 2).returncode == 2
    assert "pruned" in command("path", out, "test", "--version", 1).stderr


@pytest.mark.parametrize("format", ["csv", "parquet", "jsonl"])
def test_several_parts_are_read_as_one_table(out, format):
    ps.split_file(people(300), out, by="y", folds=3, format=format)
    names = ["fold_2", "fold_0"]
    each = pd.concat([ps.read_split(out, name) for name in names], ignore_index=True)
    assert ps.read_split(out, names).reset_index(drop=True).equals(each)
    with pytest.raises(ps.StratifyError, match="No part is named"):
        ps.read_split(out, [])


@pytest.mark.parametrize("keep", [None, 1])
def test_across_a_change_of_key_and_then_of_its_values(out, keep):
    offset = people(400).assign(id=lambda f: f.id + 9000)
    nights = [(people(400), {"key": "tag"}), (people(400), {}), (offset, REDRAWN)]
    assert_diffs_match(out, played(out, nights, key="id", keep=keep))


def test_rows_that_fall_into_the_gap_are_gone(out):
    options = {"time": "ts", "sizes": "train=rest,test=10d", "gap": "3d", "key": "id"}
    assert_diffs_match(out, played(out, [(days(count), {}) for count in (60, 65)], **options))


def test_a_new_key_keeps_the_version_since_which_a_row_has_had_its_part(out):
    played(out, [(people(300), {}), (people(350), {}), (people(360), {"key": "tag"})], key="id")
    assert ps.read_assignment(out).since.value_counts().to_dict() == {1: 300, 2: 50, 3: 10}
