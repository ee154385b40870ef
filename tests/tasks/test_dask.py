"""The flow on a real local cluster."""

import os
import signal
import sys
import uuid
from pathlib import Path

import cloudpickle
import pytest
from distributed import Client, LocalCluster
from prefect import tags
from prefect_dask import DaskTaskRunner

import prefect_stratify as ps
from helpers import published, table
from prefect_stratify.flows import split_dataset
from prefect_stratify.tables import readers

ROWS = 24_000


@pytest.fixture(scope="module")
def cluster(prefect_url):
    env = {"PREFECT_API_URL": prefect_url}
    local = LocalCluster(
        n_workers=2,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address="127.0.0.1:0",
        env=env,
    )
    with local, Client(local, set_as_default=False) as client:
        yield client


@pytest.fixture
def run(server, cluster, monkeypatch, out):
    monkeypatch.setattr(readers, "SHARD_BYTES", 1000)
    on_dask = split_dataset.with_options(
        task_runner=DaskTaskRunner(address=cluster.scheduler.address),
        timeout_seconds=120,  # so that a deadlock fails
    )
    return lambda source, **options: on_dask(str(source), str(out), by="y", **options)


def watch(cluster, folder, notes, deadly=""):
    """Workers note their process ids as they write parts. The first to reach `deadly` dies."""

    def hook(event, arguments):
        if event == "open" and arguments[1] == "w" and str(arguments[0]).startswith(f"{folder}/v0"):
            os.makedirs(f"{notes}/{os.getpid()}", exist_ok=True)
            if deadly and arguments[0].endswith(deadly) and not os.path.exists(f"{notes}/killed"):
                os.mkdir(f"{notes}/killed")
                os.kill(os.getpid(), signal.SIGKILL)

    cluster.run(lambda: sys.addaudithook(hook))


@pytest.mark.parametrize("format", ["parquet", "csv"])
def test_the_cluster_gives_the_local_split_and_every_worker_works(
    run, cluster, tmp_path, out, format
):
    table(ROWS).to_parquet(tmp_path / "t.parquet", row_group_size=ROWS // 6)
    watch(cluster, out, tmp_path / "notes")
    theirs = run(tmp_path / "t.parquet", format=format)
    ours = ps.split_file(tmp_path / "t.parquet", tmp_path / "local", by="y", format=format)
    assert [part.checksum for part in theirs.parts.values()] == [
        part.checksum for part in ours.parts.values()
    ]
    assert (theirs.content_hash, theirs.report) == (ours.content_hash, ours.report)
    assert set(map(int, os.listdir(tmp_path / "notes"))) == set(cluster.run(os.getpid).values())


def test_a_shard_carries_only_its_own_job(run, tmp_path, monkeypatch):
    submit, sent = Client.submit, []

    def weighing(client, work, *arguments, **options):
        sent.append(len(cloudpickle.dumps((work, arguments, options))))
        return submit(client, work, *arguments, **options)

    monkeypatch.setattr(Client, "submit", weighing)
    rows = 300_000
    table(rows).to_parquet(tmp_path / "t.parquet", row_group_size=rows // 3)
    run(tmp_path / "t.parquet", key="id")
    # A job has a byte for each of its rows. The table's keys alone take eight for every row.
    assert len(sent) >= 6 and rows // 3 < max(sent) < rows // 3 + 100_000


def test_shards_do_not_wait_for_their_callers_tag(run, server, tmp_path):
    tag = uuid.uuid4().hex
    server.create_concurrency_limit(tag, 1)
    table(600).to_parquet(tmp_path / "t.parquet", row_group_size=300)
    with tags(tag):
        assert run(tmp_path / "t.parquet").rows == 600


def test_a_workers_error_is_the_users_error(run, tmp_path, out):
    for name, last in (("a", "1,a"), ("b", "1,a,oops")):
        (tmp_path / f"{name}.csv").write_text("id,y\n" + "2,b\n" * 500 + last)
    with pytest.raises(ps.StratifyError, match=r"b\.csv, line 502"):
        run(tmp_path / "*.csv")
    assert not out.exists()


def test_a_worker_killed_mid_write_still_gives_a_whole_version(run, cluster, tmp_path, out):
    table(ROWS).to_parquet(tmp_path / "t.parquet", row_group_size=ROWS // 6)
    watch(cluster, out, tmp_path / "notes", deadly="test.parquet/part-00002.parquet")
    manifest = run(tmp_path / "t.parquet", key="id")
    assert (tmp_path / "notes" / "killed").exists()
    ps.split_file(tmp_path / "t.parquet", tmp_path / "local", by="y", key="id")
    assert published(out) == published(tmp_path / "local") and len(published(out)) == ROWS
    assert len(list(Path(manifest.parts["train"].path).iterdir())) == 6
