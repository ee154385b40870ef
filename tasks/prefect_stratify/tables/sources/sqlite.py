"""A query on a SQLite file.

It runs in another process. A process that closes a file loses all its locks on it, even those of
another library's connection, and that connection's commits could then be lost.
"""

import json
import os
import re
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from pathlib import Path

import pyarrow as pa

from ...core.extras import optional
from .common.database import DatabaseSource
from .common.spool import Spool
from .common.streams import with_schema
from .common.unfit import checked

_PROGRAM = Path(__file__).with_name("common") / "sqlite_process.py"
_MIXED = 3  # the program's exit status where the first rows' types do not suit the later ones


class SqliteSource(DatabaseSource):
    scheme, passing = "sqlite", re.compile("is locked|is busy")
    _mixed = False

    @cached_property
    def spool(self) -> Spool:
        spool = self.spooled(self.batches())
        return self.spooled(self.batches()) if self._mixed else spool

    def fetched(self) -> Iterator[pa.RecordBatch]:
        optional("adbc_driver_sqlite", "sqlite", "A SQLite source")
        job = [f"{Path(self.file()).as_uri()}?mode=ro", self.query, self._mixed]
        with tempfile.TemporaryFile() as asked, tempfile.TemporaryFile() as complaint:
            asked.write(json.dumps(job).encode())
            asked.seek(0)
            with subprocess.Popen(
                [sys.executable, "-P", _PROGRAM],
                stdin=asked,
                stdout=subprocess.PIPE,
                stderr=complaint,
                env=os.environ | {"PYTHONPATH": os.pathsep.join(map(str, sys.path))},
            ) as process:
                whole = False
                with suppress(pa.ArrowInvalid, OSError):  # the exit status tells why
                    yield from map(checked, with_schema(pa.ipc.open_stream(process.stdout)))
                    whole = True
            if process.returncode == _MIXED and not self._mixed:
                self._mixed = True
            elif process.returncode or not whole:
                complaint.seek(0)
                reason = complaint.read().decode(errors="replace")
                raise OSError(reason or f"its reader ended with status {process.returncode}")


open_source = SqliteSource
