"""What the tests of a destination share."""

import os

from prefect_stratify.destination import Destination

OPTIONS = {"by": "y", "key": "id"}


# Dies at the nth thing that it does to the destination, or once a file passes a size.
DYING_RUN = """
import os, resource, signal, sys
from prefect_stratify import split_file
source, out, step, size = sys.argv[1], sys.argv[2], int(sys.argv[3]), int(sys.argv[4])
def watch(event, arguments):
    global step
    writes = event in ("os.link", "os.remove", "os.rmdir")
    writes |= event == "open" and arguments[1] == "w"
    if writes and str(arguments[0]).startswith(out) and (step := step - 1) == 0:
        os.kill(os.getpid(), signal.SIGKILL)
sys.addaudithook(watch)
if size:
    signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))
split_file(source, out, by="y", key="id", keep=1)
"""


def files_in(folder):
    return sorted(str(path.relative_to(folder)) for path in folder.rglob("*") if path.is_file())


def assert_tidy(out):
    store = Destination(out)
    own = {os.path.basename(os.path.dirname(store.manifest(v).page)) for v in store.versions()}
    assert {path.name for path in out.glob("v*")} == own
    assert {path.name.partition(".")[0] for path in out.glob("_history/*")} == own
    assert not list(out.glob("_attempts/*"))
