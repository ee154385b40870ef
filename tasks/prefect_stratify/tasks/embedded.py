"""Letting Prefect's embedded server finish its records before the process ends."""

import time
from typing import Any

from prefect.client.orchestration import get_client
from prefect.client.schemas.filters import FlowRunFilter, FlowRunFilterId
from prefect.context import FlowRunContext
from prefect.settings import get_current_settings

_LONGEST_WAIT = 20


def await_records() -> None:
    """Call this last in a flow.

    Task runs reach the server as events, which it writes in batches. The embedded server stops
    when the process ends, and would drop those that it holds, with tracebacks.
    """
    context = FlowRunContext.get()
    if get_current_settings().api.url or context is None or context.flow_run is None:
        return
    started = sum(
        int(last) + 1 for last in context.task_run_dynamic_keys.values() if isinstance(last, int)
    )
    this_run = FlowRunFilter(id=FlowRunFilterId(any_=[context.flow_run.id]))
    deadline = time.monotonic() + _LONGEST_WAIT
    with get_client(sync_client=True) as client:
        while time.monotonic() < deadline:
            runs: list[Any] = client.read_task_runs(flow_run_filter=this_run)
            if len(runs) >= min(started, 200) and all(r.state and r.state.is_final() for r in runs):
                return
            time.sleep(0.05)
