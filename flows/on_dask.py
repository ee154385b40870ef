"""The flow, with its reading and writing spread over a Dask cluster.

    python flows/on_dask.py

It starts two local workers, unless DASK_SCHEDULER_ADDRESS names a cluster. Workers need this
package, and must reach the source and the destination themselves.
"""

import os
from pathlib import Path
from typing import Any, NoReturn

from prefect.task_runners import ThreadPoolTaskRunner

from prefect_stratify import StratifyError
from prefect_stratify.flows import split_dataset


class NoDask(ThreadPoolTaskRunner[Any]):
    """Lets the flow be deployed from a machine without Dask, and stops a run there."""

    def __enter__(self) -> NoReturn:
        raise StratifyError("This flow needs Dask. Install prefect-stratify's extra `dask`.")


def runner() -> Any:
    try:
        from prefect_dask import DaskTaskRunner
    except ImportError:
        return NoDask()
    if address := os.environ.get("DASK_SCHEDULER_ADDRESS"):
        return DaskTaskRunner(address=address)
    return DaskTaskRunner(
        cluster_kwargs={"n_workers": 2, "threads_per_worker": 1, "dashboard_address": "127.0.0.1:0"}
    )


split_on_dask = split_dataset.with_options(task_runner=runner())

if __name__ == "__main__":
    loans = str(Path(__file__).with_name("loans.csv"))
    print(split_on_dask(loans, "splits/dask", by="defaulted", key="customer_id", seed=42).report)
