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
from file_to_file import COMMAND, KEYED, orders, ours
from measure import at_most, heading, process, race, row, timed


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


def prefect(folder):
    os.environ.pop("PREFECT_API_URL", None)
    os.environ.update(
        PREFECT_HOME=str(folder / "prefect"),
        PREFECT_SERVER_ANALYTICS_ENABLED="false",
        DO_NOT_TRACK="1",
    )
    out, small, large = folder / "out", orders(folder, "small.parquet", 1000), orders(folder)
    heading("Start-up", "", "measured", "target")
    runs = race({"help": [COMMAND, "split", "--help"], "direct": ours(small, out)}, out)
    row("`--help`", *at_most(runs["help"].seconds, 0.3, " s"))
    row("`--direct` on 1,000 rows", *at_most(runs["direct"].seconds, 1, " s"))
    embedded = race({"flow": ours(small, out, KEYED[:2])}, out, rounds=3)["flow"]
    row("the flow on 1,000 rows, on the embedded server", f"{embedded.seconds:.2f} s", "")

    heading("On a running server", "", "without Prefect", "the flow", "added", "target")
    with serving("prefect server start --no-ui", "/api/health") as url:
        os.environ.update(
            PREFECT_API_URL=f"{url}/api",
            PREFECT_TASKS_REFRESH_CACHE="true",
            PREFECT_LOGGING_LEVEL="ERROR",
        )
        from prefect_stratify.flows import split_dataset

        for name, source in (("1,000 rows", small), ("10M rows", large)):
            runs = race({"direct": ours(source, out), "flow": ours(source, out, KEYED[:2])}, out)
            pairs = {"command": [run.seconds for run in runs.values()]}
            # Any flow that starts just after another can wait 2 s for the server's SQLite lock.
            calls = (_caller(call, source, out) for call in (ps.split_file, split_dataset))
            pairs["call from Python"] = timed(*calls, pause=1.5)
            for way, (direct, flow) in pairs.items():
                row(
                    f"{name}, {way}",
                    f"{direct:.2f} s",
                    f"{flow:.2f} s",
                    *at_most(flow - direct, 1.5, " s"),
                )
        importing = race({"import": [sys.executable, "-c", "from prefect import flow, task"]}, out)[
            "import"
        ]
        row("importing Prefect alone", "", f"{importing.seconds:.2f} s", "", "")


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
        store, source = s3fs.S3FileSystem(), orders(folder, "medium.parquet", 2_000_000)
        store.mkdir("bench")
        store.put(str(source), "bench/t.parquet")
        copy = "import s3fs; s = s3fs.S3FileSystem(); s.pipe('bench/c', s.cat('bench/t.parquet'))"
        row(
            "2M rows of Parquet, S3 to S3",
            process(ours("s3://bench/t.parquet", "s3://bench/out")),
        )
        row("a plain download and upload", process([sys.executable, "-c", copy]))
