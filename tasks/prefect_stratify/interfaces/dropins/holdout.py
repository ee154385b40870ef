"""`train_test_split`."""

import math
from numbers import Integral, Real
from typing import Any

import numpy as np

from ...core.arrays import sort_hashes
from ...core.errors import StratifyError
from ...core.hashing import Dice
from ...options import default_of
from ...steps.split import draw_parts, exact, floor_order
from .inputs import common_length, prepare, seed_from, take

_DEFAULT_TEST_SHARE = 0.25


def train_test_split(
    *arrays: Any,
    test_size: float | None = None,
    train_size: float | None = None,
    random_state: Any = None,
    shuffle: bool = True,
    stratify: Any = None,
    groups: Any = None,
    method: str = default_of("method"),
    binning: str = default_of("binning"),
    bins: Any = default_of("bins"),
) -> list[Any]:
    """Split arrays into train and test, like scikit-learn's function of this name.

    `stratify` may also be continuous or multi-label, and may have classes of one row. Rows that
    share a value in `groups` stay together. The other additions are `SplitSpec`'s options.

        X_train, X_test, y_train, y_test = ps.train_test_split(X, y, stratify=y, random_state=0)
    """
    if not arrays:
        raise StratifyError("At least one array required as input. Pass the arrays to split.")
    if not shuffle and (stratify is not None or groups is not None):
        raise StratifyError("`stratify` and `groups` need shuffle=True. Drop them, or shuffle.")
    rows = common_length(*arrays, stratify, groups)
    train, test = _sizes(rows, train_size, test_size)
    if not shuffle:
        chosen = [np.arange(train), np.arange(train, train + test)]
        return [take(array, part) for array in arrays for part in chosen]

    sizes: dict[str, Any] = {"train": train, "test": test}
    if train + test < rows:
        sizes["unused"] = "rest"
    elif (
        method == "floor"
        and not isinstance(test_size, Integral)
        and not isinstance(train_size, Integral)
    ):
        # The rule takes the share itself, not the share of the rounded size.
        share = test_size or (1 - train_size if train_size else _DEFAULT_TEST_SHARE)
        sizes = {"train": "rest", "test": float(share)}
    seed = seed_from(random_state)
    options = {"sizes": sizes, "seed": seed, "method": method, "binning": binning, "bins": bins}
    data, strata, spec = prepare(stratify, groups, rows, **options)
    parts = draw_parts(data, strata, spec)
    if method == "floor":
        order = floor_order(strata.codes(), seed)
    else:
        order = sort_hashes(Dice(seed, "shuffle").roll(rows))[0].astype(np.intp)
    parts = parts[order]
    chosen = [order[parts == 0], order[parts == 1]]
    return [take(array, part) for array in arrays for part in chosen]


def _sizes(rows: int, train_size: Any, test_size: Any) -> tuple[int, int]:
    """Test rounds up and train rounds down, as in scikit-learn, but in exact arithmetic."""
    if train_size is None and test_size is None:
        test_size = _DEFAULT_TEST_SHARE
    train, test = _due("train_size", train_size, rows), _due("test_size", test_size, rows)
    shares = not isinstance(train_size, Integral) and not isinstance(test_size, Integral)
    if shares and train_size and test_size and train + test > rows:
        raise StratifyError(
            f"The sum of test_size and train_size = {train_size + test_size:g}, "
            "should be in the (0, 1) range. Reduce one of them."
        )
    test = rows - math.floor(train) if test_size is None else math.ceil(test)
    train = rows - test if train_size is None else math.floor(train)
    if train + test > rows:
        raise StratifyError(
            f"The sum of train_size and test_size = {train + test}, should be smaller than the "
            f"number of samples {rows}. Reduce one of them."
        )
    if train <= 0:
        raise StratifyError(
            f"With n_samples={rows}, test_size={test_size} and train_size={train_size}, the "
            "resulting train set will be empty. Adjust either size."
        )
    return train, test


def _due(name: str, size: Any, rows: int) -> Any:
    if size is None:
        return 0
    if isinstance(size, Integral) and 0 < int(size) < rows:
        return int(size)
    if isinstance(size, Real) and 0 < float(size) < 1:
        return exact(float(str(size))) * rows  # by its digits, so that a 32-bit 0.2 is a fifth
    raise StratifyError(
        f"{name}={size!r} should be either positive and smaller than the number of samples "
        f"{rows} or a float in the (0, 1) range."
    )
