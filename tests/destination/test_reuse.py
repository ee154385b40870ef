"""A night costs what changed, and gives what writing everything again would."""

import errno
import os
import tempfile
from pathlib import Path
from unittest.mock import patch

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

import prefect_stratify as ps
from daily_files import add, assert_holds, day, heavy_day, inodes
from helpers import unordered
from independent import rows_in
from prefect_stratify.destination import reuse
from prefect_stratify.tables.sources.common import file_source as files
from runs import OPTIONS

pytestmark = pytest.mark.usefixtures("settled")


def contents(manifest):
    return {part: unordered(rows_in(manifest, part)) for part in manifest.parts}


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
