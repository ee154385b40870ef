"""The flow, with its reading and writing spread over a Dask cluster.

    python flows/on_dask.py

It starts two local workers, unless DASK_SCHEDULER_ADDRESS names a cluster. Workers need this
package, and must reach the source and the destination themselves.
"""

import os
from pathlib import Path

from prefect_dask import DaskTaskRunner

from prefect_stratify.flows import split_dataset

if address := os.environ.get("DASK_SCHEDULER_ADDRESS"):
    runner = DaskTaskRunner(address=address)
else:
    runner = DaskTaskRunner(
        cluster_kwargs={"n_workers": 2, "threads_per_worker": 1, "dashboard_address": "127.0.0.1:0"}
    )

split_on_dask = split_dataset.with_options(task_runner=runner)

if __name__ == "__main__":
    loans = str(Path(__file__).with_name("loans.csv"))
    print(split_on_dask(loans, "splits/dask", by="defaulted", key="customer_id", seed=42).report)
