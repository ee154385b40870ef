"""A version appears whole or not at all, whoever else is writing."""

import errno
import os
import shutil
import signal
import subprocess
import sys
import time
from contextlib import suppress
from datetime import timedelta

import pytest

import prefect_stratify as ps
from helpers import moved, people, published, table
from independent import on_disk
from prefect_stratify import storage
from prefect_stratify.destination import Destination, attempts
from prefect_stratify.history import comparison
from prefect_stratify.interfaces import pipeline
from runs import DYING_RUN, OPTIONS, assert_tidy, files_in


def test_killed_at_every_stage(tmp_path, out):
    ps.split_file(table(3000), tmp_path / "start", **OPTIONS)
    before, source = published(tmp_path / "start"), tmp_path / "more.parquet"
    table(4000).to_parquet(source)
    seen = set()
    for step, size in [(0, 100), (0, 20_000), *((step, 0) for step in range(1, 40))]:
        shutil.rmtree(out, ignore_errors=True)
        shutil.copytree(tmp_path / "start", out)
        run = subprocess.run(
            [sys.executable, "-B", "-c", DYING_RUN, source, out, str(step), str(size)]
        )
        if run.returncode == 0:
            break
        assert run.returncode == (-signal.SIGXFSZ if size else -signal.SIGKILL)
        visible = published(out)
        seen.add(len(visible))
        assert before.items() <= visible.items()
        assert ps.split_file(source, out, **OPTIONS, keep=1).version == 2
        assert visible.items() <= published(out).items()
        assert_tidy(out)
    assert run.returncode == 0 and step > 8
    assert seen == {3000, 4000}


def test_a_full_disk_at_every_write(out, monkeypatch):
    ps.split_file(table(100), out, **OPTIONS)
    before, write, budget = files_in(out), storage.Sink.write, 0

    def filling(sink, data):
        nonlocal left
        if (left := left - len(data)) < 0:
            raise OSError(errno.ENOSPC, "No space left on device")
        return write(sink, data)

    monkeypatch.setattr(storage.Sink, "write", filling)
    while True:
        left = budget = budget + 1500
        try:
            assert ps.split_file(table(300), out, **OPTIONS).version == 2
            break
        except ps.StratifyError as error:
            assert "No space left" in str(error) and "Free some space" in str(error)
            assert files_in(out) == before
    assert budget > 10_000


@pytest.mark.parametrize("settled", [False, True])
@pytest.mark.parametrize("name", ["t.csv", "t.parquet"])
def test_a_source_rewritten_mid_run_is_not_published(tmp_path, out, monkeypatch, name, settled):
    source, persist = tmp_path / name, pipeline.persist

    def save(frame):
        frame.to_csv(source) if name == "t.csv" else frame.to_parquet(source)

    def rewrite_and_persist(*arguments, **options):
        stat = source.stat()
        save(table(100).replace({"a": "b", "b": "a"}))
        os.utime(source, ns=(stat.st_atime_ns, stat.st_mtime_ns))
        return persist(*arguments, **options)

    save(table(100))
    if settled:
        now = time.time
        monkeypatch.setattr(time, "time", lambda: now() + 60)
    monkeypatch.setattr(pipeline, "persist", rewrite_and_persist)
    with pytest.raises(ps.StratifyError, match="changed while it was being read"):
        ps.split_file(source, out, **OPTIONS)
    assert not out.exists()


def test_four_racing_runs_never_fork_the_history(anywhere, tmp_path):
    # Each run waits until all four have split, so that all four try for version 1.
    racer = """
import glob, sys, time
from prefect_stratify.interfaces import pipeline
source, out = sys.argv[1:]
persist = pipeline.persist
def together(*arguments, **options):
    open(source + ".ready", "w").close()
    while len(glob.glob(source[:-5] + "*.ready")) < 4:
        time.sleep(0.002)
    return persist(*arguments, **options)
pipeline.persist = together
pipeline.split_file(source, out, by="y", key="id")
"""
    runs = []
    for at in range(4):
        table(300, start=37 * at).to_csv(tmp_path / f"{at}.csv", index=False)
        runs.append(
            subprocess.Popen([sys.executable, "-c", racer, tmp_path / f"{at}.csv", anywhere])
        )
    assert [run.wait(100) for run in runs] == [0] * 4
    store, known = Destination(anywhere), {}
    assert [store.manifest(version).parent for version in store.versions()] == [None, 1, 2, 3]
    for version in store.versions():
        parts = published(anywhere, version)
        assert len(parts) == 300 and not moved(known, parts)
        known |= parts
    assert len([name for name in store.root.names() if name.startswith("v")]) == 4
    assert (store.leases.names(), len(store.histories.names())) == ([], 4)


def test_the_loser_of_a_commit_splits_again(anywhere, monkeypatch):
    commit = attempts.Attempt.commit

    def overtaken(attempt, manifest):
        monkeypatch.setattr(attempts.Attempt, "commit", commit)
        ps.split_file(table(100), anywhere, **OPTIONS)
        assert attempt.folder.files(), "the winner cleared away a live attempt"
        commit(attempt, manifest)

    monkeypatch.setattr(attempts.Attempt, "commit", overtaken)
    assert ps.split_file(table(177), anywhere, **OPTIONS).parent == 1
    assert published(anywhere, 1).items() <= published(anywhere, 2).items()


@pytest.mark.parametrize("arrived", [True, False])
@pytest.mark.parametrize("retried", [True, False])
def test_a_commit_whose_answer_is_lost(anywhere, monkeypatch, arrived, retried):
    """The client then gives up, or tries again and may meet its own first try."""
    ps.split_file(table(100), anywhere, **OPTIONS)
    claim = storage.Location.claim

    def unanswered(*arguments):
        if arrived:
            claim(*arguments)
        if not retried:
            raise ConnectionResetError
        claim(*arguments)

    with monkeypatch.context() as patch, suppress(ps.StratifyError):
        patch.setattr(storage.Location, "claim", unanswered)
        assert ps.split_file(table(150), anywhere, **OPTIONS).version == 2
    visible = on_disk(ps.split_file(table(150 if arrived or retried else 100), anywhere, **OPTIONS))
    assert Destination(anywhere).versions() == ([1, 2] if arrived or retried else [1])
    assert visible.items() <= on_disk(ps.split_file(table(200), anywhere, **OPTIONS)).items()


def test_on_s3_only_an_old_and_overtaken_attempt_is_cleared(bucket, monkeypatch):
    store = Destination(f"{bucket}/out")
    for version in (1, 9):
        (attempts.Attempt(store, version).__enter__().folder / "train.csv").write(b"half")
    ps.split_file(table(100), store.root, **OPTIONS)
    ps.split_file(table(110), store.root, **OPTIONS)
    assert len(store.leases.names()) == 2
    monkeypatch.setattr(attempts, "_LONGEST_RUN", timedelta(seconds=-5))
    ps.split_file(table(120), store.root, **OPTIONS)
    assert [name[:7] for name in store.leases.names()] == ["v000009"]
    assert len([name for name in store.root.names() if name.startswith("v000001")]) == 1


def test_a_run_whose_last_version_a_rival_prunes_splits_again(out, monkeypatch):
    def overtaken(*arguments):
        monkeypatch.undo()
        ps.split_file(people(420), out, **OPTIONS, keep=1)
        return real(*arguments)

    ps.split_file(people(400), out, **OPTIONS, keep=1)
    real, before = comparison.scanned, published(out)
    monkeypatch.setattr(comparison, "scanned", overtaken)
    assert ps.split_file(people(400, 30), out, **OPTIONS, keep=1).parent == 2
    assert not moved(before, published(out))
