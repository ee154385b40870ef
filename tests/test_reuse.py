"""A night costs what changed, and gives what writing everything again would."""

import errno
import os
import re
import shutil
import signal
import subprocess
import sys
import tempfile
from collections import Counter
from contextlib import nullcontext
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import patch

import duckdb
import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

import prefect_stratify as ps
from helpers import people, unordered
from independent import on_disk, rows_in
from prefect_stratify.destination import Destination, attempts, reuse, stamps
from prefect_stratify.storage import Location
from prefect_stratify.tables import readers
from prefect_stratify.tables.sources.common import file_source as files
from relay import relay
from test_destination import DYING_RUN, OPTIONS, assert_tidy

ROWS = 60
sql = duckdb.connect().sql


@pytest.fixture(autouse=True)
def settled(monkeypatch):
    """Source files count as old at once, so that their stamps are trusted."""
    monkeypatch.setattr(files, "_SETTLED", 0)


def day(number, rows=ROWS):
    return people(rows, number * rows).reset_index(drop=True)


def heavy_day(number, rows=5000):
    noise = np.random.default_rng(number).normal(size=(12, rows))
    return day(number, rows).assign(**{f"x{at}": each for at, each in enumerate(noise)})


def add(folder, *numbers, make=day):
    folder.mkdir(exist_ok=True)
    for number in numbers:
        make(number).to_parquet(folder / f"{number:02}.parquet")


@pytest.fixture
def days(tmp_path):
    add(tmp_path / "days", 0, 1, 2)
    return tmp_path / "days"


def inodes(manifest):
    return {os.stat(file.path).st_ino for file in manifest.files()}


def contents(manifest):
    return {part: unordered(rows_in(manifest, part)) for part in manifest.parts}


def rows_at(*folders, where="true"):
    """As a tool that knows nothing of manifests finds them."""
    patterns = [f"{folder}/*.parquet" for folder in folders]
    query = f"select * from read_parquet({patterns}, union_by_name = true) where {where}"
    return Counter(sql(query).fetchall())


def assert_holds(manifest, source, where="true"):
    parts = (part.path for part in manifest.parts.values())
    assert rows_at(*parts) == rows_at(source, where=where)


def afresh(source, out, **options):
    """The next version, with every source file hashed and every part's file written."""
    with patch.object(reuse, "reader_names", lambda _: []), patch.object(files, "_SETTLED", 10**18):
        return ps.split_file(source, out, **options)


class Nights:
    def __init__(self, folder):
        self.folder, self.frames, self.next = folder, {}, 0
        self.options = {"turnover": 1}
        folder.mkdir()
        for _ in range(5):
            self.append(0)

    def save(self, name, frame):
        self.frames[name] = frame
        frame.to_parquet(self.folder / f"{name}.parquet")

    def pick(self, at):
        return sorted(self.frames)[at % len(self.frames)]

    def append(self, at, name=None):
        self.next += 1
        self.save(name or f"day{self.next:02}", day(self.next))

    def insert(self, at):
        self.append(at, f"{self.pick(at)}-{self.next}" if at else f"a{99 - self.next}")

    def edit(self, at):
        frame = self.frames[self.pick(at)]
        self.save(self.pick(at), frame.assign(income=frame.income + (frame.index == at)))

    def shuffle(self, at):
        self.save(self.pick(at), self.frames[self.pick(at)][::-1].reset_index(drop=True))

    def copy(self, at):
        self.save(f"{self.pick(at)}-copy", self.frames[self.pick(at)])

    def delete(self, at):
        if len(self.frames) > 2:
            del self.frames[name := self.pick(at)]
            (self.folder / f"{name}.parquet").unlink()

    def new_column(self, at):
        self.save(self.pick(at), self.frames[self.pick(at)].assign(extra=at + 0.5))

    def where(self, at):
        self.options["where"] = [None, "age > 25", "id > 150", "id > 160"][at % 4]

    def keep(self, at):
        self.options["keep"] = 1 + at % 2
        self.append(at)


CHANGES = ["append", "insert", "edit", "shuffle", "copy", "delete", "new_column", "where", "keep"]


