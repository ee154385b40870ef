"""Streams, Delta tables and Hugging Face datasets, made by their own libraries."""

import base64
import json
import os
import string
import struct
import sys

import datasets
import duckdb
import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.dataset
import pyarrow.parquet as pq
import pytest
from deltalake import DeltaTable, write_deltalake

import prefect_stratify as ps
from helpers import moved, table
from independent import on_disk, rows_in

JOB = {"by": "y", "key": "id"}


def arrow(rows, start=0):
    return pa.table(table(rows, start).to_dict("list"))


def whole(manifest):
    rows = (row for part in manifest.parts for row in rows_in(manifest, part))
    return sorted(rows, key=lambda row: row["id"])


STREAMS = {
    "reader": lambda rows: rows.to_reader(70),
    "batch": lambda rows: rows.to_batches()[0],
    "lazy": lambda rows: pl.from_arrow(rows).lazy(),
    "dataset": pyarrow.dataset.dataset,
    "relation": lambda rows: duckdb.connect().from_arrow(rows),
    "iterable": lambda rows: datasets.Dataset(rows).to_iterable_dataset(),
    "hugging face": datasets.Dataset,
}


@pytest.mark.parametrize("kind", STREAMS)
def test_a_stream_splits_as_its_table_does(kind, out, monkeypatch):
    monkeypatch.setattr("prefect_stratify.tables.readers.SHARD_BYTES", 2000)
    expected = ps.split(arrow(300), **JOB)
    manifest = ps.split_file(STREAMS[kind](arrow(300)), out, **JOB)
    assert whole(manifest) == arrow(300).to_pylist()
    assert [row["id"] for row in rows_in(manifest, "test")] == expected.indices("test").tolist()
    assert ps.split_file(STREAMS[kind](arrow(300)), out, **JOB).version == 1
    assert ps.split_file(STREAMS[kind](arrow(301)), out, **JOB).version == 2
    held = ps.split(STREAMS[kind](arrow(300)), **JOB)
    assert np.array_equal(held.indices("test"), expected.indices("test"))
    if kind in ("reader", "lazy", "dataset", "hugging face"):
        assert type(held["test"]) is type(STREAMS[kind](arrow(300)))


def test_a_streams_batches_may_each_have_a_dictionary_and_any_size(out):
    def stream(size):
        rows = arrow(200).append_column(
            "deep", pa.array([[{"a": i, "b": None}] for i in range(200)])
        )
        batches = [b.set_column(1, "y", b["y"].dictionary_encode()) for b in rows.to_batches(size)]
        return pa.RecordBatchReader.from_batches(batches[0].schema, batches)

    assert whole(ps.split_file(stream(7), out, by="y")) == stream(7).read_all().to_pylist()
    assert ps.split_file(stream(64), out, by="y").version == 1


def test_a_stream_that_breaks_or_is_spent_publishes_nothing(out):
    def breaking():
        yield from arrow(100).to_batches()
        raise RuntimeError("the cable was cut")

    with pytest.raises(ps.StratifyError, match="cable was cut"):
        ps.split_file(pa.RecordBatchReader.from_batches(arrow(1).schema, breaking()), out, **JOB)
    (spent := arrow(100).to_reader()).read_all()
    with pytest.raises(ps.StratifyError, match="no rows"):
        ps.split_file(spent, out, **JOB)
    assert not out.exists()


def test_a_stream_goes_to_the_task_whole_and_not_to_the_flow(server, out):
    from prefect_stratify import flows, tasks

    assert tasks.load(arrow(300).to_reader(50), ps.SplitSpec(**JOB)).rows == 300
    with pytest.raises(ps.StratifyError, match="must be an address"):
        flows.split_dataset(arrow(300).to_reader(50), str(out), **JOB)


@pytest.fixture
def labelled():
    names = [f"kind {at}" for at in range(30)]
    features = datasets.Features(
        id=datasets.Value("int64"), label=datasets.ClassLabel(names=names), image=datasets.Image()
    )
    images = [{"bytes": b"never decoded", "path": None}] * 150
    columns = {"id": range(150), "label": np.arange(150) % 30, "image": images}
    return datasets.Dataset.from_dict(columns, features).shuffle(seed=1)


def test_datasets_come_back_with_their_features(labelled):
    test = ps.split(labelled, by="label", key="id")["test"]
    assert test.features == labelled.features
    assert sorted(test["label"]) == list(range(30))
    _, test = ps.train_test_split(
        labelled, test_size=0.2, stratify=labelled["label"], binning="none"
    )
    assert test.features == labelled.features
    assert sorted(test["label"]) == list(range(30))


