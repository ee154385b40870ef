"""The deployments, unedited, on a real server and worker."""

import os
import runpy
import shutil
import subprocess
import sys

import psutil
import pytest
from prefect.client.schemas.filters import DeploymentFilter, DeploymentFilterName

import prefect_stratify as ps
from helpers import ROOT, published, running, wait_for

PREFECT = [sys.executable, "-m", "prefect"]


def test_the_nightly_run_starts_training_unless_nothing_changed(server, tmp_path):
    clone, link = tmp_path / "clone", tmp_path / "link"
    for folder in ("flows", "deployments"):
        shutil.copytree(ROOT / folder, clone / folder)
    link.symlink_to(clone)
    env = {**os.environ, "PWD": str(link), "PREFECT_WORKER_QUERY_SECONDS": "0.5"}
    there = {"cwd": link, "env": env}
    # The deploying is done with a stale $PWD, and without the extra `dask`.
    (tmp_path / "prefect_dask.py").write_text("raise ImportError")
    path = os.pathsep.join(filter(None, [str(tmp_path), env.get("PYTHONPATH")]))
    bare = {"cwd": link, "env": {**env, "PWD": str(tmp_path), "PYTHONPATH": path}}

    def prefect(*arguments):
        subprocess.run([*PREFECT, *arguments], check=True, stdin=subprocess.DEVNULL, **bare)

    def runs_of(name):
        named = DeploymentFilter(name=DeploymentFilterName(any_=[name]))
        return [
            run for run in server.read_flow_runs(deployment_filter=named) if not run.auto_scheduled
        ]

    def finished(name, count):
        runs = wait_for(
            lambda: len(r := runs_of(name)) >= count and all(x.state.is_final() for x in r) and r
        )
        assert [run.state.name for run in runs] == ["Completed"] * count, runs[0].state.message
        return runs

    with running(
        [*PREFECT, "worker", "start", "--pool", "stratify", "--type", "process"], **there
    ) as worker:
        wait_for(lambda: any(pool.name == "stratify" for pool in server.read_work_pools()))
        prefect("deploy", "--all", "--prefect-file", "deployments/prefect.yaml")
        nightly = server.read_deployment_by_name("split-dataset/nightly")
        assert nightly.schedules[0].schedule.cron and nightly.global_concurrency_limit.limit == 1

        prefect("deployment", "run", "split-dataset/nightly")
        finished("nightly", 1)
        (training,) = finished("after-nightly", 1)
        assert training.parameters == {
            "destination": str(clone / "splits" / "nightly"),
            "version": 1,
        }

        server.create_flow_run_from_deployment(nightly.id)
        finished("nightly", 2)
        # These take longer than a trigger does, and publish elsewhere: none may start training.
        assert server.read_deployment_by_name("split-dataset/on-demand").parameters == {}
        given = ["source=flows/loans.csv", "destination=splits/on-demand", "folds=3", "by=amount"]
        prefect("deployment", "run", "split-dataset/on-demand", *(f"-p{each}" for each in given))
        prefect("deployment", "run", "split-dataset/on-dask")
        finished("on-demand", 1), finished("on-dask", 1)
        assert len(runs_of("after-nightly")) == 1
        # A run outlives its final state, and would outlive the worker and the server too.
        wait_for(lambda: not psutil.Process(worker.pid).children())

    assert len(ps.read_split(clone / "splits" / "on-demand", "fold_2")) in (666, 667)
    parts = [published(clone / "splits" / name, column="loan_id") for name in ("nightly", "dask")]
    assert parts[0] == parts[1] and len(parts[0]) == 2000


def test_a_run_without_dask_names_the_extra(server, monkeypatch, out):
    monkeypatch.setitem(sys.modules, "prefect_dask", None)
    on_dask = runpy.run_path(str(ROOT / "flows" / "on_dask.py"))["split_on_dask"]
    with pytest.raises(ps.StratifyError, match="extra `dask`"):
        on_dask(str(ROOT / "flows" / "loans.csv"), str(out), by="defaulted")
