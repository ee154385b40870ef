"""A rollback restores data, never moves a key, and is a commit like any other."""

import shutil
import signal
import subprocess
import sys

import pandas as pd
import pytest

import prefect_stratify as ps
from helpers import ROOT, command, days, moved, people, table
from independent import bytes_at, on_disk
from prefect_stratify.destination import attempts
from runs import DYING_RUN, OPTIONS, assert_tidy, files_in


def contents(manifest):
    return [bytes_at(file.path) for file in manifest.files()]


@pytest.mark.parametrize("format", ["parquet", "csv", "jsonl", "assignment"])
def test_the_old_parts_come_back_and_later_keys_keep_theirs(anywhere, format):
    job = {**OPTIONS, "format": format}
    good = ps.split_file(people(300), anywhere, **job)
    bad = ps.split_file(people(800, 100), anywhere, **job)
    restored = ps.rollback(anywhere, 1)
    assert (restored.version, restored.parent, restored.restores) == (3, 2, 1)
    assert contents(restored) == contents(good) and restored == ps.read_manifest(anywhere)
    assert restored.report.changes.model_dump() == {
        "kept": 200,
        "new": 0,
        "returned": 100,
        "gone": 600,
    }
    assert ps.rollback(anywhere, 1) == ps.split_file(people(300), anywhere, **job) == restored

    before = on_disk(good) | on_disk(bad)
    later = ps.split_file(people(900), anywhere, keep=1, **job)
    assert later.report.changes.model_dump() == {"kept": 300, "new": 0, "returned": 600, "gone": 0}
    assert on_disk(later) == before and not later.report.warnings


def test_pruning_the_original_leaves_the_restored_version_whole(out):
    good = on_disk(ps.split_file(people(300), out, **OPTIONS))
    ps.split_file(people(400), out, **OPTIONS)
    ps.rollback(out, 1)
    assert on_disk(ps.split_file(people(300), out, keep=1, **OPTIONS)) == good


def test_the_next_run_compares_with_the_restored_target_and_columns(out):
    ps.split_file(people(300), out, **OPTIONS)
    broken = people(300).assign(y="a").drop(columns="age")
    ps.split_file(broken, out, accept=2, **OPTIONS)
    assert not ps.rollback(out, 1).report.warnings
    with pytest.raises(ps.StratifyError, match=r"only one.*accept=4"):
        ps.split_file(broken, out, accept=2, **OPTIONS)


def test_without_a_key_across_a_dropped_column(out):
    first = on_disk(ps.split_file(people(300), out, by="y"))
    second = on_disk(ps.split_file(people(400).drop(columns="age"), out, by="y"))
    assert on_disk(ps.rollback(out, 1)) == first
    assert not moved(second, on_disk(ps.split_file(people(450), out, by="y")))
    assert not moved(second, on_disk(ps.split_file(people(500).drop(columns="age"), out, by="y")))


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ({"keep": 1}, "it was pruned"),
        ({"key": "tag"}, "`key` has changed from 'id' to 'tag'"),
        ({"sizes": "train=0.7,valid=0.1,test=0.2"}, "the parts have become"),
        ({"sizes": "train=0.6,test=0.4", "redraw": "train"}, "of its rows have changed part"),
        ({"seed": 1, "restart": True}, "of its rows have changed part"),
    ],
)
def test_a_rollback_is_refused_with_what_can_be_done_instead(out, change, reason):
    ps.split_file(people(300), out, **OPTIONS)
    ps.split_file(people(330), out, **OPTIONS | change)
    before = [name for name in files_in(out) if "_marks" not in name]
    with pytest.raises(ps.StratifyError, match=f"{reason}.*mend the source and split again"):
        ps.rollback(out, 1)
    assert [name for name in files_in(out) if "_marks" not in name] == before


def test_rows_that_aged_or_that_moved_after_an_edit_are_not_put_back(tmp_path):
    options = {"time": "ts", "sizes": "train=rest,test=10d", "key": "id"}
    for count in (100, 101):
        ps.split_file(days(count), tmp_path / "aged", **options)
    edited = people(300).assign(age=0)
    ps.split_file(people(300), tmp_path / "edited", by="y")
    ps.split_file(edited, tmp_path / "edited", by="y")
    ps.split_file(edited, tmp_path / "edited", by="y", sizes="train=0.7,test=0.3", redraw="train")
    for name, rows in (("aged", 10), ("edited", 30)):
        with pytest.raises(ps.StratifyError, match=f"{rows} of its rows have changed part"):
            ps.rollback(tmp_path / name, 1)


