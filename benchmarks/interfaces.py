"""What each interface adds, and S3. The servers are started here, on loopback."""

import os
import shutil
import socket
import subprocess
import sys
import time
import urllib.request
from contextlib import contextmanager, suppress

import prefect_stratify as ps
from commands import COMMAND, flow, ours
from file_to_file import chosen, orders
from measure import heading, race, row, timed


@contextmanager
def serving(command, health):
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{probe.getsockname()[1]}"
    line = [
        sys.executable,
        "-m",
        *command.split(),
        "--host",
        "127.0.0.1",
        "--port",
        url.rpartition(":")[2],
    ]
    server = subprocess.Popen(line, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    try:
        while server.poll() is None:
            with suppress(OSError), urllib.request.urlopen(url + health):
                break
            time.sleep(0.2)
        yield url
    finally:
        server.terminate()
        server.wait()


def _isolate(folder):
    os.environ.pop("PREFECT_API_URL", None)
    os.environ.update(
        PREFECT_HOME=str(folder / "prefect"),
        PREFECT_SERVER_ANALYTICS_ENABLED="false",
        DO_NOT_TRACK="1",
    )


def start(folder):
    _isolate(folder)
    out, small = folder / "out", orders(1000)
    heading("Start-up", "", "measured")
    commands = {
        "`--help`": [COMMAND, "split", "--help"],
        "`--direct` on 1,000 rows": ours(small, out),
        "the flow on 1,000 rows, on the embedded server": flow(small, out),
        "importing Prefect alone": [sys.executable, "-c", "from prefect import flow, task"],
    }
    for name, run in race(chosen(commands), out).items():
        row(name, f"{run.seconds:.2f} s")


def server(folder):
    _isolate(folder)
    out = folder / "out"
    heading("On a running server", "", "without Prefect", "the flow", "added")
    with serving("prefect server start --no-ui", "/api/health") as url:
        os.environ.update(
            PREFECT_API_URL=f"{url}/api",
            PREFECT_TASKS_REFRESH_CACHE="true",
            PREFECT_LOGGING_LEVEL="ERROR",
        )
        from prefect_stratify.flows import split_dataset

        for name, rows in chosen({"1,000 rows": 1000, "10M rows": 10_000_000}).items():
            source = orders(rows)
            runs = race({"direct": ours(source, out), "flow": flow(source, out)}, out)
            pairs = {"command": [run.seconds for run in runs.values()]}
            # Any flow that starts just after another can wait 2 s for the server's SQLite lock.
            calls = (_caller(call, source, out) for call in (ps.split_file, split_dataset))
            pairs["call from Python"] = timed(*calls, pause=1.5)
            for way, (direct, served) in pairs.items():
                row(f"{name}, {way}", *(f"{x:.2f} s" for x in (direct, served, served - direct)))


def _caller(call, source, out):
    def run():
        shutil.rmtree(out, ignore_errors=True)
        call(str(source), str(out), by="label", key="id")

    return run


def s3(folder):
    import s3fs

    heading("S3, on moto's server", "", "measured")
    with serving("moto.server", "") as url:
        os.environ.update(
            AWS_ENDPOINT_URL=url,
            AWS_ACCESS_KEY_ID="dummy",
            AWS_SECRET_ACCESS_KEY="dummy",
            AWS_EC2_METADATA_DISABLED="true",
        )
        store, source = s3fs.S3FileSystem(use_listings_cache=False), orders(2_000_000)
        store.mkdir("bench")
        store.put(str(source), "bench/t.parquet")
        copy = "import s3fs; s = s3fs.S3FileSystem(); s.pipe('bench/c', s.cat('bench/t.parquet'))"
        commands = {
            "2M rows of Parquet, S3 to S3": ours("s3://bench/t.parquet", "s3://bench/out"),
            "a plain download and upload": [sys.executable, "-c", copy],
        }

        def clear(_):
            with suppress(FileNotFoundError):
                store.rm("bench/out", recursive=True)

        for name, run in race(chosen(commands), folder / "out", clear).items():
            row(name, run)
