"""`train_test_split` and `StratifiedKFold` in scikit-learn's place."""

import re
import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import sklearn
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, StratifiedKFold, cross_val_score, cross_validate

import prefect_stratify as ps
from helpers import ROOT

RNG = np.random.default_rng(0)
X, GROUPS = RNG.normal(size=(200, 3)), np.arange(200) // 4
CLASSES, LABELS = (X[:, 0] > 0.5).astype(int), (X > 0.3).astype(int)
# docs/patterns.md lists the differences behind these.
DIFFERENT = {
    "test_kfold_valueerrors": "rare classes and continuous targets are no error",
    "test_nested_cv": "groups are kept whole, so four cannot make five folds",
    "test_splitter_get_metadata_routing": "groups are asked for",
    "test_no_group_splitters_warns_with_groups": "groups are used, not ignored",
}


def test_scikit_learns_own_tests_pass_but_for_the_listed_differences():
    suite = ["--pyargs", "sklearn.model_selection.tests.test_split", "-p", "no:cacheprovider"]
    line = [sys.executable, "-m", "pytest", "-q", "-rf", "--tb=no", "-p", "stand_in", *suite]
    shown = subprocess.run(line, cwd=ROOT / "tests", capture_output=True, text=True).stdout
    assert set(re.findall(r"^FAILED \S*::(\w+)", shown, re.MULTILINE)) == set(DIFFERENT)
    assert int(re.search(r"(\d+) passed", shown)[1]) > 150


@pytest.mark.parametrize(
    "kind", [list, np.asarray, sparse.csr_matrix, sparse.csr_array, pd.DataFrame, pl.DataFrame]
)
def test_each_kind_of_array_comes_back_aligned_and_shuffled(kind):
    rows = kind(X)
    train, test, train_rows, test_rows = ps.train_test_split(
        rows, range(200), stratify=CLASSES, random_state=0
    )
    assert type(train) is type(test) is type(rows)
    assert (np.asarray(test.toarray() if sparse.issparse(test) else test) == X[test_rows]).all()
    assert sorted(train_rows + test_rows) == list(range(200)) and test_rows != sorted(test_rows)
    assert abs(CLASSES[test_rows].sum() - CLASSES.sum() / 4) < 1


@pytest.mark.parametrize(
    "kind",
    [
        list,
        tuple,
        pd.Series,
        pd.Categorical,
        pd.Index,
        pl.Series,
        pa.array,
        lambda y: y.astype(str),
        lambda y: y[:, None],
    ],
)
def test_each_kind_of_target_gives_one_split(kind):
    expected = ps.train_test_split(range(200), stratify=CLASSES, random_state=1)
    assert ps.train_test_split(range(200), stratify=kind(CLASSES), random_state=1) == expected


@pytest.mark.parametrize(
    "kind",
    [
        np.asarray,
        np.ndarray.tolist,
        sparse.csr_matrix,
        pd.DataFrame,
        lambda y: [list(np.flatnonzero(row)) for row in y],
    ],
)
def test_each_form_of_labels_is_balanced(kind):
    for _, test in ps.StratifiedKFold(4, random_state=0).split(X, kind(LABELS)):
        assert len(test) == 50 and abs(LABELS[test].sum(axis=0) - LABELS.sum(axis=0) / 4).max() < 1


@pytest.mark.parametrize("y", [CLASSES, X[:, 0], LABELS])
@pytest.mark.parametrize("routing", [False, True])
def test_groups_reach_the_splitter(y, routing):
    model = DummyRegressor() if y.dtype == float else DummyClassifier()
    passed = {"params": {"groups": GROUPS}} if routing else {"groups": GROUPS}
    with sklearn.config_context(enable_metadata_routing=routing):
        found = cross_validate(
            model, X, y, cv=ps.StratifiedKFold(5), return_indices=True, **passed
        )["indices"]
    assert sorted(np.concatenate(found["test"])) == list(range(200))
    assert not any(set(GROUPS[a]) & set(GROUPS[b]) for a, b in zip(*found.values(), strict=True))


@given(st.lists(st.integers(0, 4), min_size=25, max_size=80), st.integers(2, 5))
@pytest.mark.filterwarnings("ignore:The least populated class")
def test_unshuffled_folds_of_classes_are_scikit_learns_own(y, folds):
    ours, theirs = (list(tool(folds).split(y, y)) for tool in (ps.StratifiedKFold, StratifiedKFold))
    np.testing.assert_equal(ours, theirs)


def test_searches_run_in_parallel():
    folds = ps.StratifiedKFold(3, n_repeats=2, random_state=0)
    search = GridSearchCV(LogisticRegression(), {"C": [1e-4, 10]}, cv=folds, n_jobs=2)
    assert search.fit(X, CLASSES, groups=GROUPS).best_params_ == {"C": 10} and search.n_splits_ == 6
    assert cross_val_score(search, X, CLASSES, cv=ps.StratifiedKFold(2), n_jobs=2).min() > 0.9


def test_repeats_and_seeds_differ_and_a_seed_repeats():
    def tests(seed):
        return [
            tuple(test)
            for _, test in ps.StratifiedKFold(2, n_repeats=3, random_state=seed).split(X, X[:, 0])
        ]

    assert tests(0) == tests(0) and len({*tests(0), *tests(1)}) == 12


def test_groups_without_a_target_and_rows_left_unused():
    train, test = ps.train_test_split(
        GROUPS, groups=GROUPS, train_size=0.5, test_size=0.2, random_state=0
    )
    assert (len(train), len(test)) == (100, 40) and not set(train) & set(test)


def test_scikit_learn_is_optional():
    code = (
        "import sys; sys.modules['sklearn'] = sys.modules['scipy'] = None; import "
        "prefect_stratify as ps;"
        "y = [0, 1] * 4; print(len(ps.train_test_split(y, stratify=y)), "
        "len(list(ps.StratifiedKFold(2).split(y, y))))"
    )
    assert subprocess.check_output([sys.executable, "-c", code]).split() == [b"2", b"2"]