@settings(max_examples=10)
@given(
    changes=st.lists(
        st.tuples(st.sampled_from(CHANGES), st.integers(0, 7)), min_size=2, max_size=5
    ),
    key=st.sampled_from(["id", None]),
    few_files=st.sampled_from([200, 4]),  # with 4, several source files share a shard
)
@example(changes=[(name, 2) for name in CHANGES] + [("where", 3)], key="id", few_files=200)
@example(changes=[(name, 0) for name in reversed(CHANGES)], key="id", few_files=4)
def test_reuse_gives_the_rows_and_parts_of_a_fresh_write(changes, key, few_files):
    with tempfile.TemporaryDirectory() as folder, patch.object(reuse, "_FEW_FILES", few_files):
        nights, out, twin = Nights(Path(folder, "days")), Path(folder, "out"), Path(folder, "twin")
        last, seen = None, {}
        for change, at in [("where", 0), ("append", 0), *changes]:
            getattr(nights, change)(at)
            options = {"by": "y", "key": key, **nights.options}
            ours = ps.split_file(nights.folder, out, **options)
            theirs = afresh(nights.folder, twin, **options)
            assert (ours.version, ours.content_hash) == (theirs.version, theirs.content_hash)
            assert contents(ours) == contents(theirs)
            assert_holds(ours, nights.folder, options["where"] or "true")
            if last and len(seen) == 1:
                assert inodes(last) < inodes(ours), "nothing was reused, so nothing was tested"
            last, seen[ours.version] = ours, (ours, contents(ours))
        for manifest, rows in list(seen.values())[-nights.options.get("keep", 0) :]:
            assert contents(manifest) == rows


@pytest.mark.parametrize(
    ("old", "new"),
    [("1", "2.5"), ("1", "007"), ("1.500", "2.25"), ("2025-01-02", "soon"), ("", "3")],
)
def test_a_new_text_file_may_change_how_old_ones_are_typed(tmp_path, out, old, new):
    for number, cell in enumerate([old, old, new]):
        day(number).assign(cell=cell).to_csv(tmp_path / f"{number}.csv", index=False)
        ours = ps.split_file(tmp_path / "*.csv", out, **OPTIONS, format="parquet")
        theirs = afresh(tmp_path / "*.csv", tmp_path / "twin", **OPTIONS, format="parquet")
        assert contents(ours) == contents(theirs)


def test_a_file_moved_to_another_hive_folder_takes_its_value(tmp_path, out):
    for number, shop in enumerate("ab"):
        add(tmp_path / f"shop={shop}", number)
    ps.split_file(tmp_path / "shop=*" / "*.parquet", out, **OPTIONS)
    (tmp_path / "shop=b").rename(tmp_path / "shop=c")
    manifest = ps.split_file(tmp_path / "shop=*" / "*.parquet", out, **OPTIONS)
    assert {row["shop"] for row in rows_in(manifest, "test")} == {"a", "c"}


@pytest.mark.parametrize("number", [0, 5, 12])
def test_a_night_links_the_old_files_and_adds_little(tmp_path, out, number):
    def stored():
        found = (f.stat() for f in out.rglob("*") if f.is_file() and f.parent.name != "_history")
        return sum({each.st_ino: each.st_size for each in found}.values())

    source = tmp_path / "days"
    add(source, *{*range(1, 12)} - {number}, make=heavy_day)
    first, before = ps.split_file(source, out, **OPTIONS), stored()
    add(source, number, make=heavy_day)
    second = ps.split_file(source, out, **OPTIONS)
    assert inodes(first) < inodes(second) and len(inodes(second) - inodes(first)) == 2
    assert stored() - before <= 3 * (source / f"{number:02}.parquet").stat().st_size
    assert not any(os.stat(file.path).st_mode & 0o222 for file in second.files())


def test_without_links_the_files_are_copied(days, out, monkeypatch):
    def unlinkable(*arguments, **options):
        raise OSError(errno.EPERM, "Operation not permitted")

    first = ps.split_file(days, out, **OPTIONS)
    add(days, 3)
    monkeypatch.setattr(os, "link", unlinkable)
    second = ps.split_file(days, out, **OPTIONS)
    assert not inodes(first) & inodes(second)
    assert_holds(second, days)


@pytest.mark.parametrize("damage", ["flip", "truncate", "delete", "swap", "touch"])
@pytest.mark.parametrize("night", [[3], []])
def test_only_files_that_are_as_published_are_reused(days, out, damage, night):
    first = ps.split_file(days, out, **OPTIONS)
    path, other = (Path(first.parts[part].files[1].path) for part in ("test", "train"))
    data, before, others = path.read_bytes(), on_disk(first), inodes(first) - {path.stat().st_ino}
    path.chmod(0o644)
    if damage == "delete":
        path.unlink()
    else:
        flipped = data[:40] + bytes([data[40] ^ 1]) + data[41:]
        written = {"flip": flipped, "truncate": data[:-1], "swap": other.read_bytes()}
        path.write_bytes(written.get(damage, data))
    add(days, *night)
    second = ps.split_file(days, out, **OPTIONS)
    assert_holds(second, days)
    assert before.items() <= on_disk(second).items() and others < inodes(second)
    assert Path(second.parts["test"].files[1].path).read_bytes() == data
    if damage != "delete":
        assert (path.stat().st_ino in inodes(second)) == (damage == "touch")


