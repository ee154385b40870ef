"""The five tasks, composed by hand on a query's result.

python flows/by_hand.py
"""

import sqlite3
from contextlib import closing
from pathlib import Path

import pandas as pd
from prefect import flow, task

import prefect_stratify as ps
from prefect_stratify import tasks


@task
def query_loans() -> pd.DataFrame:
    """The sample table in SQLite stands in for your warehouse."""
    with closing(sqlite3.connect(":memory:")) as database:
        pd.read_csv(Path(__file__).with_name("loans.csv")).to_sql("loans", database, index=False)
        return pd.read_sql("select * from loans where amount >= 5000 order by loan_id", database)


@flow(name="split-query")
def split_query(destination: str = "splits/by-hand") -> ps.Manifest:
    spec = ps.SplitSpec(by=["defaulted", "purpose"], key="customer_id", seed=42)
    data = tasks.load(query_loans(), spec)
    strata = tasks.bin_if_continuous(data, spec)
    assignment = tasks.stratified_split(data, strata, spec, destination=destination)
    report = tasks.validate_proportions(data, strata, assignment, spec)
    return tasks.persist(data, assignment, report, destination)


if __name__ == "__main__":
    print(split_query().report)
