"""Format 3: a version stores what it changed, and every version's history can be had again."""

import json
from collections import Counter

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import prefect_stratify as ps
from helpers import people, table
from independent import on_disk
from prefect_stratify.destination import Destination
from prefect_stratify.history import storage
from prefect_stratify.tables import readers

JOB = {"by": "y", "key": "id"}


def size_of(out):
    return sum(file.stat().st_size for file in out.glob("_history/*"))


def test_a_night_that_changes_no_key_adds_next_to_nothing(out):
    sizes = []
    for run in range(4):
        ps.split_file(table(20_000).assign(x=run), out, **JOB, folds=5)
        sizes.append(size_of(out))
    assert sizes[0] < 10 * 20_000 and max(np.diff(sizes)) < 400


def test_a_night_adds_under_30_bytes_for_each_changed_key(out):
    ps.split_file(table(20_000), out, **JOB, keep=1)
    before, written = size_of(out), {}
    for night in range(1, 41):
        manifest = ps.split_file(table(20_000, 200 * night), out, **JOB, keep=1)
        written |= {file.path: file.size for file in (manifest.history, *manifest.history_files)}
        assert len(manifest.history_files) <= 32
    assert size_of(out) - before < 30 * 40 * 400 and sum(written.values()) - before < 30 * 40 * 400


def test_every_versions_parts_outlive_its_data_and_the_merged_files(out, monkeypatch):
    monkeypatch.setattr(storage, "_MOST_FILES", 4)
    expected = {}
    for night in range(14):
        resized = {"sizes": f"train={0.8 - night // 5 / 10:.1f},test=rest", "redraw": "train"}
        manifest = ps.split_file(table(300, 20 * night), out, **JOB, **resized, keep=1)
        expected[manifest.version] = Counter(on_disk(manifest).values())
    listed = {file.path for file in manifest.history_files}
    assert set(map(str, out.glob("_history/*.merged.arrow"))) == {
        p for p in listed if "merged" in p
    }
    store = Destination(out)
    for version, counts in expected.items():
        history = storage.read_history(store, store.manifest(version))
        parts = history.index()["part"][history.index()["rows"] > 0]
        assert Counter(history.parts[part] for part in parts) == counts


def test_a_log_is_as_the_format_says(out):
    ps.split_file(table(100), out, **JOB)
    log = pa.ipc.open_stream(ps.split_file(table(100, 10), out, **JOB).history.path).read_all()
    facts = json.loads(log.schema.metadata[b"history"])
    shares = table(100, 10).y.value_counts(normalize=True).to_dict()
    assert facts == {"version": 2, "targets": {"y": {"values": 3, "missing": 0, "shares": shares}}}
    assert sorted(log["0.rows"][0].as_py()) == [False] * 10 + [True] * 10
    assert len(log["0.hash"][0]) == 20


@pytest.mark.parametrize("key", ["id", None])
@pytest.mark.parametrize("rows", [2000, 800_000])
def test_a_run_with_edits_makes_at_most_five_passes(tmp_path, out, monkeypatch, key, rows):
    def counting(shard, wanted):
        for batch in batches(shard, wanted):
            read.append(batch.rows)
            yield batch

    frame = people(rows).drop(columns="tag").assign(x=np.random.default_rng(0).random(rows))
    frame.to_parquet(tmp_path / "t.parquet", index=False, row_group_size=20_000)
    ps.split_file(tmp_path / "t.parquet", out, by="y", key=key)
    edited = frame.index % 500 == 0
    frame = frame.assign(id=frame.id + edited * 10**7)
    pd.concat([frame, people(50, rows).drop(columns="tag")]).to_parquet(
        tmp_path / "t.parquet", index=False, row_group_size=20_000
    )
    read, batches = [], readers.Shard.batches
    monkeypatch.setattr(readers.Shard, "batches", counting)
    assert (
        ps.split_file(tmp_path / "t.parquet", out, by="y", key=key).report.changes.recognised
        == edited.sum()
    )
    assert sum(read) <= 5 * (rows + 50)