@pytest.mark.parametrize("night", [[3], []])
def test_a_part_that_a_power_cut_emptied_is_written_again(days, out, night):
    path = Path(ps.split_file(days, out, **OPTIONS).parts["test"].files[1].path)
    before = path.stat()
    path.chmod(0o644)
    path.write_bytes(bytes(before.st_size))
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    add(days, *night)
    second = ps.split_file(days, out, **OPTIONS)
    assert second.version == 2 and before.st_ino not in inodes(second)
    assert_holds(second, days)


@pytest.mark.parametrize("second_night", [[3], []])
def test_a_parts_file_is_read_once_and_then_trusted(days, out, monkeypatch, second_night):
    def counting(file):
        read[os.stat(file.path).st_ino] += 1
        return checksum(file)

    read, checksum = Counter(), stamps._checksum
    monkeypatch.setattr(stamps, "_checksum", counting)
    for night in ([], second_night, [], [4], [], []):
        add(days, *night)
        latest = ps.split_file(days, out, **OPTIONS)
    assert read == dict.fromkeys(inodes(latest), 1)


def test_a_folder_whose_entries_have_no_inode_as_on_windows(days, out, monkeypatch):
    class Entry:
        def __init__(self, entry):
            self.name, self.path, self.is_dir = entry.name, entry.path, entry.is_dir

        def stat(self):
            real = os.stat(self.path)
            names = ("st_mode", "st_size", "st_ctime_ns", "st_mtime_ns")
            return SimpleNamespace(st_ino=0, **{name: getattr(real, name) for name in names})

        def __fspath__(self):
            return self.path

    scandir = os.scandir
    with monkeypatch.context() as patch:
        patch.setattr(os, "scandir", lambda path: nullcontext(list(map(Entry, scandir(path)))))
        manifest = ps.split_file(days, out, **OPTIONS)
    assert_holds(manifest, days)


@pytest.mark.parametrize("trusted", [True, False])
def test_an_edit_that_keeps_size_and_time_is_seen(days, out, monkeypatch, trusted):
    def save(income):
        day(1).assign(income=income).to_parquet(path, compression=None)

    def hashing(ranges):
        hashed.update(each[0].name for each in ranges)
        return hash_ranges(ranges)

    path, hashed, hash_ranges = days / "01.parquet", set(), files.hash_ranges
    monkeypatch.setattr(files, "_SETTLED", 0 if trusted else 10**12)
    save(1.5)
    ps.split_file(days, out, **OPTIONS)
    before = path.stat()
    save(2.5)
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert (path.stat().st_size, path.stat().st_ino) == (before.st_size, before.st_ino)
    monkeypatch.setattr(files, "hash_ranges", hashing)
    assert_holds(ps.split_file(days, out, **OPTIONS), days)
    assert hashed == ({path.name} if trusted else set(os.listdir(days)))


