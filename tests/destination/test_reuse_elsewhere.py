"""Reuse beside kills, rivals, a bucket and a cluster."""

import os
import re
import shutil
import signal
import subprocess
import sys
from collections import Counter
from unittest.mock import patch

import pytest

import prefect_stratify as ps
from daily_files import ROWS, add, assert_holds, day, heavy_day, inodes
from independent import on_disk
from prefect_stratify.destination import Destination, attempts
from prefect_stratify.storage import Location
from prefect_stratify.tables import readers
from relay import relay
from runs import DYING_RUN, OPTIONS, assert_tidy

pytestmark = pytest.mark.usefixtures("settled")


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
