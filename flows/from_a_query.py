"""Split a query's rows, and write each customer's part back as a table to join.

python flows/from_a_query.py
"""

import sqlite3
from contextlib import closing
from pathlib import Path

import pandas as pd
from prefect import flow, task

import prefect_stratify as ps
from prefect_stratify.flows import split_dataset


@task
def stock_warehouse(database: str) -> None:
    """The example loans stand in for your warehouse."""
    Path(database).parent.mkdir(parents=True, exist_ok=True)
    loans = pd.read_csv(Path(__file__).with_name("loans.csv"))
    with closing(sqlite3.connect(database)) as connection:
        loans.to_sql("loans", connection, if_exists="replace", index=False)


@task
def write_back(manifest: ps.Manifest, database: str) -> None:
    assignment = ps.read_assignment(manifest.destination, manifest.version)
    with closing(sqlite3.connect(database)) as connection:
        assignment.to_sql("loan_parts", connection, if_exists="replace", index=False)


@flow(name="split-a-query")
def split_a_query(database: str, destination: str = "splits/from-a-query") -> None:
    stock_warehouse(database)
    manifest = split_dataset(
        f"sqlite:///{database}",
        destination,
        query="SELECT customer_id, defaulted FROM loans",
        by="defaulted",
        key="customer_id",
        format="assignment",
    )
    write_back(manifest, database)


if __name__ == "__main__":
    split_a_query("splits/warehouse.db")
    with closing(sqlite3.connect("splits/warehouse.db")) as warehouse:
        joined = (
            "SELECT part, count(*) FROM loans JOIN loan_parts USING (customer_id) GROUP BY part"
        )
        for part, loans in warehouse.execute(joined):
            print(f"{part} has {loans} loans")