def test_a_night_killed_at_every_stage(tmp_path, out):
    # One interpreter forks each run, as starting it costs more than a run does.
    setup, _, run = DYING_RUN.partition("source, out, step, size =")
    forking = f"""{setup}
for sys.argv[3] in sys.stdin:
    if not (child := os.fork()):
        exec({"source, out, step, size =" + run!r})
        os._exit(0)
    print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), flush=True)
"""
    source, start, seen = tmp_path / "days", tmp_path / "start", set()
    add(source, 0)
    before = on_disk(ps.split_file(source, start, **OPTIONS))
    add(source, 1)
    line = [sys.executable, "-B", "-c", f"import pandas\n{forking}", source, out, "0", "0"]
    with subprocess.Popen(line, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as runs:
        for step in range(1, 60):
            shutil.rmtree(out, ignore_errors=True)
            shutil.copytree(start, out)
            old = inodes(Destination(out).manifest())
            print(step, file=runs.stdin, flush=True)
            if (code := int(runs.stdout.readline())) == 0:
                break
            assert code == -signal.SIGKILL
            visible = on_disk(Destination(out).manifest())
            seen.add(len(visible))
            assert before.items() <= visible.items()
            manifest = ps.split_file(source, out, **OPTIONS, keep=1)
            assert manifest.version == 2 and old < inodes(manifest)
            assert_holds(manifest, source)
            assert_tidy(out)
    assert code == 0 and seen == {ROWS, 2 * ROWS}


@pytest.mark.parametrize(
    ("owner", "step", "remote"),
    [
        (Location, "copy_to", False),
        (Location, "copy_to", True),
        (attempts.Attempt, "commit", False),
    ],
)
def test_a_rival_prunes_the_version_being_reused(request, tmp_path, out, owner, step, remote):
    def overtaken(*arguments):
        if next(turns, None):
            rivals.append(ps.split_file(source / "0[02].parquet", out, **OPTIONS, keep=1))
        return original(*arguments)

    out = f"{request.getfixturevalue('bucket')}/out" if remote else out
    source, original, turns, rivals = tmp_path / "days", getattr(owner, step), iter([True]), []
    add(source, 0, 1, 2)
    before = on_disk(ps.split_file(source / "00.parquet", out, **OPTIONS))
    with patch.object(owner, step, overtaken):
        last = ps.split_file(source, out, **OPTIONS)
    assert (last.version, last.parent) == (3, 2) and Destination(out).marked(1, "pruned")
    assert before.items() < on_disk(rivals[0]).items() < on_disk(last).items()
    assert sorted(on_disk(last)) == list(range(3 * ROWS))


def test_on_s3_a_night_moves_only_what_is_new(s3, bucket):
    def watch(request):
        if request.command == "PUT" and ".parquet/" in request.path:
            sent.append(len(request.body))
        elif request.command == "GET" and request.path.endswith(".parquet"):
            fetched[request.path.split("/", 2)[2]] += len(request.forward()[2])

    def night(*numbers):
        for number in numbers:
            s3.pipe(f"{bucket}/in/{number}.parquet", heavy_day(number, 20_000).to_parquet())
        options = {"endpoint_url": front.url}
        return ps.split_file(f"{bucket}/in", f"{bucket}/out", storage_options=options, **OPTIONS)

    sent, fetched = [], Counter()
    with relay(os.environ["AWS_ENDPOINT_URL"]) as front:
        first = night(0, 1, 2)
        front.rule = watch
        second = night(3)
    size = s3.size(f"{bucket}/in/3.parquet")
    # It is hashed, sampled and written.
    assert size <= fetched.pop("in/3.parquet") < 3.2 * size
    # `id` and `y` are a twentieth of a file, and a footer is fetched as 64 KB.
    assert sorted(fetched) == [f"in/{number}.parquet" for number in range(3)]
    assert max(fetched.values()) < size / 8
    assert size / 2 < sum(sent) < 1.3 * size
    for part in first.parts:
        old, new = ([s3.cat(f.path) for f in each.parts[part].files] for each in (first, second))
        assert old == new[:-1]


def test_on_s3_an_edited_file_is_not_reused(s3, bucket, days):
    file = ps.split_file(days, f"{bucket}/out", **OPTIONS).parts["test"].files[0]
    data = s3.cat(file.path)
    s3.pipe(file.path, data[::-1])
    add(days, 3)
    second = ps.split_file(days, f"{bucket}/out", **OPTIONS)
    assert s3.cat(second.parts["test"].files[0].path) == data


def test_on_dask_a_night_writes_only_its_own_shards(server, days, out, monkeypatch):
    from distributed import Client, LocalCluster
    from prefect_dask import DaskTaskRunner

    from prefect_stratify.flows import split_dataset

    def note(event, arguments):
        if event == "open" and arguments[1] == "w" and "/part-" in str(arguments[0]):
            os.makedirs(out.parent / f"wrote-{int(arguments[0][-13:-8])}", exist_ok=True)

    monkeypatch.setattr(readers, "SHARD_BYTES", 1000)
    first = ps.split_file(days, out, **OPTIONS)
    add(days, 3, 4)
    cluster = LocalCluster(n_workers=1, host="127.0.0.1", dashboard_address="127.0.0.1:0")
    with cluster, Client(cluster, set_as_default=False) as client:
        client.run(lambda: sys.addaudithook(note))
        runner = DaskTaskRunner(address=cluster.scheduler.address)
        flow = split_dataset.with_options(task_runner=runner, timeout_seconds=120)
        second = flow(str(days), str(out), **OPTIONS)
    assert sorted(path.name for path in out.parent.glob("wrote-*")) == ["wrote-3", "wrote-4"]
    assert inodes(first) < inodes(second)
    assert_holds(second, days)


def test_a_night_on_s3_asks_for_no_other_kind_of_sources_markers(s3, bucket, out):
    def night(number):
        s3.pipe(f"{bucket}/lake/in/{number}.parquet", day(number).to_parquet())
        ps.split_file(
            f"{bucket}/lake/in", out, storage_options={"endpoint_url": front.url}, **OPTIONS
        )

    asked = []
    with relay(os.environ["AWS_ENDPOINT_URL"]) as front:
        night(0)
        front.rule = lambda request: asked.append(request.path)
        night(1)
    assert asked
    assert not [path for path in asked if re.search("_delta_log|hoodie|dataset_|state", path)]
