"""`StratifiedKFold`."""

import inspect
import warnings
from collections.abc import Iterator
from typing import Any

import numpy as np

from ...core.arrays import Ints
from ...core.errors import StratifyError
from ...core.hashing import salt
from ...options import default_of
from ...steps.split import draw_parts
from .inputs import common_length, prepare, seed_from
from .splitter import Splitter

_ADDED = ("n_repeats", "method", "binning", "bins")


class StratifiedKFold(Splitter):
    """Folds for scikit-learn's `cv=`, on a class, continuous or multi-label target.

    Rows that share a value in `groups` stay in one fold. Giving `random_state` or `n_repeats`
    turns shuffling on; without it, each class's rows go to the folds in order.

        scores = cross_val_score(model, X, y, cv=ps.StratifiedKFold(5, random_state=0))
    """

    def __init__(
        self,
        n_splits: int = 5,
        *,
        shuffle: bool | None = None,
        random_state: Any = None,
        n_repeats: int = 1,
        method: str = default_of("method"),
        binning: str = default_of("binning"),
        bins: Any = default_of("bins"),
    ) -> None:
        super().__init__(n_splits)
        if not isinstance(n_repeats, int | np.integer) or n_repeats < 1:
            raise StratifyError(f"`n_repeats` is {n_repeats!r}. Give a whole number from 1.")
        if not isinstance(shuffle, bool | None):
            raise TypeError(f"shuffle must be True or False; got {shuffle!r}")
        if shuffle is False and (random_state is not None or n_repeats > 1):
            raise StratifyError(
                "Setting a random_state has no effect since shuffle is False, and nor has "
                "n_repeats. Drop them, or set shuffle=True."
            )
        self.random_state = random_state
        self.shuffle = bool(shuffle or random_state is not None or n_repeats > 1)
        self.n_repeats, self.method, self.binning, self.bins = n_repeats, method, binning, bins

    def __repr__(self) -> str:
        defaults = inspect.signature(type(self)).parameters
        added = [name for name in _ADDED if getattr(self, name) is not defaults[name].default]
        return self._shown(["n_splits", "random_state", "shuffle", *added])

    def get_n_splits(self, X: Any = None, y: Any = None, groups: Any = None) -> int:
        return int(self.n_splits * self.n_repeats)

    def split(self, X: Any, y: Any, groups: Any = None) -> Iterator[tuple[Ints, Ints]]:
        """Give the train and test positions for each fold of each repeat."""
        if y is None:
            raise StratifyError("`y` is None. Pass the target to stratify on.")
        options = {"folds": int(self.n_splits), "method": self.method, "binning": self.binning}
        data, strata, spec = prepare(
            y, groups, common_length(X, y, groups), bins=self.bins, **options
        )
        classes = strata.only
        if classes and classes.kind == "classes" and (least := classes.sizes.min()) < self.n_splits:
            warnings.warn(
                f"The least populated class in y has only {least} members, which is less than "
                f"n_splits={self.n_splits}, so some folds lack it.",
                stacklevel=2,
            )
        seed = seed_from(self.random_state) if self.shuffle else 0
        for repeat in range(self.n_repeats):
            # Not seed + repeat: the next seed's folds would then be this one's.
            own = spec.model_copy(
                update={"seed": int(salt(seed, repeat)) >> 32 if repeat else seed}
            )
            folds = draw_parts(data, strata, own, shuffle=self.shuffle)
            for fold in range(self.n_splits):
                yield np.flatnonzero(folds != fold), np.flatnonzero(folds == fold)
