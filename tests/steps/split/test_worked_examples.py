import math

import numpy as np
import pandas as pd
import pytest

import prefect_stratify as ps
from helpers import SEEDS, public, sizes

INCOME_EDGES = [0, 1.5, 3, 4.5, 6, math.inf]


@pytest.fixture(scope="module")
def california():
    return pd.read_csv(public("housing/california_housing.csv"))


@pytest.mark.parametrize(
    ("y", "share", "seed", "train", "test"),
    [
        ([0, 0, 0, 1, 1, 1], 0.5, 42, [1, 2, 5, 3], [0, 4]),
        ([0, 0, 1, 1], 0.25, 123, [1, 0, 2, 3], []),
        ([0, 0, 0, 1, 1, 1, 2, 2, 2], 0.33, 7, [2, 1, 0, 3, 4, 5, 8, 7, 6], []),
    ],
)
def test_floor_follows_the_textbook(y, share, seed, train, test):
    rows = list(range(len(y)))
    got = ps.train_test_split(rows, test_size=share, stratify=y, random_state=seed, method="floor")
    assert got == [train, test]
    parts = {"train": 1 - share, "test": share}
    split = ps.split(pd.DataFrame({"y": y}), by="y", sizes=parts, seed=seed, method="floor")
    assert list(split.indices("test")) == sorted(test)
    assert split.report.passed


@pytest.mark.parametrize("seed", SEEDS)
def test_boston_in_fifty_uniform_bins(seed):
    boston = pd.read_csv(public("housing/boston.csv"))
    split = ps.split(
        boston, by="MEDV", binning="uniform", bins=50, sizes={"train": 0.7, "test": 0.3}, seed=seed
    )
    edges = split.report.targets[0].edges
    assert sizes(split) == [354, 152]
    assert (edges[0], edges[-1], len(edges)) == (5, 50, 51)
    assert np.bincount(split.strata).min() == 1
    assert split.report.passed


@pytest.mark.parametrize("seed", SEEDS)
def test_california_by_income_edges(california, seed):
    split = ps.split(california, by="median_income", bins=INCOME_EDGES, seed=seed)
    strata = split.report.strata
    assert list(np.bincount(split.strata)) == [822, 6581, 7236, 3639, 2362]
    assert sizes(split) == [16512, 4128]
    tested = np.bincount(split.strata[split.indices("test")])
    assert (abs(tested - [164.4, 1316.2, 1447.2, 727.8, 472.4]) < 1).all()
    overall = [0.039826, 0.318847, 0.350581, 0.176308, 0.114438]
    assert [each.overall for each in strata] == pytest.approx(overall, abs=5e-7)
    assert max(each.error for each in strata) < 0.4

    by_chance = ps.split(
        california, by="median_income", bins=INCOME_EDGES, seed=seed, method="random"
    )
    shares = np.bincount(split.strata[by_chance.indices("test")]) / 4128
    assert [each.random_shares["test"] for each in strata] == pytest.approx(shares)
    assert [each.random_errors["test"] for each in strata] == pytest.approx(
        100 * (shares / overall - 1), abs=0.01
    )


def test_california_correlations(out):
    path = public("housing/california_housing.csv")
    found = ps.split_file(path, out, by="median_house_value").report.correlations
    assert found.part == "train"
    assert max(found.columns, key=found.columns.get) == "median_income"
    assert min(found.columns, key=found.columns.get) == "latitude"
    assert found.columns["median_income"] == pytest.approx(0.69, abs=0.01)
    assert found.columns["latitude"] == pytest.approx(-0.14, abs=0.015)
    in_train = ps.read_split(out, "train").corr(numeric_only=True).median_house_value
    assert found.columns == pytest.approx(in_train.drop("median_house_value").to_dict(), abs=1e-4)


def test_california_where(out):
    where = [("median_house_value", ">", 340000), "median_house_value < 360000"]
    manifest = ps.split_file(
        public("housing/california_housing.csv"), out, by="median_house_value", where=where
    )
    values = pd.concat(ps.read_split(out, part) for part in manifest.parts).median_house_value
    assert (manifest.rows, len(values), manifest.left_out) == (518, 518, 20640 - 518)
    assert values.between(340001, 359999).all()


@pytest.mark.parametrize("seed", range(30))
def test_spreading_matches_the_whole_distribution(california, seed):
    from scipy.stats import ks_2samp

    split = ps.split(california[["median_house_value"]], by="median_house_value", seed=seed)
    distance = ks_2samp(
        *(split[part].median_house_value for part in split), method="asymp"
    ).statistic
    assert distance <= 0.0007
    assert split.report.targets[0].ks == pytest.approx(distance)
