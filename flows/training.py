"""A training DAG: split, fit, evaluate, and publish the score.

python flows/training.py
"""

from pathlib import Path
from typing import Any

from prefect import flow, task
from prefect.artifacts import create_table_artifact
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import prefect_stratify as ps
from prefect_stratify.flows import split_dataset

LOANS = str(Path(__file__).with_name("loans.csv"))
FEATURES, TARGET = ["income", "amount", "score"], "defaulted"


@task
def fit(destination: str, version: int) -> Any:
    train = ps.read_split(destination, "train", version)
    return make_pipeline(StandardScaler(), LogisticRegression()).fit(train[FEATURES], train[TARGET])


@task
def evaluate(model: Any, destination: str, version: int) -> float:
    test = ps.read_split(destination, "test", version)
    return float(roc_auc_score(test[TARGET], model.predict_proba(test[FEATURES])[:, 1]))


@flow(name="train-model")
def train_model(destination: str, version: int) -> float:
    """Train on one version. By naming it, train and test belong together."""
    score = evaluate(fit(destination, version), destination, version)
    create_table_artifact([{"version": version, "test AUC": round(score, 4)}], key="loans-model")
    return score


@flow(name="split-and-train")
def split_and_train(source: str = LOANS, destination: str = "splits/training") -> float:
    manifest = split_dataset(source, destination, by=TARGET, key="customer_id", seed=42)
    return train_model(manifest.destination, manifest.version)


if __name__ == "__main__":
    print(f"Test AUC: {split_and_train():.3f}")
