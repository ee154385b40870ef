"""Publish five folds, and map training over them.

python flows/cross_validation.py
"""

from pathlib import Path

import pandas as pd
from prefect import flow, task, unmapped
from sklearn.linear_model import LinearRegression

import prefect_stratify as ps
from prefect_stratify.flows import split_dataset

LOANS = str(Path(__file__).with_name("loans.csv"))
FEATURES, TARGET = ["income", "score"], "amount"


@task
def score_fold(held_out: str, manifest: ps.Manifest) -> float:
    folds = {
        name: ps.read_split(manifest.destination, name, manifest.version) for name in manifest.parts
    }
    test = folds.pop(held_out)
    train = pd.concat(folds.values())
    model = LinearRegression().fit(train[FEATURES], train[TARGET])
    return float(model.score(test[FEATURES], test[TARGET]))


@flow(name="cross-validate")
def cross_validate(source: str = LOANS, destination: str = "splits/folds") -> list[float]:
    manifest = split_dataset(source, destination, by=TARGET, key="customer_id", folds=5)
    return score_fold.map(list(manifest.parts), unmapped(manifest)).result()


if __name__ == "__main__":
    print("R² by fold:", *(f"{score:.3f}" for score in cross_validate()))
