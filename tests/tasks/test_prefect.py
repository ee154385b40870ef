"""The tasks and the flow, against a real server."""

import ast
import errno
import json
import os
import re
import runpy
import sqlite3
import subprocess
import sys
import uuid
from contextlib import closing
from pathlib import Path

import httpx
import pytest
from prefect import flow
from prefect.blocks.system import Secret
from prefect.client.schemas.filters import ArtifactFilter, ArtifactFilterKey, LogFilter
from prefect.logging.handlers import APILogHandler

import prefect_stratify as ps
from helpers import ROOT, command, public, published, table, wait_for
from prefect_stratify import storage, tasks
from prefect_stratify.flows import split_dataset
from prefect_stratify.options import FLOW_FIELDS
from prefect_stratify.tasks import events
from relay import relay


def events_of(url, destination):
    body = {"filter": {"event": {"name": [events.PUBLISHED]}, "order": "ASC"}}
    body["filter"]["resource"] = {"labels": {"prefect.resource.name": str(destination)}}
    found = httpx.post(f"{url}/events/filter", json=body).json()["events"]
    return [
        each["payload"]["version"]
        for each in found
        if each["payload"]["destination"] == str(destination)
    ]


def split_state(source, destination=None, **options):
    @flow
    def by_hand():
        spec = ps.SplitSpec(**{"by": "y", **options})
        data = tasks.load(source, spec)
        strata = tasks.bin_if_continuous(data, spec)
        state = tasks.stratified_split(data, strata, spec, destination, return_state=True)
        return state.name, list(state.result().parts)

    return by_hand()


@pytest.fixture
def source(tmp_path):
    table(200).to_csv(tmp_path / "t.csv", index=False)
    return tmp_path / "t.csv"


def test_the_cache_hits_across_processes(server, source, tmp_path):
    frame_run = "from tasks import test_prefect as t; print(t.split_state(t.table(200))[0])"
    assert "as Completed" in command("split", source, tmp_path / "first", "--by", "y").stdout
    assert (
        subprocess.check_output([sys.executable, "-c", frame_run], cwd=ROOT / "tests", text=True)
        == "Completed\n"
    )
    copy = tmp_path / "copy.csv"
    copy.write_bytes(source.read_bytes())
    state, parts = split_state(source, tmp_path / "first")
    assert state == split_state(copy)[0] == split_state(table(200))[0] == "Cached"
    assert [["train", "test"][part] for part in parts] == [
        v for _, v in sorted(published(tmp_path / "first").items())
    ]

    for change in ({"seed": 1}, {"folds": 2}, {"key": "id"}, {"where": "id > 3"}):
        assert split_state(source, **change)[0] == "Completed"
    assert split_state(table(200).assign(x=0))[0] == "Completed"
    stat = source.stat()
    source.write_bytes(source.read_bytes().replace(b"\n7,", b"\n8,"))
    os.utime(source, ns=(stat.st_atime_ns, stat.st_mtime_ns))
    assert split_state(source)[0] == "Completed"


def test_the_history_is_in_the_key_and_the_cache_can_be_lost(server, source, tmp_path, out):
    assert split_state(source)[0] == "Completed"
    ps.split_file(table(77), out, by="y")
    state, parts = split_state(source, out)
    assert state == "Completed"
    manifest = split_dataset(str(source), str(out), by="y")
    assert split_state(source, out) == ("Cached", parts)
    for stored in (tmp_path / "_results").iterdir():
        assert json.loads(stored.read_text())["metadata"]["serializer"]["type"] == "json"
        stored.write_text(stored.read_text().replace("200:", "200:0"))
    assert split_state(source, out) == ("Completed", parts)
    assert split_dataset(str(source), str(out), by="y") == manifest


def test_the_cached_value_is_small(server, tmp_path):
    split_state(table(100_000), folds=10)
    assert sum(file.stat().st_size for file in (tmp_path / "_results").iterdir()) < 100_000


