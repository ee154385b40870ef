"""A store's failures as messages."""

import errno
import re
from collections.abc import Iterator
from contextlib import contextmanager

from ..core.errors import StorageError, TransientStorageError

_PASSING = {errno.EAGAIN, errno.EBUSY, errno.EIO, errno.ESTALE, errno.ETIMEDOUT}
_PASSING |= {getattr(errno, "EREMOTEIO", errno.EIO)}  # s3fs's word for a server's error
# Clients of object stores raise their own classes, which cannot be imported unless installed.
_CLIENTS = ("botocore", "aiobotocore", "aiohttp", "fsspec")


@contextmanager
def storage_errors(doing: str) -> Iterator[None]:
    """Turn a store's failure into a message, and tell the passing from the lasting."""
    try:
        yield
    except Exception as error:
        kind = type(error)
        if not isinstance(error, OSError) and not kind.__module__.startswith(_CLIENTS):
            raise
        number = getattr(error, "errno", None)
        cause = re.sub(r"\?[^\s'\"]*", "", f"Cannot {doing}: {error}".rstrip("."))
        if number in _PASSING or re.search("Connection|Timeout|Payload", str(kind.__mro__)):
            raise TransientStorageError(f"{cause}. Check the connection, and run again.") from error
        full = number in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
        remedy = "Free some space" if full else "Check the path, its permissions and credentials"
        raise StorageError(f"{cause}. {remedy}, and run again.") from error
