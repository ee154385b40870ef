"""Stand-ins for scikit-learn's splitters. They do not need scikit-learn."""

from .holdout import train_test_split
from .kfold import StratifiedKFold

__all__ = ["StratifiedKFold", "train_test_split"]
