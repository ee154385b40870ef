"""What Prefect hears of a refusal, a dry run, a rollback and the destination's asset."""

import httpx
import pytest
from prefect import flow
from prefect.assets import Asset
from prefect.blocks.system import Secret
from prefect.client.schemas.filters import ArtifactFilter

import prefect_stratify as ps
from helpers import command, table, wait_for
from prefect_stratify import tasks
from prefect_stratify.flows import split_dataset

JOB = {"by": "y", "key": "id"}
MATERIALIZED = "prefect.asset.materialization.succeeded"


@pytest.fixture
def heard(server, prefect_url):
    """Get the events about a destination, in order, once there are so many."""

    def events(out, count):
        def found():
            body = {"filter": {"event": {"prefix": ["prefect-stratify", MATERIALIZED]}}}
            every = httpx.post(f"{prefect_url}/events/filter", json=body).json()["events"]
            own = [each for each in every[::-1] if each["payload"]["destination"] == str(out)]
            return len(own) >= count and own

        return wait_for(found)

    return events


def night(source, out, rows, **options):
    rows.to_csv(source, index=False)
    return split_dataset(str(source), str(out), **JOB | options, return_state=True)


def test_refusals_dry_runs_and_a_rollback(server, heard, tmp_path):
    source, out = tmp_path / "my table.csv", tmp_path / "my out"
    night(source, out, table(300))
    night(source, out, table(300))
    assert night(source, out, table(350), dry_run=True).result().version == 2
    assert night(source, out, table(50), dry_run=True).is_failed()
    refused = night(source, out, table(50))
    night(source, out, table(300), seed=-1)
    night(source, out, table(50), accept=2)
    assert command("rollback", out, 1).returncode == 0

    events = heard(out, 8)
    ours = [
        (e["event"].rpartition(".")[2], e["payload"]) for e in events if e["event"] != MATERIALIZED
    ]
    assert [name for name, _ in ours] == [
        "published",
        "refused",
        "refused",
        "published",
        "published",
    ]
    assert "250 rows vanished" in ours[1][1]["reason"] and "`seed`" in ours[2][1]["reason"]
    assert [(ours[at][1]["version"], ours[at][1]["warnings"]) for at in (0, 3, 4)] == [
        (1, 0),
        (2, 1),
        (3, 0),
    ]

    assets = [each for each in events if each["event"] == MATERIALIZED]
    assert [each["payload"]["version"] for each in assets] == [1, 2, 3]
    (key,) = {each["resource"]["prefect.resource.id"] for each in assets}
    (upstream,) = (r for r in assets[0]["related"] if r["prefect.resource.role"] == "asset")
    assert "my_out" in Asset(key=key).key and "my_table.csv" in upstream["prefect.resource.id"]

    own = ArtifactFilter(
        flow_run_id={"any_": [refused.state_details.flow_run_id]}, type={"any_": ["markdown"]}
    )
    (artifact,) = server.read_artifacts(artifact_filter=own)
    assert artifact.key and "Refused" in artifact.data and "250 rows vanished" in artifact.data


def test_a_flow_of_ones_own_is_heard_too(heard, out):
    ps.split_file(table(300), out, **JOB)
    refusing = flow(lambda: tasks.load(table(50), ps.SplitSpec(**JOB), out), name="own")
    assert refusing(return_state=True).is_failed()
    assert [each["event"] for each in heard(out, 1)] == ["prefect-stratify.split.refused"]


def test_the_reading_functions_take_credentials(server, s3, bucket):
    Secret(value={"key": "testing", "secret": "testing"}).save("reading", overwrite=True)
    for rows in (100, 120):
        ps.split_file(table(rows), bucket, **JOB)
    access = {"credentials": "secret/reading"}
    assert len(ps.read_split(bucket, "test", **access)) == 24
    assert len(ps.read_assignment(bucket, **access)) == ps.read_manifest(bucket, **access).rows
    assert (
        ps.diff(bucket, 1, 2, **access).new == 20 and ps.rollback(bucket, 1, **access).rows == 100
    )
    with pytest.raises(ps.StratifyError, match="no Prefect block"):
        ps.read_manifest(bucket, credentials="secret/absent")