def test_persist_refuses_an_assignment_from_another_history(server, out):
    ps.split_file(table(100), out, by="y")

    @flow
    def careless():
        spec = ps.SplitSpec(by="y")
        data = tasks.load(table(150), spec)
        strata = tasks.bin_if_continuous(data, spec)
        assignment = tasks.stratified_split(data, strata, spec)
        report = tasks.validate_proportions(data, strata, assignment, spec)
        with pytest.raises(ps.StratifyError, match="do not belong together"):
            tasks.persist(tasks.load(table(150)[::-1], spec), assignment, report, out)
        tasks.persist(data, assignment, report, out)

    with pytest.raises(ps.StratifyError, match="not built on the current history"):
        careless()
    assert len(published(out)) == 100


@pytest.mark.filterwarnings("ignore:Logger 'prefect.task_runs' attempted")
def test_only_transient_errors_are_retried(server, source, monkeypatch):
    real, errors = storage.Location.open, []

    def flaky(location):
        if errors:
            raise errors.pop()
        return real(location)

    monkeypatch.setattr(storage.Location, "open", flaky)
    load, spec = tasks.load.with_options(retry_delay_seconds=0), ps.SplitSpec(by="y")
    errors[:] = [ConnectionResetError(), OSError(errno.EBUSY, "SlowDown")]
    assert load(source, spec).rows == 200 and not errors
    errors[:] = [PermissionError(errno.EACCES, "denied")]
    with pytest.raises(ps.StratifyError, match="denied"):
        load(source, spec)


def test_events_and_artifacts(server, prefect_url, source, out, monkeypatch):
    def run(**options):
        return split_dataset(str(source), str(out), by="y", key="id", **options)

    run(), run()
    table(250).to_csv(source, index=False)
    with monkeypatch.context() as patch:
        patch.setattr(tasks.steps, "announce", lambda *_: 1 / 0)
        with pytest.raises(ZeroDivisionError):
            run()
    assert run().version == run().version == 2
    with pytest.raises(ps.ValidationFailed):
        run(restart=True, method="random", tolerance=0)
    wait_for(lambda: 2 in events_of(prefect_url, out))
    assert events_of(prefect_url, out) == [1, 2]

    keyed = server.read_artifacts(
        artifact_filter=ArtifactFilter(key=ArtifactFilterKey(exists_=True))
    )
    (key,) = {each.key for each in keyed if f"full report  {out}/v000002" in str(each.data)}
    reports = [each.data for each in keyed if each.key == key]
    assert len(reports) == 5 and sum("Failed" in report for report in reports) == 1
    assert all(f"{source}\n" in report and "\nseed " in report for report in reports)


def test_an_unchanged_run_sends_no_event(server, source, out, monkeypatch):
    split_dataset(str(source), str(out), by="y")
    monkeypatch.setattr(events, "send", lambda event: pytest.fail("an event was sent"))
    assert split_dataset(str(source), str(out), by="y").version == 1


def test_a_run_logs_what_it_came_to(server, source, out):
    def log_of_a_run():
        state = split_dataset(source, out, by="y", return_state=True)
        own = LogFilter(flow_run_id={"any_": [state.state_details.flow_run_id]})
        APILogHandler().flush()
        return wait_for(lambda: [r.message for r in server.read_logs(own) if str(out) in r.message])

    assert log_of_a_run() == [f"Published version 1 of {out}."]
    assert log_of_a_run() == [f"Nothing changed: version 1 of {out} is still the latest."]


def test_behind_a_proxy_that_refuses_websockets(server, prefect_url, source, out):
    def run(rule):
        with relay(prefect_url, rule) as proxy:
            env = {**os.environ, "PREFECT_API_URL": proxy.url}
            return command("split", source, out, "--by", "y", env=env)

    blocked = run(lambda request: "/events" in request.path and (403, ""))
    assert blocked.returncode == 2 and "Traceback" not in blocked.stderr
    assert f"Version 1 of {out} is published, but not announced" in blocked.stderr
    passed = run(lambda request: "Upgrade" in request.headers and (403, ""))
    assert passed.returncode == 0 and "Traceback" not in passed.stderr
    assert wait_for(lambda: events_of(prefect_url, out)) == [1]


def test_only_prefects_public_api_is_used():
    inner = re.compile(r"^prefect\.(utilities|server|.*\b_)|^task_run_dynamic_keys$")
    for file in Path(ps.__file__).parent.rglob("*.py"):
        for node in ast.walk(ast.parse(file.read_text())):
            if isinstance(node, ast.ImportFrom):
                assert not any(inner.match(f"{node.module}.{n.name}") for n in node.names), file
            elif isinstance(node, ast.Attribute):
                assert not inner.match(node.attr), file


