"""Each target in outline, which a history keeps so that the next run can tell a broken source."""

from collections.abc import Mapping
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from ..core import arrow
from ..core.errors import shortened
from ..dataset import Column, Dataset, Labels
from ..tables.columns import fold
from ..tables.hashes import value_hashes

COMMONEST = 12  # any class that holds a tenth of the rows is among them


class Outline(NamedTuple):
    values: int  # how many different ones
    missing: float  # the share of the rows without one
    shares: Mapping[str, float] | None  # of the commonest values, among the rows that have one

    def share(self, value: str) -> float:
        """Get a value's share, or the most that it can be."""
        shares = {_meaning(name): share for name, share in (self.shares or {}).items()}
        rarest = min(shares.values()) if len(shares) == COMMONEST else 0
        return shares.get(_meaning(value), rarest)


@lru_cache(maxsize=256)
def _meaning(name: str) -> int:
    """Hash a value's text, so that True is 1, and a date is its midnight."""
    return int(value_hashes(arrow.texts([name.lower()]), loose=False)[0])


def outlines(data: Dataset) -> dict[str, Outline]:
    """Outline each `by` column. All columns of labels together count as one, called labels."""
    found = {name: _of_column(c) for name, c in data.targets.items() if isinstance(c, Column)}
    labels = {name: each for name, each in data.targets.items() if isinstance(each, Labels)}
    if labels:
        found["labels" if len(labels) > 1 else next(iter(labels))] = _of_labels(labels, data.rows)
    return found


def before_and_now(
    stored: Mapping[str, Mapping[str, Any]], data: Dataset
) -> list[tuple[str, Outline, Outline]]:
    before = {fold(name): Outline(**facts) for name, facts in stored.items()}
    return [(n, before[fold(n)], now) for n, now in outlines(data).items() if fold(n) in before]


def _of_column(column: Column) -> Outline:
    counts, rows = column.counts[:-1], len(column.codes)
    filled = max(1, rows - int(column.counts[-1]))
    common = np.flatnonzero(counts >= filled / 100)
    common = np.sort(common[np.argsort(-counts[common], kind="stable")[:COMMONEST]])
    names = (
        str(value).removesuffix(".0") for value in arrow.pick(column.values, common).to_pylist()
    )
    shares = dict(
        zip(map(shortened, names), (counts[common] / filled).round(6).tolist(), strict=True)
    )
    return Outline(len(counts), round(int(column.counts[-1]) / rows, 6), shares)


def _of_labels(columns: Mapping[str, Labels], rows: int) -> Outline:
    labelled, shares = np.zeros(rows, bool), dict[str, float]()
    for labels in columns.values():
        labelled[labels.rows] = True
        counts = np.bincount(labels.codes, minlength=len(labels.names))
        common = np.argsort(-counts, kind="stable")[:COMMONEST]
        names = (shortened(str(name)) for name in arrow.pick(labels.names, common).to_pylist())
        shares |= dict(zip(names, (counts[common] / rows).round(6).tolist(), strict=True))
    varying = any(0 < share < 1 for share in shares.values())
    commonest = sorted(shares.items(), key=lambda pair: -pair[1])[:COMMONEST]
    return Outline(1 + varying, round(1 - float(labelled.mean()), 6), dict(commonest))
