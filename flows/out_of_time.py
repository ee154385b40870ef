"""A stratified train and validation set that stay put, and a test window that rolls forward.

python flows/out_of_time.py           three nights, one after another
python flows/out_of_time.py serve     every night at 02:00 UTC
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd
from prefect import flow, task

import prefect_stratify as ps
from prefect_stratify.flows import split_dataset


@task
def export_payments(folder: str) -> None:
    """Generated payments stand in for your nightly export: 90 days at first, then a day more."""
    Path(folder).mkdir(parents=True, exist_ok=True)
    exported = len(list(Path(folder).glob("*.parquet")))
    for day in range(exported, max(90, exported + 1)):
        rng, date = np.random.default_rng(day), pd.Timestamp("2025-01-01") + pd.Timedelta(days=day)
        payments = {
            "payment_id": 1000 * day + np.arange(50),
            "paid_at": date + pd.to_timedelta(rng.integers(0, 86_400, 50), "s"),
            "amount": rng.lognormal(3, 1, 50).round(2),
            "fraud": rng.random(50) < 0.05,
        }
        pd.DataFrame(payments).to_parquet(f"{folder}/{date:%Y-%m-%d}.parquet")


@flow(name="split-out-of-time")
def split_out_of_time(
    source: str = "splits/payments", destination: str = "splits/out-of-time"
) -> ps.Manifest:
    export_payments(source)
    return split_dataset(
        source,
        destination,
        by="fraud",
        key="payment_id",
        time="paid_at",
        sizes={"train": 0.8, "valid": 0.2, "test": "14d"},
        gap="2d",
        keep=7,
    )


if __name__ == "__main__":
    if sys.argv[1:] == ["serve"]:
        split_out_of_time.serve("nightly", cron="0 2 * * *")
    else:
        for _ in range(3):
            manifest = split_out_of_time()
            test = manifest.report.parts["test"]
            print(f"Version {manifest.version} tests on {test.first} to {test.last}")
