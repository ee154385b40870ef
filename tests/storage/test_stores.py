"""Remote stores, through their real clients."""

import asyncio
import os
import pickle
import re
import sys
import tracemalloc
import uuid
from contextlib import ExitStack, nullcontext
from datetime import timedelta

import fsspec
import pytest

import emulators
import prefect_stratify as ps
from helpers import moved, table
from postgres import PASSWORD
from prefect_stratify.core.errors import StorageError, TransientStorageError
from prefect_stratify.destination import Destination, attempts
from prefect_stratify.storage import Location, by_store, options_for, storage_errors
from prefect_stratify.tables import readers
from relay import relay

CLOUDS = ["s3", "gcs", "azure"]
OPTIONS = {"by": "y", "key": "id"}


@pytest.fixture(scope="module")
def started():
    """Each emulator starts when a test first needs it."""
    with ExitStack() as stack:
        stores = {}
        yield (
            lambda name: (
                stores.get(name)
                or stores.setdefault(name, stack.enter_context(getattr(emulators, name)()))
            )
        )


@pytest.fixture
def store(request, started, tmp_path):
    if request.param == "s3":
        bucket = request.getfixturevalue("bucket")
        with relay(os.environ["AWS_ENDPOINT_URL"]) as front:
            options = {"endpoint_url": front.url, "config_kwargs": {"retries": {"max_attempts": 0}}}
            yield emulators.Store(bucket, options, front)
    elif request.param == "sftp":
        with emulators.sftp(tmp_path) as server:
            yield server
    else:
        shared = started(request.param)
        rule = shared.relay.rule
        yield emulators.Store(f"{shared.url}/{uuid.uuid4().hex}", shared.options, shared.relay)
        shared.relay.rule = rule


def on(*names):
    return pytest.mark.parametrize("store", names, indirect=True)


def split(store, source, **options):
    return ps.split_file(
        source, f"{store.url}/out", storage_options=store.options, **OPTIONS, **options
    )


def parts_in(store, version=None):
    return {
        row: part
        for part in ("train", "test")
        for row in ps.read_split(
            f"{store.url}/out", part, version, storage_options=store.options
        ).id
    }


def s3_error(status, code):
    return status, f"<Error><Code>{code}</Code><Message>{code}</Message></Error>"


@on("gcs", "azure", "sftp")
def test_a_store_as_source_and_destination(store):
    root = Location(store.url, store.options)
    for day in range(2):
        (root / f"in/day={day}/t.parquet").write(table(100, 100 * day).to_parquet())
    (root / "t.csv").write(table(300).to_csv(index=False).encode())
    first = split(store, f"{store.url}/in")
    before = parts_in(store)
    second = split(store, f"{store.url}/t.csv", keep=1)
    after = parts_in(store)
    assert (len(before), len(after), moved(before, after)) == (200, 300, [])
    assert split(store, f"{store.url}/t.csv") == second

    # With the account, or the server, which the clients' own URLs leave out.
    assert second.destination == f"{store.url}/out"
    assert first.sources[0].path == f"{store.url}/in/day=0/t.parquet"
    assert str(pickle.loads(pickle.dumps(root / "t.csv"))) == f"{store.url}/t.csv"
    out = Destination(root / "out")
    assert (out.leases.names(), len(out.histories.names())) == ([], 2)
    assert out.file(first.files()[0].path).info() is None

    (root / "t.csv").copy_to(root / "copies/t.csv")
    assert (root / "copies/t.csv").read() == (root / "t.csv").read()


@on("gcs", "azure", "sftp")
def test_a_rollback_in_a_store(store):
    split(store, table(100)), split(store, table(200))
    ps.rollback(f"{store.url}/out", 1, storage_options=store.options)
    assert split(store, table(100)).version == 3 and parts_in(store) == parts_in(store, 1)


