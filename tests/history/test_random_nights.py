"""Whatever happens to the table and the options, a run publishes nothing or moves no known row.

STRATIFY_NIGHTS=3000 plays so many destinations, from fresh seeds, instead of the few for CI.
"""

import os
import re
import shutil
import tempfile
from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd
from hypothesis import Phase, event, settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)

import prefect_stratify as ps
from helpers import moved, people
from independent import bytes_at, rows_in
from prefect_stratify.flows import split_dataset

SEEDS = st.integers(0, 99)
BY_TIME = {"time": "day", "sizes": "train=0.8,test=0.2", "redraw": None}
OPTIONS = [
    *({"key": key} for key in (None, "id", "uid", "group")),
    *({"by": by} for by in (["y"], ["city", "y"], ["income"])),
    *({"where": where} for where in (None, "city < 6", "day >= 2")),
    *({"format": format} for format in (None, "csv", "jsonl", "assignment")),
    *({"sizes": sizes, "time": None} for sizes in ("train=0.6,test=0.4", "train=0.5,test=rest")),
    {"sizes": "train=0.5,valid=0.2,test=0.3", "time": None, "redraw": "train"},
    {"redraw": "train", "time": None},
    {"redraw": None},
    {"bins": 3},
    {"binning": "uniform"},
    {"method": "random"},
    {"rare": 3},
    {"duplicates": "together"},
    {"together": "pair"},
    {"together": None},
    {"pin": "pin"},
    {"tolerance": 0.9},
    {"turnover": 0.9},
    {"keep": 1},
    {"seed": 1},
    BY_TIME,
    BY_TIME | {"gap": 1},
]
ONCE = [{"restart": True}, {"folds": 3, "sizes": None}]


def made(count, start):
    rows = people(count, start)
    return rows.assign(uid=rows.id * 7 + 10_000, group=rows.id // 4, pair=rows.id // 2).assign(
        day=rows.id // 10, pin="", file=f"from {start:04}"
    )


