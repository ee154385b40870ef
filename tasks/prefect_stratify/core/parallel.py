"""Running work on several threads, and telling a listener how far it is."""

import os
from collections import deque
from collections.abc import Callable, Generator, Iterable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, Generic, Protocol, TypeVar

T = TypeVar("T")
R = TypeVar("R")

# Each thread holds a batch of the table, and beyond this many the disk is the limit.
THREADS = min(
    16, len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
)
BLOCK = 1 << 16  # rows whose temporaries stay in the processor's cache


class FanOut(Protocol):
    """Runs a function on each job, on threads or on a cluster, and returns results in order."""

    def __call__(self, work: Callable[[T], R], jobs: Sequence[T], /) -> list[R]: ...


def on_threads(work: Callable[[T], R], jobs: Sequence[T], /, threads: int = THREADS) -> list[R]:
    if len(jobs) < 2 or threads < 2:
        return [work(job) for job in jobs]
    with ThreadPoolExecutor(threads) as pool:
        return list(pool.map(work, jobs))


class InTurn(Generic[T, R]):
    """Some work, done on each of a run of jobs that are too small to be sent alone."""

    def __init__(self, work: Callable[[T], R]) -> None:
        self._work, self.__name__ = work, work.__name__

    def __call__(self, jobs: list[T]) -> list[R]:
        return list(map(self._work, jobs))


def packed(items: Sequence[T], weight: Callable[[T], float], most: float) -> list[list[T]]:
    """Consecutive items in runs that weigh at most so much, unless they are one item."""
    runs: list[list[T]] = []
    held = 0.0
    for item in items:
        held += (own := max(1, weight(item)))
        if not runs or held > most or len(runs[-1]) >= 1000:
            runs.append([])
            held = own
        runs[-1].append(item)
    return runs


def threads_each(jobs: int) -> int:
    """Count the threads that each of so many simultaneous jobs may use."""
    return max(1, THREADS // max(1, jobs))


def over_blocks(work: Callable[[slice], R], rows: int, block: int = BLOCK) -> list[R]:
    """Run `work` on consecutive slices that cover so many rows."""
    if rows <= block:
        return [work(slice(0, rows))]
    slices = [slice(start, min(start + block, rows)) for start in range(0, rows, block)]
    runs = [slices[start : start + 8] for start in range(0, len(slices), 8)]
    return [done for run in on_threads(lambda run: list(map(work, run)), runs) for done in run]


def streamed(work: Callable[[T], R], items: Iterable[T], threads: int) -> Generator[R, None, None]:
    """Apply a function as `map` does, working on a few items ahead of the consumer."""
    if threads < 2:
        yield from map(work, items)
        return
    source, end = iter(items), object()

    def finish(fetched: Future[Any]) -> Any:
        item = fetched.result()
        return end if item is end else work(item)

    with ThreadPoolExecutor(1) as reader, ThreadPoolExecutor(threads) as pool:
        pending: deque[Future[Any]] = deque()
        while True:
            while len(pending) <= threads + 1:
                pending.append(pool.submit(finish, reader.submit(next, source, end)))
            if (result := pending.popleft().result()) is end:
                return
            yield result


listeners: list[Callable[[str, float], None]] = []


def advance(stage: str, share: float) -> None:
    """Announce that another share of a stage is done."""
    for listener in listeners:
        listener(stage, share)
