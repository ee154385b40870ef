"""A store's failures as messages."""

import errno
import logging
import re
import traceback
from collections.abc import Iterator
from contextlib import contextmanager

from ..core.errors import StorageError, TransientStorageError

_PASSING = {errno.EAGAIN, errno.EBUSY, errno.EIO, errno.ESTALE, errno.ETIMEDOUT}
_PASSING |= {getattr(errno, "EREMOTEIO", errno.EIO)}  # s3fs's word for a server's error
_PASSING_STATUSES = {408, 429, 500, 502, 503, 504}
# Clients of object stores raise their own classes, which cannot be imported unless installed.
_PASSING_CLASSES = "Connection|Timeout|Payload|Transport|IncompleteRead|Service(Request|Response)"
_CLIENTS = ("botocore", "aiobotocore", "aiohttp", "fsspec", "gcsfs", "google", "azure", "paramiko")
_CLIENTS_WITH_PLAIN_ERRORS = ("gcsfs", "adlfs")  # a refusal may be a ValueError or RuntimeError

# gcsfs logs a traceback for each error that it raises, which Python prints if nothing listens.
logging.getLogger("gcsfs").addHandler(logging.NullHandler())


@contextmanager
def storage_errors(doing: str) -> Iterator[None]:
    """Turn a store's failure into a message, and tell the passing from the lasting."""
    try:
        yield
    except Exception as error:
        if not _is_a_stores(error):
            raise
        cause = f"Cannot {doing}: {_gist(error)}"
        if any(map(_is_passing, _causes(error))):
            raise TransientStorageError(f"{cause}. Check the connection, and run again.") from error
        full = getattr(error, "errno", None) in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
        remedy = "Free some space" if full else "Check the path, its permissions and credentials"
        raise StorageError(f"{cause}. {remedy}, and run again.") from error


@contextmanager
def tidying(place: object) -> Iterator[None]:
    """Deleting what is no longer needed. A store may forbid that, and the run is still good."""
    try:
        with storage_errors(f"delete leftover files in {place}"):
            yield
    except StorageError as error:
        logging.getLogger("prefect_stratify").warning("%s They only take up space.", error)


def status_of(error: BaseException) -> int | None:
    """Find the HTTP status behind an error, wherever its client keeps that."""
    for each in _causes(error):
        if isinstance(response := getattr(each, "response", None), dict):
            return int(response.get("ResponseMetadata", {}).get("HTTPStatusCode", 0)) or None
        for name in ("status_code", "status", "code"):
            if isinstance(status := getattr(each, name, None), int):
                return status
    return None


def _is_a_stores(error: Exception) -> bool:
    if isinstance(error, OSError) or type(error).__module__.startswith(_CLIENTS):
        return True
    *_, (raiser, _) = traceback.walk_tb(error.__traceback__)
    return str(raiser.f_globals.get("__name__")).startswith(_CLIENTS_WITH_PLAIN_ERRORS)


def _is_passing(error: BaseException) -> bool:
    status = status_of(error)
    return (
        status in _PASSING_STATUSES
        # s3fs gives EIO to every answer that it does not know. Of those, only a conflict passes.
        or (getattr(error, "errno", None) in _PASSING and status in (None, 409))
        or re.search(_PASSING_CLASSES, str(type(error).__mro__)) is not None
    )


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    while error:
        yield error
        error = error.__cause__


def _gist(error: Exception) -> str:
    """Shorten an error to one line, without Azure's copy of the response or a signed query."""
    text = re.split("\n(?:RequestId|ErrorCode):", str(error))[0]
    return " ".join(re.sub(r"\?[^\s'\"]*", "", text).split()).rstrip(".") or type(error).__name__