class Nights(RuleBasedStateMachine):
    """A real row is known by its index in `rows`. Only the published files say where it is.

    The model forgets a row exactly where docs/history.md says that one can still move.
    """

    ways = ("function",)

    @initialize(
        key=st.sampled_from([None, "id", "group"]),
        suffix=st.sampled_from(["csv", "parquet"]),
        timed=st.booleans(),
    )
    def begin(self, key, suffix, timed):
        self.folder, self.suffix = Path(tempfile.mkdtemp()), suffix
        self.options = {"key": key, "by": ["y"]} | (BY_TIME if timed else {})
        self.working = dict(self.options)
        self.rows, self.count, self.spell = made(120, 0), 120, "U{:04}".format
        self.names = {name: name for name in self.rows if name != "file"}
        self.away, self.altered, self.once, self.way = set(), set(), {}, self.ways[-1]
        self.known, self.latest, self.version, self.pending = {}, {}, 0, 0
        self.versions, self.looks, self.ever_forgotten, self.preview = {}, {}, set(), False

    def teardown(self):
        shutil.rmtree(getattr(self, "folder", ""), ignore_errors=True)

    def some(self, count, seed):
        present = self.rows.drop(self.away)
        return present.sample(min(count, len(present)), random_state=seed).index

    @rule(count=st.integers(1, 30), in_a_new_file=st.booleans())
    def append(self, count, in_a_new_file):
        new = made(count, self.count).assign(extra=0.5)
        new = new if in_a_new_file else new.assign(file=self.rows.file.iloc[-1])
        self.rows, self.count = pd.concat([self.rows, new[list(self.rows)]]), self.count + count

    @precondition(lambda self: len(self.rows) - len(self.away) > 80)
    @rule(seed=SEEDS, count=st.integers(1, 25), whole_file=st.booleans())
    def delete(self, seed, count, whole_file):
        file = self.rows.index[self.rows.file == self.rows.file[self.some(1, seed)[0]]]
        self.away |= set(file if whole_file and len(file) < 40 else self.some(count, seed))

    @precondition(lambda self: self.away)
    @rule()
    def come_back(self):
        self.away = set()

    @rule(seed=SEEDS)
    def reorder_and_rename_files(self, seed):
        self.rows = self.rows.sample(frac=1, random_state=seed)
        self.rows["file"] = self.rows.file.map(lambda name: name[::-1])

    @rule(
        seed=SEEDS,
        count=st.integers(1, 20),
        column=st.sampled_from(["y", "age"]),
        by=st.sampled_from([1, -1]),
    )
    def edit(self, seed, count, column, by):
        rows = self.some(count, seed)
        values = self.rows.loc[rows, column]
        self.rows.loc[rows, column] = values.str.swapcase() if column == "y" else values + by
        self.altered |= set(rows)

    @rule(spelling=st.sampled_from(["U{:04}", "u{:04}", "p{}x"]))
    def respell_or_replace_ids(self, spelling):
        if self.options["key"] != "id" or spelling.lower()[0] != self.spell(0).lower()[0]:
            self.altered |= set(self.rows.index)
        self.spell = spelling.format

    @rule()
    def renumber(self):
        self.altered |= set(self.rows.index[self.rows.id != np.sort(self.rows.id)])
        self.rows["id"] = np.sort(self.rows.id)

    @rule(column=st.sampled_from(["id", "y", "age"]))
    def rename_a_column(self, column):
        if column in self.names:
            self.names[column] += "_"

    @rule()
    def add_a_column(self):
        self.rows["extra"], self.names["extra"] = self.rows.index * 0.37, "extra"

    @rule(column=st.sampled_from(["age", "extra"]))
    def drop_a_column(self, column):
        self.altered |= set(self.rows.index)
        self.names.pop(column, None)

    @rule(seed=SEEDS)
    def pin_a_new_row(self, seed):
        self.append(4, False)
        self.rows.loc[self.count - 1, "pin"] = ["train", "test"][seed % 2]

    @rule(change=st.sampled_from(OPTIONS))
    def change_an_option(self, change):
        self.options |= change

    @rule(key=st.sampled_from([None, "id", "uid", "group"]))
    def change_the_key(self, key):
        self.options["key"] = key

    @precondition(lambda self: self.version)
    @rule(share=st.sampled_from([0.7, 0.6, 0.5]))
    def redraw(self, share):
        if "valid" not in self.latest.values():
            self.options |= {"sizes": f"train={share},test=rest", "redraw": "train", "time": None}

    @rule(change=st.sampled_from(ONCE))
    def change_an_option_for_one_night(self, change):
        self.once = change

    @rule(data=st.data())
    def change_the_interface(self, data):
        self.way = data.draw(st.sampled_from(self.ways))

    @rule()
    def accept_the_next_version(self):
        self.options["accept"] = self.version + 1

    @precondition(lambda self: not self.pending)
    @rule(share=st.sampled_from([0.2, 1]))
    def export_too_few_rows_or_one_label(self, share):
        good, self.rows = self.rows, self.rows.copy()
        away, self.away = self.away, self.away | set(good.index[int(share * len(good)) :])
        if share == 1:
            self.rows["y"], self.altered = "a", set(good.index)
        self.no_known_row_moves()
        self.rows, self.away = good, away
        self.altered |= set(good.index if share == 1 else ())

    @rule()
    def preview_the_next_night(self):
        self.preview = True

    @precondition(lambda self: self.version > 1)
    @rule(back=st.integers(1, 3))
    def roll_back(self, back):
        version, out = max(1, self.version - back), self.folder / "out"
        try:
            manifest = ps.rollback(out, version)
        except ps.StratifyError:
            event("rollback refused")
            assert len(list(out.glob("_manifests/*"))) == self.version
            return
        event("rolled back")
        files, parts, table = self.versions[version]
        assert [bytes_at(file.path) for file in manifest.files()] == files
        if manifest.version > self.version:
            # A row that looks other than it did then is known again only if it is here next time.
            same = table.reindex_like(self.rows).eq(self.rows).all(axis=1)
            self.altered |= set(self.rows.index[~same | (self.looks[version] != self.look())])
            assert not set(moved(self.known, parts)) - self.ever_forgotten
            self.version, self.latest = manifest.version, parts
            self.known |= parts
            self.versions[self.version] = self.versions[version]
            self.looks[self.version] = self.looks[version]

    def look(self):
        return self.spell(0), list(self.names)

    @rule()
    def skip_a_night(self):
        self.pending = 2

    def saved(self):
        rows = self.rows.drop(self.away).assign(id=lambda f: f.id.map(self.spell))
        shutil.rmtree(source := self.folder / "in", ignore_errors=True)
        source.mkdir()
        for name, some in rows.groupby("file"):
            table = some[list(self.names)].rename(columns=self.names)
            getattr(table, f"to_{self.suffix}")(source / f"{name}.{self.suffix}", index=False)
        return source, rows

    def where_they_are(self, manifest, rows, key):
        column = key if manifest.format == "assignment" else "tag"
        found = [
            (str(row[self.names[column]]), part)
            for part in manifest.parts
            for row in rows_in(manifest, part)
        ]
        assert len(found) == len(dict(found)), "a row or a key is there twice"
        parts = rows[column].astype(str).map(dict(found)).dropna()
        # An assignment lists a group once, and does not say which of its rows were left out.
        assert len(parts) == manifest.rows or (column == "group" and manifest.left_out)
        assert manifest.rows + manifest.left_out == len(rows)
        return parts.to_dict() if len(parts) == manifest.rows else None

    @invariant()
    def no_known_row_moves(self):
        if (pending := self.pending) and self.version:
            self.pending = pending - 1
            return
        source, rows = self.saved()
        options = {n: v for n, v in (self.options | self.once).items() if v is not None}
        options |= {
            "by": [self.names[n] for n in options["by"]],
            "key": self.names.get(key := options.get("key")),
        }
        self.once, out = {}, self.folder / "out"
        run, dry = ps.split_file if self.way == "function" else split_dataset, None
        if preview := self.preview:
            self.preview, files = False, sorted(out.rglob("*"))
            with suppress(ps.StratifyError):
                dry = run(str(source), str(out), dry_run=True, **options)
            assert sorted(out.rglob("*")) == files
        try:
            manifest = run(str(source), str(out), **options)
        except ps.StratifyError as error:
            event(f"refused: {str(error)[:12]}")
            assert "would change part" not in str(error) and dry is None
            assert len(list(out.glob("_manifests/*"))) == self.version
            self.options = dict(self.working)  # as a user would, who is told to set them back
            return
        event("passed")
        assert not preview or (dry.version, dry.report) == (manifest.version, manifest.report)
        self.working = dict(self.options)
        if manifest.version > self.version:
            self.version = manifest.version
            self.check(manifest, options, self.where_they_are(manifest, rows, key))
            files = [bytes_at(file.path) for file in manifest.files()]
            self.versions[self.version] = files, self.latest, self.rows.copy()
            self.looks[self.version] = self.look()

    def check(self, manifest, options, parts):
        priced = any(re.search("lets this pass: .*could go", w) for w in manifest.report.warnings)
        if parts is None or options.get("restart") or priced:
            self.known, self.ever_forgotten = {}, set(range(self.count))
        parts = parts or {}
        unseen = self.altered - (parts.keys() & self.latest.keys())
        self.ever_forgotten |= unseen
        self.known = {row: part for row, part in self.known.items() if row not in unseen}
        moves = {(self.known[row], parts[row]) for row in moved(self.known, parts)}
        allowed = {("train", "test"), ("train", "valid")} if options.get("redraw") else set()
        assert moves <= allowed | ({("test", "train")} if options.get("time") else set())
        if moves:
            event("moved on purpose")
            assert manifest.report.changes.moved >= len(moved(self.known, parts))
        if manifest.report.changes and manifest.report.changes.moved and options["key"] == "group":
            self.known = {}  # a group's absent rows follow it
        self.known |= parts
        self.latest, self.altered = parts, set()


class NightsInTheFlow(Nights):
    ways = ("function", "flow")


def played(machine, destinations, steps, share=1):
    asked = int(os.environ.get("STRATIFY_NIGHTS", 0)) // share
    limits = {"max_examples": asked or destinations, "stateful_step_count": 30 if asked else steps}
    limits |= {"phases": [Phase.generate]} if asked else {}  # shrinking would take hours
    run_state_machine_as_test(machine, settings=settings(derandomize=not asked, **limits))


def test_random_nights():
    played(Nights, 40, 16)


def test_random_nights_in_the_cached_flow(server):
    played(NightsInTheFlow, 4, 8, share=20)
