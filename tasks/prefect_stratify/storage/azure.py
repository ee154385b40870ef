"""Azure answers a request to copy a blob before the copy is made, and its client does not wait."""

import errno
import time
from typing import Any

_LONGEST_COPY = 3600  # seconds


def finish_copy(fs: Any, path: str) -> None:
    """Return once the copy at a path is whole. In other stores it is so at once."""
    if "abfs" not in fs.protocol:
        return
    from fsspec.asyn import sync

    blob = fs.service_client.get_blob_client(*fs.split_path(path)[:2])
    pause, deadline = 0.05, time.monotonic() + _LONGEST_COPY
    while (status := sync(fs.loop, blob.get_blob_properties).copy.status) == "pending":
        if time.monotonic() > deadline:
            break
        time.sleep(pause := min(2 * pause, 5))
    if status not in (None, "success"):
        raise OSError(errno.EAGAIN, f"Azure's copy to {path} is {status}")
