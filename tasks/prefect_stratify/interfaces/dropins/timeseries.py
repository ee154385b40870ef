"""`TimeSeriesSplit`."""

from collections.abc import Iterator
from numbers import Integral
from typing import Any

import numpy as np

from ...core.arrays import Ints
from ...core.errors import StratifyError
from ...dataset import Times
from ...options import timing
from ...steps.split import end_of
from .inputs import common_length, times_in
from .splitter import Splitter


class TimeSeriesSplit(Splitter):
    """Folds for scikit-learn's `cv=`, each tested on what comes after its train rows.

    `groups` are the rows' times, in any order; equal times never straddle a cut. Then the sizes and
    the gap may be durations such as "30d". Without `groups`, rows are in time order.

        cv = ps.TimeSeriesSplit(3, test_size="30d", gap="2d")
        scores = cross_val_score(model, X, y, groups=days, cv=cv)
    """

    def __init__(
        self, n_splits: int = 5, *, max_train_size: Any = None, test_size: Any = None, gap: Any = 0
    ) -> None:
        super().__init__(n_splits)
        self.max_train_size, self.test_size, self.gap = max_train_size, test_size, gap

    def __repr__(self) -> str:
        return self._shown(["gap", "max_train_size", "n_splits", "test_size"])

    def split(self, X: Any, y: Any = None, groups: Any = None) -> Iterator[tuple[Ints, Ints]]:
        """Give each fold's train and test positions, the earliest fold first."""
        rows, folds = common_length(X, y, groups), self.n_splits
        if folds + 1 > rows:
            raise StratifyError(
                f"Cannot have number of folds={folds + 1} greater than "
                f"the number of samples={rows}."
            )
        line = _Line(None if groups is None else times_in(groups), rows)
        size = rows // (folds + 1) if self.test_size is None else self.test_size
        end = line.end(size)
        cuts = [line.back(end, size, count) for count in range(folds, -1, -1)]
        ends = [line.back(cut, self.gap) for cut in cuts[:-1]]
        if ends[0][0] <= 0 or not np.diff([place for place, _ in cuts]).all():
            raise StratifyError(
                f"Too many splits={folds} for number of samples={rows} with test_size={size} and "
                f"gap={self.gap}: some fold would be empty. Ask for fewer, or change those sizes."
            )
        for stop, (first, _), (last, _) in zip(ends, cuts, cuts[1:], strict=False):
            start = line.back(stop, self.max_train_size)[0] if self.max_train_size else 0
            yield line.rows(max(0, start), stop[0]), line.rows(first, last)


Point = tuple[int, int]  # the rows before it, and its time


class _Line:
    """The rows in time order."""

    def __init__(self, times: Times | None, rows: int) -> None:
        self._times = times
        self._order = np.arange(rows) if times is None else np.argsort(times.values, kind="stable")
        self._values = self._order if times is None else times.values[self._order]

    def rows(self, start: int, stop: int) -> Ints:
        return np.sort(self._order[start:stop])

    def end(self, size: Any) -> Point:
        if self._times is None or isinstance(size, Integral):
            return len(self._order), self._values[-1].item() + 1
        return len(self._order), end_of(self._times, self._length(size))

    def back(self, point: Point, size: Any, count: int = 1) -> Point:
        """Step back by so many rows or durations, and then to the first row with that time."""
        if not size or not count:
            return point
        if not isinstance(size, Integral):
            time = point[1] - count * self._length(size)
        elif (place := point[0] - count * int(size)) < 0:
            return place, point[1]
        else:
            time = self._values[place].item()
        return int(np.searchsorted(self._values, time)), time

    def _length(self, size: Any) -> int:
        try:
            text = timing.span(size)
        except ValueError as error:
            raise StratifyError(str(error)) from None
        if self._times is None or text is None or timing.is_date(text):
            raise StratifyError(
                f"A size is {size!r}. Give a count of rows; or a duration such as '30d', with the "
                "rows' times as `groups`."
            )
        return int(self._times.length(text, "test_size"))
