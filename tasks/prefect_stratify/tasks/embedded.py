"""Letting Prefect's embedded server finish its records before the process ends."""

import time
from collections.abc import Callable
from typing import Any, Self, TypeVar
from uuid import UUID

from prefect import Task
from prefect.client.orchestration import get_client
from prefect.client.schemas.filters import TaskRunFilter, TaskRunFilterId
from prefect.settings import get_current_settings

Result = TypeVar("Result")
_LONGEST_WAIT = 20


class Records:
    """Notes the runs of the tasks that it is given, and on leaving waits until the server has them.

    Task runs reach the server as events, which it writes in batches. The embedded server stops
    when the process ends, and would drop those that it holds, with tracebacks.
    """

    def __init__(self) -> None:
        self._runs: list[UUID] = []

    def __call__(self, task: Task[..., Result]) -> Callable[..., Result]:
        def run(*arguments: Any, **options: Any) -> Any:
            state: Any = task(*arguments, return_state=True, **options)
            self._runs.append(state.state_details.task_run_id)
            return state.result()

        return run

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if get_current_settings().api.url or not self._runs:
            return
        noted = TaskRunFilter(id=TaskRunFilterId(any_=self._runs))
        deadline = time.monotonic() + _LONGEST_WAIT
        with get_client(sync_client=True) as client:
            while time.monotonic() < deadline:
                runs = client.read_task_runs(task_run_filter=noted)
                if sum(bool(run.state and run.state.is_final()) for run in runs) == len(self._runs):
                    return
                time.sleep(0.05)
