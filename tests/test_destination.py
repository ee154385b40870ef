"""Versions appear whole or not at all, and nothing is lost."""

import errno
import json
import os
import shutil
import signal
import subprocess
import sys
import time
from contextlib import suppress
from datetime import timedelta
from pathlib import Path

import pandas as pd
import pytest

import prefect_stratify as ps
from helpers import command, moved, published, table
from independent import on_disk
from prefect_stratify import storage
from prefect_stratify.destination import Destination, attempts
from prefect_stratify.interfaces import pipeline

OPTIONS = {"by": "y", "key": "id"}
# Dies at the nth thing that it does to the destination, or once a file passes a size.
DYING_RUN = """
import os, resource, signal, sys
from prefect_stratify import split_file
source, out, step, size = sys.argv[1], sys.argv[2], int(sys.argv[3]), int(sys.argv[4])
def watch(event, arguments):
    global step
    writes = event in ("os.link", "os.remove", "os.rmdir")
    writes |= event == "open" and arguments[1] == "w"
    if writes and str(arguments[0]).startswith(out) and (step := step - 1) == 0:
        os.kill(os.getpid(), signal.SIGKILL)
sys.addaudithook(watch)
if size:
    signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))
split_file(source, out, by="y", key="id", keep=1)
"""


def files_in(folder):
    return sorted(str(path.relative_to(folder)) for path in folder.rglob("*") if path.is_file())


def assert_tidy(out):
    store = Destination(out)
    own = {os.path.basename(os.path.dirname(store.manifest(v).page)) for v in store.versions()}
    assert {path.name for path in out.glob("v*")} == own
    assert {path.name.partition(".")[0] for path in out.glob("_history/*")} == own
    assert not list(out.glob("_attempts/*"))


def test_an_unchanged_run_returns_the_same_version(tmp_path, out):
    for name in ("a.csv", "b.csv"):
        table(100).to_csv(tmp_path / name, index=False)
    first = ps.split_file(tmp_path / "a.csv", out, **OPTIONS)
    before = files_in(out)
    assert ps.split_file(tmp_path / "b.csv", out, **OPTIONS) == first
    assert ps.split_file(tmp_path / "b.csv", out, **OPTIONS, tolerance=0.5) == first
    assert files_in(out) == sorted([*before, "_marks/v000001.verified"])
    converted = ps.split_file(tmp_path / "b.csv", out, **OPTIONS, format="parquet")
    assert (converted.version, converted.report.changes.kept) == (2, 100)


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


@pytest.mark.parametrize("rows", [120, 150])
@pytest.mark.parametrize(
    "pattern", ["_history/v000001*", "_history/v000002*", "_manifests/*2.json"]
)
@pytest.mark.parametrize("damage", ["delete", "flip"])
def test_damage_never_restarts_silently(out, rows, pattern, damage):
    ps.split_file(table(100), out, **OPTIONS)
    ps.split_file(table(120), out, **OPTIONS)
    (file,) = out.glob(pattern)
    data = file.read_bytes()
    file.unlink() if damage == "delete" else file.write_bytes(data[:-1] + bytes([data[-1] ^ 1]))
    with pytest.raises(ps.StratifyError, match=r"(missing|corrupt|damaged).*`restart`"):
        ps.split_file(table(rows), out, **OPTIONS)
    assert ps.split_file(table(rows), out, **OPTIONS, restart=True).version == 3
    assert ps.split_file(table(200), out, **OPTIONS).parent == 3
    assert len(published(out, 1)) == 100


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


@pytest.fixture(params=["local", "s3"])
def anywhere(request, out):
    return str(out) if request.param == "local" else f"{request.getfixturevalue('bucket')}/out"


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


def test_a_lost_latest_manifest_is_not_covered_by_the_one_before(out):
    for rows in (100, 120):
        ps.split_file(table(rows), out, **OPTIONS)
    (out / "_manifests" / "v000002.json").unlink()
    with pytest.raises(ps.StratifyError, match=r"v000002\.json is missing"):
        ps.read_split(out, "test")
    assert len(ps.read_split(out, "test", 1)) == 20


def test_history_lists_what_it_can(out):
    for rows in (100, 120):
        ps.split_file(table(rows), out, **OPTIONS)
    (out / "_manifests" / "v000002.json").write_text("{")
    ps.split_file(table(130), out, **OPTIONS, restart=True)
    run = command("history", out)
    first, second, third = run.stdout.splitlines()[1:]
    assert run.returncode == 0 and "100" in first and "damaged" in second and "restart" in third


def test_only_the_latest_version_can_be_restored(out):
    first = ps.split_file(table(100), out, **OPTIONS)
    ps.split_file(table(120), out, **OPTIONS)
    os.remove(first.parts["test"].files[0].path)
    with pytest.raises(ps.StratifyError, match="only the latest version"):
        ps.read_split(out, "test", 1)