def test_the_flow_takes_paths_and_infinite_edges(server, source, out):
    manifest = split_dataset(
        source, out, by="x", bins=[0, 500, float("inf")], where=[("id", "<", 100)]
    )
    assert (manifest.report.strata_total, manifest.rows) == (2, 100)
    assert (
        split_dataset(source, out, by="x", bins="0,500,inf", where=[("id", "<", 100)]) == manifest
    )


def test_every_option_is_a_described_parameter():
    fields = split_dataset.parameters.properties
    assert list(fields) == ["source", "destination", *FLOW_FIELDS]
    assert all(field["description"] for field in fields.values())
    assert split_dataset.parameters.required == ["source", "destination"]


def test_credentials_come_from_a_block_and_go_nowhere(server, prefect_url, s3, bucket, monkeypatch):
    secret, name = uuid.uuid4().hex, f"s3-{uuid.uuid4().hex}"
    s3.pipe(f"{bucket}/t.parquet", table(100).to_parquet())
    Secret(
        value={"key": "dummy", "secret": secret, "endpoint_url": os.environ["AWS_ENDPOINT_URL"]}
    ).save(name)
    monkeypatch.delenv("AWS_ACCESS_KEY_ID")
    monkeypatch.delenv("AWS_SECRET_ACCESS_KEY")
    arguments = {"source": f"{bucket}/t.parquet", "destination": f"{bucket}/out", "by": "y"}
    with pytest.raises(ps.StratifyError, match="credentials"):
        split_dataset(**arguments)
    with pytest.raises(ps.StratifyError, match="no Prefect block secret/none"):
        split_dataset(**arguments, credentials="secret/none")
    assert split_dataset(**arguments, credentials=f"secret/{name}").rows == 100
    wait_for(lambda: events_of(prefect_url, f"{bucket}/out"))
    seen = [
        httpx.post(f"{prefect_url}/{kind}/filter", json={}).text
        for kind in ("logs", "events", "flow_runs", "artifacts")
    ]
    assert secret not in "".join(seen) + str(s3.cat(s3.find(f"{bucket}/out")))


def test_bad_input_through_the_flow_has_no_traceback(server, source, out):
    run = command("split", source, out, "--by", "nothing")
    assert (run.returncode, run.stderr.count("\n"), out.exists()) == (2, 1, False)


def test_the_command_on_the_embedded_server(tmp_path):
    source = public("housing/california_housing.csv")
    env = {**os.environ, "PREFECT_HOME": str(tmp_path / "home")}
    arguments = ["split", source, "splits/housing", "--by", "median_house_value", "--seed", "42"]
    first, second = (command(*arguments, *more, cwd=tmp_path, env=env) for more in (["--json"], []))
    assert (first.returncode, first.stderr, second.returncode, second.stderr) == (0, "", 0, "")
    assert [part["rows"] for part in json.loads(first.stdout)["parts"].values()] == [16512, 4128]
    assert "Cached" in second.stdout and "splits/housing/v000001" in second.stdout
    with closing(sqlite3.connect(tmp_path / "home" / "prefect.db")) as records:
        states = [state for (state,) in records.execute("select state_name from task_run")]
        assert sorted(states) == ["Cached"] + ["Completed"] * 9
        assert records.execute(
            "select count(*) from artifact where type = 'markdown'"
        ).fetchone() == (2,)


@pytest.mark.parametrize(
    ("name", "shown"),
    [
        ("training", "Test AUC: 0.8"),
        ("by_hand", "Passed"),
        ("cross_validation", "R² by fold: 0."),
        ("from_a_query", "test has "),
        ("out_of_time", "Version 3 tests on 2025-03-2"),
    ],
)
def test_the_example_flows(server, tmp_path, monkeypatch, capsys, name, shown):
    monkeypatch.chdir(tmp_path)
    runpy.run_path(str(ROOT / "flows" / f"{name}.py"), run_name="__main__")
    assert shown in capsys.readouterr().out