@on("gcs", "azure", "sftp")
def test_the_loser_of_a_commit_splits_again(store, monkeypatch):
    commit = attempts.Attempt.commit

    def overtaken(attempt, manifest):
        monkeypatch.setattr(attempts.Attempt, "commit", commit)
        split(store, table(100))
        commit(attempt, manifest)

    monkeypatch.setattr(attempts.Attempt, "commit", overtaken)
    assert split(store, table(177)).parent == 1
    assert parts_in(store, 1).items() < parts_in(store, 2).items()


@on(*CLOUDS)
@pytest.mark.parametrize(
    ("status", "kind"),
    [(400, StorageError), (401, StorageError), (403, StorageError), (503, TransientStorageError)],
)
def test_a_refusal_is_explained_and_an_outage_can_be_retried(store, status, kind, monkeypatch):
    sleep = asyncio.sleep
    monkeypatch.setattr(asyncio, "sleep", lambda _: sleep(0))  # the clients' own retries
    code = {400: "InvalidRequest", 503: "ServiceUnavailable"}.get(status, "AccessDenied")
    store.relay.rule = lambda request: s3_error(status, code)
    file = Location(f"{store.url}/file", store.options)
    for action in (file.read, lambda: file.write(b"rows")):
        with pytest.raises(StorageError) as raised, storage_errors("go on"):
            action()
        assert raised.type is kind and re.fullmatch(r"Cannot go on: .+ again\.", str(raised.value))


@on(*CLOUDS)
def test_runs_go_on_without_permission_to_delete(store, monkeypatch, tmp_path, caplog):
    rule, refused = store.relay.rule, []

    def no_deleting(request):
        if request.command == "DELETE":
            refused.append(request.path)
            return s3_error(403, "AccessDenied")
        return rule(request)

    store.relay.rule = no_deleting
    monkeypatch.setattr(attempts, "_LONGEST_RUN", timedelta(seconds=-5))
    monkeypatch.setattr(readers, "SHARD_BYTES", 100)  # a text part is then joined from fragments
    costs = []
    for day in range(3):
        table(50, 50 * day).to_csv(tmp_path / f"{day}.csv", index=False)
        refused.clear()
        assert split(store, tmp_path / "*.csv").version == day + 1
        costs.append(sum(f"v{day + 1:06}-" not in path for path in refused))
    assert split(store, tmp_path / "*.csv").version == 3 and len(parts_in(store)) == 150
    assert costs[1] == costs[2], "each run retries all that the earlier ones left"
    assert "Cannot delete leftover files" in caplog.text


@on("s3")
def test_a_conflict_on_the_conditional_put_is_retried(store):
    conflicts = [s3_error(409, "ConditionalRequestConflict")] * 2
    store.relay.rule = lambda request: (
        "If-None-Match" in request.headers and conflicts and conflicts.pop()
    )
    assert split(store, table(100)).version == 1 and not conflicts


def test_files_that_are_open_together_share_their_buffers(s3, bucket):
    folder, block = Location(bucket), os.urandom(1 << 20)
    folder.info()
    tracemalloc.start()
    try:
        with ExitStack() as stack:
            sinks = [stack.enter_context((folder / str(n)).create(together=30)) for n in range(30)]
            for sink in sinks * 3:
                sink.write(block)
            held = tracemalloc.get_traced_memory()[0]
            for _ in range(14):
                sinks[0].write(block)
    finally:
        tracemalloc.stop()
    assert held < 40 << 20, "of the 90 MB that were written"
    assert s3.cat(f"{bucket}/0") == block * 17 and s3.cat(f"{bucket}/29") == block * 3
    assert s3.info(f"{bucket}/0")["ETag"].endswith('-3"'), "it went up in blocks"


@on("gcs", "azure")
def test_a_file_of_several_blocks_arrives_whole(store):
    file, piece = Location(f"{store.url}/file", store.options), os.urandom(1_000_003)
    with file.create(together=20) as sink:
        for _ in range(10):
            sink.write(piece)
    assert file.read() == piece * 10


