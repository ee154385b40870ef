"""The stand-in for scikit-learn's TimeSeriesSplit."""

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.dummy import DummyClassifier
from sklearn.model_selection import TimeSeriesSplit, cross_validate

import prefect_stratify as ps
from helpers import days


@given(
    st.integers(20, 60),
    st.integers(2, 4),
    st.none() | st.integers(1, 3),
    st.integers(0, 2),
    st.none() | st.integers(1, 9),
)
def test_folds_of_rows_are_scikit_learns_own(rows, folds, test_size, gap, most):
    options = {"test_size": test_size, "gap": gap, "max_train_size": most}
    ours, theirs = (
        list(tool(folds, **options).split(np.zeros(rows)))
        for tool in (ps.TimeSeriesSplit, TimeSeriesSplit)
    )
    np.testing.assert_equal(ours, theirs)


@pytest.mark.parametrize(
    "kind", [lambda ts: ts, np.asarray, pa.array, lambda ts: list(ts.astype(str))]
)
def test_folds_by_time(kind):
    frame, folds = days(), ps.TimeSeriesSplit(3, test_size="10d", gap="7d", max_train_size="30d")
    found = [
        [(frame.day.iloc[rows].min(), frame.day.iloc[rows].max(), len(rows)) for rows in fold]
        for fold in folds.split(frame, groups=kind(frame.ts))
    ]
    assert found == [
        [(start - 37, start - 8, 300), (start, start + 9, 100)] for start in (70, 80, 90)
    ]


def test_folds_of_rows_keep_ties_together():
    frame = days()
    folds = cross_validate(
        DummyClassifier(),
        frame[["age"]],
        frame.y,
        groups=frame.ts,
        cv=ps.TimeSeriesSplit(5),
        return_indices=True,
    )["indices"]
    assert all(
        frame.day.iloc[a].max() < frame.day.iloc[b].min()
        for a, b in zip(*folds.values(), strict=True)
    )
