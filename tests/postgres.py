"""A PostgreSQL server of our own, on loopback."""

import glob
import os
import shutil
import signal
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path
from unittest.mock import patch

from helpers import free_port, running, wait_for

PASSWORD = "c0rrect h&rse/battery"
_FOLDERS = [*sorted(glob.glob("/usr/lib/postgresql/*/bin"), reverse=True), os.environ["PATH"]]
INITDB = shutil.which("initdb", path=os.pathsep.join(_FOLDERS))


@contextmanager
def running_postgres():
    """Gives its address, with its password in PGPASSWORD."""
    programs, port = Path(INITDB).parent, str(free_port())
    user = "nobody" if os.geteuid() == 0 else None  # the server refuses to run as root
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        Path(folder, "password").write_text(PASSWORD)
        if user:
            shutil.chown(folder, user)
        ours = {"user": user, "cwd": folder}
        options = ["-U", "tester", "-A", "scram-sha-256", "--pwfile=password", "-E", "UTF8", "-N"]
        subprocess.run([INITDB, "data", *options], check=True, capture_output=True, **ours)
        listening = ["-h", "127.0.0.1", "-p", port]
        server = [programs / "postgres", "-D", "data", "-F", "-k", folder, *listening]
        with running(server, **ours) as process, patch.dict(os.environ, PGPASSWORD=PASSWORD):
            wait_for(lambda: not subprocess.call([programs / "pg_isready", "-q", *listening]))
            try:
                yield f"postgresql://tester@127.0.0.1:{port}/postgres"
            finally:
                process.send_signal(signal.SIGINT)  # which also ends its children
                process.wait(30)