@pytest.mark.parametrize(
    ("url", "client", "extra"), [("gs://a/b", "gcsfs", "gcs"), ("abfss://a@b/c", "adlfs", "azure")]
)
def test_a_missing_client_names_its_extra(url, client, extra, monkeypatch):
    monkeypatch.setitem(sys.modules, client, None)
    monkeypatch.setattr(sys.modules["fsspec.registry"], "registry", {})
    with pytest.raises(ps.StratifyError, match=f"extra `{extra}`"):
        Location(url)


def test_a_stores_secrets_stay_with_it():
    options = {"s3": {"secret": "for S3"}, "memory": {"own": 1}}
    assert Location("memory://a", options).fs.storage_options == {"own": 1}
    assert Location("memory://a", {"s3": options["s3"]}).fs.storage_options == {}
    with pytest.raises(ps.StratifyError, match="holds a password"):
        Location("abfss://lake@acme.dfs.core.windows.net/t.csv?sv=1&sig=dummy")


def test_a_client_that_quotes_a_credential_is_not_quoted(monkeypatch):
    def refusing(url, token, **_):
        raise FileNotFoundError(token)  # as gcsfs does

    monkeypatch.setattr(fsspec, "url_to_fs", refusing)
    with pytest.raises(ps.StratifyError, match="Cannot open gs:// addresses: …"):
        Location("gs://lake", {"token": "dummy.token"})


@pytest.mark.parametrize(
    ("options", "addresses", "expected"),
    [
        ({"password": "a"}, "postgresql sftp", [{"password": "a"}, {}]),
        ({"password": "a", "key": "b"}, "postgres s3", [{"password": "a"}, {"key": "b"}]),
        (
            {"postgresql": {"user": "a"}, "password": "b"},
            "postgresql ssh",
            [{"user": "a"}, {"password": "b"}],
        ),
        ({"key": "b"}, "https s3a", [{}, {"key": "b"}]),
        ({"key": "b"}, "s3 s3a", [{"key": "b"}, {"key": "b"}]),
        ({"gcs": {"token": "a"}, "key": "b"}, "gs s3", [{"token": "a"}, {"key": "b"}]),
    ],
)
def test_each_store_of_a_run_gets_only_its_own_options(options, addresses, expected):
    filed = by_store(options, *(f"{scheme}://host/path" for scheme in addresses.split()))
    assert [options_for(scheme, filed) for scheme in addresses.split()] == expected


def test_options_that_could_be_either_stores_are_refused():
    with pytest.raises(ps.StratifyError, match=r'which store they are for.*"sftp"'):
        by_store({"password": "a"}, "sftp://host/path", "s3://bucket/path")


@on("s3", "sftp")
def test_a_databases_password_stays_from_the_destinations_client(store, postgres, monkeypatch):
    def watching(url, **options):
        seen.append(options)
        return url_to_fs(url, **{**options, **store.options})

    seen, url_to_fs = [], fsspec.url_to_fs
    monkeypatch.setattr(fsspec, "url_to_fs", watching)
    monkeypatch.delenv("PGPASSWORD")
    query = "SELECT i AS id, i % 2 AS y FROM generate_series(1, 50) AS i"
    secret = {"password": PASSWORD}
    manifest = ps.split_file(
        postgres, f"{store.url}/out", query=query, storage_options=secret, **OPTIONS
    )
    assert manifest.rows == 50 and seen and PASSWORD not in repr(seen)


@on("azure")
@pytest.mark.parametrize("outcome", ["success", "failed"])
def test_a_copy_that_is_pending_on_azure_is_waited_for(store, outcome):
    def slowly(request):
        def forward():
            status, headers, body = forwarded()
            return status, [*(h for h in headers if h[0] != name), (name, states.pop(0))], body

        name, forwarded = "x-ms-copy-status", request.forward
        if request.command == "HEAD" and request.path.endswith("/copy") and states:
            request.forward = forward

    root, states = Location(store.url, store.options), ["pending", "pending", outcome]
    (root / "original").write(b"rows")
    store.relay.rule = slowly
    failing = pytest.raises(TransientStorageError) if outcome == "failed" else nullcontext()
    with failing, storage_errors("copy"):
        (root / "original").copy_to(root / "copy")
    assert not states
