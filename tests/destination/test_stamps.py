"""When a file's size and time may stand for its bytes."""

import os
from collections import Counter
from contextlib import nullcontext
from pathlib import Path
from types import SimpleNamespace

import pytest

import prefect_stratify as ps
from daily_files import add, assert_holds, day, inodes
from independent import on_disk
from prefect_stratify.destination import stamps
from prefect_stratify.tables.sources.common import file_source as files
from runs import OPTIONS

pytestmark = pytest.mark.usefixtures("settled")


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
