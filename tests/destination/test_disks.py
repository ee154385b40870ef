"""Disks that lack hard links, locks or more, as FUSE and network mounts do."""

import errno
import fcntl
import os
import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest

import prefect_stratify as ps
from helpers import published, table
from prefect_stratify.destination import Destination, attempts
from prefect_stratify.storage import Location, writing

OPTIONS = {"by": "y", "key": "id"}
REFUSALS = {
    "link": (os, errno.EPERM),
    "flock": (fcntl, errno.ENOLCK),
    "fsync": (os, errno.EINVAL),
    "rename": (os, errno.ENOSYS),
}


@pytest.fixture
def without(monkeypatch):
    def take_away(*calls):
        for call in calls:
            module, number = REFUSALS[call]

            def refuse(*_, number=number, **__):
                raise OSError(number, os.strerror(number))

            monkeypatch.setattr(module, call, refuse)

    return take_away


@pytest.mark.parametrize("calls", [["link"], ["flock"], list(REFUSALS)], ids="+".join)
def test_it_publishes_and_the_loser_of_a_commit_splits_again(without, calls, out, monkeypatch):
    without(*calls)
    commit = attempts.Attempt.commit

    def overtaken(attempt, manifest):
        monkeypatch.setattr(attempts.Attempt, "commit", commit)
        ps.split_file(table(100), out, **OPTIONS)
        assert attempt.folder.files(), "the winner cleared away a live attempt"
        commit(attempt, manifest)

    monkeypatch.setattr(attempts.Attempt, "commit", overtaken)
    assert ps.split_file(table(177), out, **OPTIONS).parent == 1
    assert published(out, 1).items() < published(out, 2).items()
    assert sorted(os.listdir(out / "_manifests")) == ["v000001.json", "v000002.json"]
    assert (os.listdir(out / "_attempts"), len(list(out.glob("v*")))) == ([], 2)


def test_without_links_one_of_many_writers_wins(without, tmp_path, monkeypatch):
    without("link")
    folder, rename, meeting = Location(tmp_path), os.rename, threading.Barrier(2)

    def slow_rename(*paths):
        """Waits for a second writer, who would have found no file there either."""
        with pytest.raises(threading.BrokenBarrierError):
            meeting.wait(0.3)
        rename(*paths)

    def wins(name):
        try:
            (folder / "file").claim(name.encode(), folder / f"draft-{name}")
        except FileExistsError:
            return False
        return True

    monkeypatch.setattr(os, "rename", slow_rename)
    with ThreadPoolExecutor(4) as pool:
        winners = [name for name, won in zip("abcd", pool.map(wins, "abcd"), strict=True) if won]
    assert winners == [(tmp_path / "file").read_text()]


def test_without_links_a_run_that_dies_committing_blocks_nothing(without, out, monkeypatch):
    without("link")
    with monkeypatch.context() as patch, pytest.raises(SystemExit):
        patch.setattr(os, "rename", lambda *_: exit())
        ps.split_file(table(100), out, **OPTIONS)
    assert Destination(out).versions() == [] and os.listdir(out / "_manifests")
    monkeypatch.setattr(writing, "_LONGEST_TURN", 0.1)
    assert ps.split_file(table(100), out, **OPTIONS).version == 1
    assert os.listdir(out / "_manifests") == ["v000001.json"]


def test_without_locks_only_an_old_and_overtaken_attempt_is_cleared(without, out, monkeypatch):
    without("flock")
    store = Destination(out)
    for version in (1, 9):
        attempts.Attempt(store, version).__enter__()
    for rows in (100, 110):
        ps.split_file(table(rows), out, **OPTIONS)
    assert len(store.leases.names()) == 2
    monkeypatch.setattr(attempts, "_LONGEST_RUN", timedelta(seconds=-5))
    ps.split_file(table(120), out, **OPTIONS)
    assert [name[:7] for name in store.leases.names()] == ["v000009"]
