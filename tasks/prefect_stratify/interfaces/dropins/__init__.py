"""Stand-ins for scikit-learn's splitters. They do not need scikit-learn."""

from .holdout import train_test_split
from .kfold import StratifiedKFold
from .timeseries import TimeSeriesSplit

__all__ = ["StratifiedKFold", "TimeSeriesSplit", "train_test_split"]
