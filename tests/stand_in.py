"""A pytest plugin that puts our splitters in place of scikit-learn's, for its own tests."""

from sklearn import model_selection

import prefect_stratify as ps

model_selection.StratifiedKFold = ps.StratifiedKFold
model_selection.TimeSeriesSplit = ps.TimeSeriesSplit
model_selection.train_test_split = ps.train_test_split