@pytest.mark.parametrize(
    ("version", "words"), [(7, "no version 7"), (0, "no version 0"), ("1", "whole")]
)
def test_a_version_that_there_is_not(out, version, words):
    ps.split_file(people(100), out, **OPTIONS)
    with pytest.raises(ps.StratifyError, match=words):
        ps.rollback(out, version)


def test_a_damaged_version_is_not_restored(out):
    first = ps.split_file(people(300), out, format="csv", **OPTIONS)
    ps.split_file(people(400), out, format="csv", **OPTIONS)
    path = out / first.parts["test"].path
    path.chmod(0o644)
    path.write_bytes(path.read_bytes().replace(b"note", b"nope"))
    with pytest.raises(ps.StratifyError, match="missing or damaged"):
        ps.rollback(out, 1)


@pytest.mark.parametrize("name", ["keyed", "keyless"])
@pytest.mark.parametrize("format", [1, 2])
def test_a_version_of_an_old_format(out, format, name):
    shutil.copytree(ROOT / "tests" / "stored" / f"format-{format}" / name, out)
    first, second = (on_disk(ps.read_manifest(out, version)) for version in (1, 2))
    restored = ps.rollback(out, 1)
    assert on_disk(restored) == first and restored.report.changes.returned == 5
    assert ps.diff(out, 2, 3).gone == len(second.keys() - first.keys())
    assert on_disk(ps.rollback(out, 2)) == second


def test_killed_at_every_stage(tmp_path, out):
    for rows in (300, 400):
        ps.split_file(table(rows), tmp_path / "start", **OPTIONS)
    dying = (
        DYING_RUN.rpartition("split_file(")[0].replace("split_file", "rollback")
        + "rollback(out, 1)"
    )
    seen = set()
    for step in range(1, 30):
        shutil.rmtree(out, ignore_errors=True)
        shutil.copytree(tmp_path / "start", out)
        run = subprocess.run([sys.executable, "-B", "-c", dying, "", out, str(step), "0"])
        if run.returncode == 0:
            break
        assert run.returncode == -signal.SIGKILL
        seen.add(len(on_disk(ps.read_manifest(out))))
        assert ps.rollback(out, 1).version == ps.split_file(table(300), out, **OPTIONS).version == 3
        assert_tidy(out)
    assert run.returncode == 0 and seen == {300, 400}


@pytest.mark.parametrize("keep", [None, 1])
def test_a_run_that_publishes_first(anywhere, monkeypatch, keep):
    first, commit = ps.split_file(table(300), anywhere, **OPTIONS), attempts.Attempt.commit
    ps.split_file(table(400), anywhere, **OPTIONS)

    def overtaken(attempt, manifest):
        monkeypatch.setattr(attempts.Attempt, "commit", commit)
        ps.split_file(table(500), anywhere, keep=keep, **OPTIONS)
        commit(attempt, manifest)

    monkeypatch.setattr(attempts.Attempt, "commit", overtaken)
    if keep:
        with pytest.raises(ps.StratifyError, match="pruned"):
            ps.rollback(anywhere, 1)
    else:
        restored = ps.rollback(anywhere, 1)
        assert (restored.parent, restored.report.changes.gone) == (3, 200)
        assert on_disk(restored) == on_disk(first)


def test_the_commands(out):
    first = ps.split_file(people(300), out, **OPTIONS)
    ps.split_file(pd.concat([people(300), people(50, 900)]), out, **OPTIONS)
    assert "Version 3." in command("rollback", out, 1, "--direct").stdout
    assert command("history", out).stdout.endswith("rollback to version 1\n")
    assert "300 rows are still here, 0 new, 50 gone" in command("diff", out, 2, 3).stdout
    assert command("path", out, "test", "--version", 1).stdout == f"{first.parts['test'].path}\n"
    refused = command("rollback", out, 9, "--direct")
    assert (refused.returncode, refused.stderr.count("\n")) == (2, 1)