@pytest.mark.parametrize("edit", [b"id,y,x,zip\n1,a,0.5,7\n", b'"\xff\x00'])
def test_editing_one_part_leaves_another_as_published(out, edit):
    frame = table(100).assign(zip="7")
    frame.loc[ps.split(frame, **OPTIONS).indices("train")[0], "zip"] = "007"
    train = ps.split_file(frame, out, **OPTIONS, format="csv").parts["train"].path
    before = ps.read_split(out, "test")
    os.remove(train)
    Path(train).write_bytes(edit)
    pd.testing.assert_frame_equal(ps.read_split(out, "test"), before)
    assert set(before.zip) == {"7"}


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


@pytest.mark.parametrize("format", ["parquet", "csv"])
def test_a_deleted_part_is_written_again(anywhere, format):
    first = ps.split_file(table(100), anywhere, **OPTIONS, format=format)
    before = published(anywhere)
    Destination(anywhere).file(first.parts["test"].files[0].path).remove()
    with pytest.raises(ps.StratifyError, match="missing"):
        ps.read_split(anywhere, "test")
    assert ps.split_file(table(100), anywhere, **OPTIONS, format=format) == first
    assert published(anywhere) == before


def test_an_edited_part_is_refused_and_not_overwritten(out):
    path = ps.split_file(table(100), out, **OPTIONS, format="csv").parts["test"].path
    assert not os.stat(path).st_mode & 0o222
    os.chmod(path, 0o644)
    with open(path, "a") as part:
        part.write("1000,a,0\n")
    with pytest.raises(ps.StratifyError, match="not as it was published"):
        ps.read_split(out, "test")
    assert ps.split_file(table(100), out, **OPTIONS, format="csv").version == 2
    assert pd.read_csv(path).id.max() == 1000


def test_keep_prunes_only_its_own_data_files(out):
    first = ps.split_file(table(100), out, **OPTIONS)
    notes = [out / "notes.txt", out / first.parts["test"].path / "notes.txt"]
    for note in notes:
        note.write_text("mine")
    before = published(out)
    for rows in (50, 60, 200):
        ps.split_file(table(rows), out, **OPTIONS, keep=2)
    with pytest.raises(ps.StratifyError, match=r"Version 1 .* pruned"):
        ps.read_split(out, "test", 1)
    assert len(list(out.glob("v*/train.parquet"))) == 2 and all(note.exists() for note in notes)
    assert before.items() <= published(out).items()
    lines = command("history", out).stdout.splitlines()
    assert [line.endswith("pruned") for line in lines[1:]] == [True, True, False, False]
    assert lines[4].split()[3:7] == ["200", "100", "100", "0"]


def test_an_edited_manifest_cannot_make_keep_delete_other_files(out, tmp_path):
    ps.split_file(table(100), out, **OPTIONS, format="csv")
    ps.split_file(table(110), out, **OPTIONS, format="csv")
    (tmp_path / "mine.csv").write_text("mine")
    file = out / "_manifests" / "v000001.json"
    stored = json.loads(file.read_text())
    stored["parts"]["train"]["files"][0]["path"] = "../mine.csv"
    file.write_text(json.dumps(stored))
    with pytest.raises(ps.StratifyError, match="not its own"):
        ps.split_file(table(110), out, **OPTIONS, format="csv", keep=1)
    assert (tmp_path / "mine.csv").exists()


def test_a_destination_can_be_moved(tmp_path):
    ps.split_file(table(100), tmp_path / "a [1]", **OPTIONS)
    before = published(tmp_path / "a [1]")
    there = (tmp_path / "a [1]").rename(tmp_path / "b*")
    assert ps.split_file(table(150), there, **OPTIONS).parts["test"].path.startswith(str(there))
    assert before.items() <= published(there).items()


def test_s3_as_source_and_destination(s3, bucket):
    for at in range(3):
        s3.pipe(f"{bucket}/in/day={at}/t.parquet", table(100, 100 * at).to_parquet())
    s3.pipe(f"{bucket}/t.csv", table(300).to_csv(index=False).encode())
    for version, source in enumerate(["in", "in/*/*.parquet", "t.csv"], 1):
        ps.split_file(f"{bucket}/{source}", f"{bucket}/out", **OPTIONS)
        assert published(f"{bucket}/out") == published(f"{bucket}/out", 1)
        assert ("day" in ps.read_split(f"{bucket}/out", "test")) == (version < 3)
    with pytest.raises(ps.StratifyError, match="bucket"):
        ps.split_file(table(100), f"{bucket}-none/out", **OPTIONS)


def test_a_later_format_asks_for_an_upgrade(out):
    ps.split_file(table(100), out, **OPTIONS)
    (out / "_manifests" / "v000001.json").write_text('{"format_version": 4}')
    with pytest.raises(ps.StratifyError, match="Upgrade"):
        ps.split_file(table(100), out, **OPTIONS, restart=True)
