"""Keeping the linear algebra library to one thread.

The search multiplies thousands of small matrices. More threads gain nothing on those, and on a busy
machine each product waits for a thread that has no core.
"""

import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache

from threadpoolctl import ThreadpoolController  # type: ignore[import-untyped]

_libraries = cache(ThreadpoolController)  # finding them takes longer than a small search
_lock, _limit, _holders = threading.Lock(), ExitStack(), 0


@contextmanager
def one_thread() -> Iterator[None]:
    """Limit BLAS to one thread.

    The limit is the whole process's, so among searches that overlap the last one lifts it.
    """
    global _holders
    with _lock:
        if not _holders:
            _limit.enter_context(_libraries().limit(limits=1, user_api="blas"))
        _holders += 1
    try:
        yield
    finally:
        with _lock:
            _holders -= 1
            if not _holders:
                _limit.close()