def test_a_saved_dataset_keeps_its_features_in_the_parts(labelled, tmp_path, out):
    labelled.save_to_disk(tmp_path / "saved", num_shards=3)
    pa.ipc.new_stream(str(tmp_path / "saved/cache-1.arrow"), arrow(1).schema).close()
    manifest = ps.split_file(tmp_path / "saved", out, by="label", key="id")
    test = datasets.Dataset(pq.read_table(manifest.parts["test"].path))
    assert (manifest.rows, test.features) == (150, labelled.features)
    assert sorted(test["label"]) == list(range(30))
    datasets.DatasetDict(train=labelled, test=labelled).save_to_disk(tmp_path / "both")
    with pytest.raises(ps.StratifyError, match="DatasetDict"):
        ps.split_file(tmp_path / "both", out, by="label")


def test_a_delta_table_gives_its_live_rows_and_reuses_its_files(tmp_path, out):
    def day(number):
        rows = arrow(200, 200 * number).append_column("day", pa.array([number] * 200))
        return rows.append_column(
            "shop", pa.array([["a/b c%", None, "007"][number]] * 200, pa.string())
        )

    lake = tmp_path / "lake"
    for number in range(2):
        write_deltalake(lake, day(number), mode="append", partition_by=["day", "shop"])
    first = ps.split_file(lake, out, **JOB)
    write_deltalake(lake, day(2), mode="append")
    DeltaTable(lake).delete("id < 10")
    second = ps.split_file(lake, out, **JOB)
    assert whole(second) == pa.concat_tables(map(day, range(3))).slice(10).to_pylist()
    assert (first.table_version, second.table_version) == (1, 3)
    assert not moved(on_disk(first), on_disk(second))
    assert any(os.stat(file.path).st_nlink > 1 for file in second.files())
    with pytest.raises(ps.StratifyError, match="deleted rows"):
        ps.split_file(lake / "day=0", out, **JOB)


def test_a_delta_table_in_a_bucket(tmp_path, s3, bucket, out):
    write_deltalake(tmp_path / "lake", arrow(200))
    DeltaTable(tmp_path / "lake").create_checkpoint()
    DeltaTable(tmp_path / "lake").delete("id < 10")
    s3.put(str(tmp_path / "lake"), f"{bucket}/lake", recursive=True)
    assert whole(ps.split_file(f"{bucket}/lake", out, **JOB)) == arrow(190, 10).to_pylist()


def edit_first_commit(lake, edit):
    log = lake / "_delta_log" / f"{0:020}.json"
    actions = {k: v for line in log.read_text().splitlines() for k, v in json.loads(line).items()}
    edit(actions)
    log.write_text("\n".join(json.dumps({name: own}) for name, own in actions.items()))


def test_deletion_vectors_are_honoured(tmp_path, out):
    def delete_two(actions):
        features = ["deletionVectors"]
        actions["protocol"] = {"minReaderVersion": 3, "minWriterVersion": 7}
        actions["protocol"] |= {"readerFeatures": features, "writerFeatures": features}
        bitmap = struct.pack("<IQIIIHHIHH", 1681511377, 1, 0, 12346, 1, 0, 1, 16, 3, 7)
        usual = string.digits + string.ascii_uppercase + string.ascii_lowercase
        z85 = string.digits + string.ascii_letters + ".-:+=^!/*?&<>()[]{}@%$#"
        spelling = str.maketrans(usual + "!#$%&()*+-;<=>?@^_`{|}~", z85)
        actions["add"]["deletionVector"] = {
            "storageType": "i",
            "pathOrInlineDv": base64.b85encode(bitmap).decode().translate(spelling),
            "sizeInBytes": len(bitmap),
            "cardinality": 2,
        }

    write_deltalake(tmp_path / "lake", arrow(100))
    edit_first_commit(tmp_path / "lake", delete_two)
    assert set(on_disk(ps.split_file(tmp_path / "lake", out, **JOB))) == set(range(100)) - {3, 7}


def test_mapped_columns_have_their_present_names(tmp_path, out):
    def rename_x(actions):
        schema = json.loads(actions["metaData"]["schemaString"])
        for at, field in enumerate(schema["fields"], 1):
            field["metadata"] = {
                "delta.columnMapping.id": at,
                "delta.columnMapping.physicalName": field["name"],
            }
        schema["fields"][2]["name"] = "renamed"
        actions["protocol"] = {"minReaderVersion": 2, "minWriterVersion": 5}
        actions["metaData"]["schemaString"] = json.dumps(schema)
        actions["metaData"]["configuration"] = {"delta.columnMapping.mode": "name"}

    write_deltalake(tmp_path / "lake", arrow(100))
    edit_first_commit(tmp_path / "lake", rename_x)
    expected = arrow(100).rename_columns(["id", "y", "renamed"]).to_pylist()
    assert whole(ps.split_file(tmp_path / "lake", out, **JOB)) == expected


def test_a_delta_table_without_its_library_is_refused(tmp_path, out, monkeypatch):
    write_deltalake(tmp_path / "lake", arrow(10))
    monkeypatch.setitem(sys.modules, "deltalake", None)
    with pytest.raises(ps.StratifyError, match="extra `delta`"):
        ps.split_file(tmp_path / "lake", out, **JOB)
