"""Real servers on loopback, started once for the run."""

import os
import shutil
import sys
import tempfile
import urllib.request
import uuid

import pytest
from hypothesis import HealthCheck, settings

from helpers import free_port, running, wait_for
from postgres import INITDB, running_postgres

# Before Prefect or a cloud's client is imported: nothing may reach the user's servers or accounts.
_theirs = (
    "PREFECT_",
    "AWS_",
    "DASK_",
    "AZURE_",
    "GOOGLE_",
    "GCSFS_",
    "GCE_",
    "FSSPEC_",
    "PG",
    "HF_",
)
for name in [name for name in os.environ if name.startswith(_theirs)]:
    del os.environ[name]
_home = tempfile.TemporaryDirectory(ignore_cleanup_errors=True)
os.environ.update(
    PREFECT_HOME=_home.name,
    PREFECT_SERVER_ANALYTICS_ENABLED="false",
    PREFECT_SERVER_UI_API_URL="/api",
    PREFECT_SERVER_UI_SHOW_PROMOTIONAL_CONTENT="false",
    PREFECT_SERVER_UI_STATIC_DIRECTORY=os.path.join(_home.name, "ui"),
    DO_NOT_TRACK="1",
    AWS_ACCESS_KEY_ID="testing",
    AWS_SECRET_ACCESS_KEY="testing",
    AWS_DEFAULT_REGION="us-east-1",
    AWS_EC2_METADATA_DISABLED="true",
    AWS_CONFIG_FILE=os.devnull,
    AWS_SHARED_CREDENTIALS_FILE=os.devnull,
    AWS_ENDPOINT_URL=f"http://127.0.0.1:{free_port()}",
    HF_HOME=os.path.join(_home.name, "huggingface"),
    HF_HUB_OFFLINE="1",
    NO_GCE_CHECK="true",
    # Otherwise gcsfs asks a second API, which no emulator has, what kind each bucket is.
    GCSFS_EXPERIMENTAL_ZB_HNS_SUPPORT="false",
)

settings.register_profile(
    "quick", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("quick")


def _answers(url):
    try:
        return urllib.request.urlopen(url, timeout=2).status == 200
    except OSError:
        return False


@pytest.fixture(scope="session")
def prefect_url():
    port = free_port()
    command = [sys.executable, "-m", "prefect", "server", "start", "--host", "127.0.0.1"]
    with running([*command, "--port", str(port)]):
        url = f"http://127.0.0.1:{port}/api"
        wait_for(lambda: _answers(f"{url}/health"))
        yield url
        from prefect.logging.handlers import APILogHandler

        APILogHandler().flush()


@pytest.fixture
def server(prefect_url, monkeypatch, tmp_path):
    """A client of the Prefect server, which this process and its children now use."""
    from prefect.client.orchestration import get_client
    from prefect.settings import temporary_settings

    results = str(tmp_path / "_results")
    monkeypatch.setenv("PREFECT_API_URL", prefect_url)
    monkeypatch.setenv("PREFECT_LOCAL_STORAGE_PATH", results)
    with (
        temporary_settings({"api.url": prefect_url, "results.local_storage_path": results}),
        get_client(sync_client=True) as client,
    ):
        yield client


@pytest.fixture(scope="session")
def s3():
    import s3fs

    url = os.environ["AWS_ENDPOINT_URL"]
    port = url.rpartition(":")[2]
    with running([sys.executable, os.path.join(os.path.dirname(__file__), "s3_server.py"), port]):
        wait_for(lambda: _answers(url))
        yield s3fs.S3FileSystem(use_listings_cache=False)


@pytest.fixture
def bucket(s3):
    name = f"s3://bucket-{uuid.uuid4().hex[:8]}"
    s3.mkdir(name)
    return name


@pytest.fixture(scope="session")
def postgres():
    """The address of a PostgreSQL server, whose password is in PGPASSWORD."""
    if not INITDB:
        pytest.skip("PostgreSQL's initdb is not installed")
    with running_postgres() as address:
        yield address


@pytest.fixture(scope="module")
def browser():
    path = next(
        filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None
    )
    if path is None:
        pytest.skip("there is no Chromium on PATH")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=["--disable-quic"])


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"
