"""Per-shard work on the flow's task runner, where that is a cluster."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any, TypeVar

from prefect import task
from prefect.cache_policies import NO_CACHE
from prefect.context import FlowRunContext, TagsContext, TaskRunContext
from prefect.futures import wait
from prefect.task_runners import ThreadPoolTaskRunner

from ..core.parallel import on_threads

T = TypeVar("T")
R = TypeVar("R")


@task(name="shard", cache_policy=NO_CACHE, persist_result=False)
def _shard(work: Callable[[Any], Any], job: Any) -> Any:
    return _Sealed(work(job.value))


class _Sealed:
    """Keeps Prefect and Dask from walking through a job or a result in search of futures."""

    def __init__(self, value: Any) -> None:
        self.value = value


def fan_out(work: Callable[[T], R], jobs: Sequence[T], /) -> list[R]:
    context = FlowRunContext.get()
    # Prefect's default runner is threads too, but with no bound on how many shards are in memory.
    if context is None or isinstance(context.task_runner, ThreadPoolTaskRunner):
        return on_threads(work, jobs)
    named = _shard.with_options(name=work.__name__.replace("_", "-"))
    with _travelling_light():
        futures = [named.submit(work, _Sealed(job)) for job in jobs]
    wait(futures)  # even if one fails, none may still be writing when the attempt is cleared up
    return [future.result().value for future in futures]


@contextmanager
def _travelling_light() -> Iterator[None]:
    """Prefect sends the caller's context with every task that it submits.

    The parameters there hold the whole dataset. And under the tags there, a shard would wait
    for the slot of a concurrency limit that its caller holds while it waits for the shard.
    """
    with ExitStack() as stack:
        stack.enter_context(TagsContext(current_tags=set()))
        for context in filter(None, (FlowRunContext.get(), TaskRunContext.get())):
            stack.enter_context(context.model_copy(update={"parameters": {}}))
        yield
