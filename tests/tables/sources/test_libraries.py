"""Streams, Delta tables and Hugging Face datasets, made by their own libraries."""

import base64
import json
import os
import string
import struct
import subprocess
import sys
from datetime import UTC, datetime

import datasets
import duckdb
import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.dataset
import pyarrow.parquet as pq
import pytest
from deltalake import DeltaTable, Field, write_deltalake

import prefect_stratify as ps
from helpers import moved, table
from independent import on_disk, rows_in
from prefect_stratify.tables.sources import registry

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


def classed(names, rows=60):
    features = datasets.Features(id=datasets.Value("int64"), y=datasets.ClassLabel(names=names))
    columns = {"id": range(rows), "y": np.arange(rows) % len(names)}
    return datasets.Dataset.from_dict(columns, features)


def as_parquet(dataset, folder):
    dataset.to_parquet(folder / "t.parquet")
    return folder / "t.parquet"


FORMS = {
    "dataset": lambda dataset, _: dataset,
    "iterable": lambda dataset, _: dataset.to_iterable_dataset(),
    "table": lambda dataset, _: dataset.data.table,
    "parquet": as_parquet,
}


@pytest.mark.parametrize("form", FORMS)
def test_class_names_that_swap_are_a_new_version(form, tmp_path, out):
    for version, names in enumerate((["cat", "dog"], ["dog", "cat"]), 1):
        manifest = ps.split_file(FORMS[form](classed(names), tmp_path), out, **JOB)
        test = datasets.Dataset(pq.read_table(manifest.parts["test"].path))
        assert (manifest.version, test.features["y"].names) == (version, names)


@pytest.mark.parametrize("form", FORMS)
def test_a_class_label_is_classes_however_many(form, tmp_path, out):
    dataset = classed([f"kind {at}" for at in range(1000)], 3000)
    [target] = ps.split_file(FORMS[form](dataset, tmp_path), out, **JOB).report.targets
    assert (target.kind, target.strata) == ("classes", 1000)


def test_files_may_add_classes_and_may_not_renumber_them(tmp_path, out):
    classed(["cat", "dog"]).to_parquet(tmp_path / "in/0.parquet")
    ps.split_file(tmp_path / "in", out, **JOB)
    classed(["cat", "dog", "eel"]).to_parquet(tmp_path / "in/1.parquet")
    for file in ps.split_file(tmp_path / "in", out, **JOB).files():
        assert datasets.Dataset(pq.read_table(file.path)).features["y"].num_classes == 3
    classed(["dog", "cat"]).to_parquet(tmp_path / "in/2.parquet")
    with pytest.raises(ps.StratifyError, match="'y' stand for other classes"):
        ps.split_file(tmp_path / "in", out, **JOB)


def late_rows():
    for at in range(9100):
        row = {"id": at, "y": at % 2, "meta": {"a": at} | ({"b": "new"} if at >= 8192 else {})}
        yield row | {"late": "here" if at >= 9000 else None} | ({"odd": 0.5} if at == 5 else {})


def late_reader():
    rows = list(late_rows())
    batches = [pa.record_batch(pa.array(some)) for some in (rows[:8192], rows[8192:])]
    return pa.RecordBatchReader.from_batches(batches[0].schema, batches)


@pytest.mark.parametrize(
    "stream", [late_reader, lambda: datasets.IterableDataset.from_generator(late_rows)]
)
def test_fields_and_values_that_come_late_are_kept(stream, out):
    expected = pa.array(late_rows()).to_pylist()
    assert whole(ps.split_file(stream(), out, **JOB)) == expected
    held = [
        row for part in ps.split(stream(), **JOB).values() for row in pa.table(part).to_pylist()
    ]
    assert sorted(held, key=lambda row: row["id"]) == expected


@pytest.mark.parametrize("row", [5, 9000])
@pytest.mark.parametrize("value", ["text", 2**60 + 1])
def test_a_late_value_that_no_type_holds_with_the_others_is_refused(out, row, value):
    def rows():
        for at in range(9100):
            yield {"id": at, "y": at % 2, "v": value if at == row else 0.5 if at < 8192 else None}

    with pytest.raises(ps.StratifyError, match=r"column 'v'.* Cast it"):
        ps.split_file(datasets.IterableDataset.from_generator(rows), out, **JOB)


def test_a_column_that_only_the_log_has_is_a_new_version(tmp_path, out):
    write_deltalake(lake := tmp_path / "lake", arrow(100))
    ps.split_file(lake, out, **JOB)
    DeltaTable(lake).alter.add_columns(Field("added", "string"))
    second = ps.split_file(lake, out, **JOB)
    assert second.version == 2
    assert whole(second) == [row | {"added": None} for row in arrow(100).to_pylist()]


@pytest.mark.parametrize("year", [2025, 9999])
def test_a_delta_tables_parts_have_the_logs_schema_whatever_its_files_hold(tmp_path, out, year):
    def timed(start):
        times = pa.array([datetime(year, 1, 1, tzinfo=UTC)] * 100, pa.timestamp("us", "UTC"))
        return arrow(100, start).append_column("at", times)

    write_deltalake(lake := tmp_path / "lake", timed(0))
    [file] = lake.glob("*.parquet")
    write_deltalake(lake, timed(100), mode="append")
    as_spark_writes = timed(0).append_column("_change_type", pa.nulls(100, pa.string()))
    pq.write_table(as_spark_writes, file, use_deprecated_int96_timestamps=True, store_schema=False)
    assert whole(ps.split_file(lake, out, **JOB)) == timed(0).to_pylist() + timed(100).to_pylist()


def test_a_remote_delta_table_is_read_while_it_has_no_deletion_vector(tmp_path, s3, bucket, out):
    enabled = {"delta.enableDeletionVectors": "true"}
    write_deltalake(tmp_path / "lake", arrow(100), configuration=enabled)
    s3.put(str(tmp_path / "lake"), f"{bucket}/lake", recursive=True)
    assert whole(ps.split_file(f"{bucket}/lake", out, **JOB)) == arrow(100).to_pylist()
    for address in (f"{bucket}/lake/*.parquet", bucket):
        with pytest.raises(ps.StratifyError, match="deleted rows"):
            ps.split_file(address, out, **JOB)


def test_a_run_imports_only_its_own_kind_of_source(tmp_path):
    table(20).to_csv(tmp_path / "t.csv")
    program = (
        "import sys, prefect_stratify as ps; ps.split_file('t.csv', 'out', by='y'); "
        "print(*(name.rpartition('sources.')[2] for name in sys.modules))"
    )
    imported = subprocess.check_output([sys.executable, "-c", program], cwd=tmp_path, text=True)
    assert set(imported.split()) & set(registry.KINDS) == {"files"}
