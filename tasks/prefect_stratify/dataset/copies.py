"""Finding identical rows, and telling copies from coincidences."""

from dataclasses import replace

import numpy as np

from ..core.arrays import Hashes, Ints
from ..options import SplitSpec
from .dataset import Dataset
from .identity import Identity
from .later_passes import cell_hashes, with_contents

_SAMPLED_ROWS, _SAMPLED_CELLS = 10_000, 2_000_000
_OWN_COPIES = 4  # of a value's occurrences, so many may be put down to a row's own copies


def with_copies(data: Dataset, spec: SplitSpec) -> Dataset:
    """Add the sets of identical rows that `duplicates` keeps in one part."""
    spec = data.settled(spec)
    auto = spec.duplicates == "auto" and spec.method != "floor"
    if not (auto or spec.duplicates == "together"):
        return data
    drawn = len(spec.plan.drawn) > 1 or spec.method == "ordered"
    if data.keys or not drawn:  # copies have one time, and so are on one side of every cut
        return data
    targets = {data.source.names.find(name) for name in spec.by if spec.method != "ordered"}
    features = [name for name in data.columns if data.source.names.find(name) not in targets]
    largest, chance = _smallest_share(spec, data.rows) / 2, None
    if auto and not features:
        return replace(data, coincidences=True)
    if not data.contents:  # hashing a whole frame takes longer than splitting it
        if (
            auto
            and data.rows > 10 * _SAMPLED_ROWS
            and (chance := _chance(data, features, largest)) > 0.5
        ):
            return replace(data, coincidences=True)
        if _some_column_is_distinct(data):
            return data
        data = with_contents(data)
    assert data.contents
    copies = data.contents.twins(max(2, largest * data.rows) if auto else np.inf)
    if auto and copies:
        chance = _chance(data, features, largest) if chance is None else chance
        if 2 * chance * data.rows >= len(copies[0]):
            return replace(data, coincidences=True)
    return replace(data, copies=copies)


def _smallest_share(spec: SplitSpec, rows: int) -> float:
    given = [
        size if size < 1 else size / rows
        for size in spec.parts.values()
        if not isinstance(size, str)
    ]
    return float(
        min([*given, *([1 - sum(given)] if "rest" in spec.parts.values() else [])], default=1)
    )


def _some_column_is_distinct(data: Dataset) -> bool:
    """Look for an id or a measurement, which shows at once that no two rows are alike."""
    if data.rows < _SAMPLED_ROWS:
        return False
    names = data.columns[:: len(data.columns) // 32 + 1]
    heads = cell_hashes(data, np.arange(2000), names)
    for name in [
        name for name, own in zip(names, heads, strict=True) if len(np.unique(own)) == len(own)
    ][:1]:
        ranked = np.sort(cell_hashes(data, None, [name])[0])
        return not (ranked[1:] == ranked[:-1]).any()
    return False


def _chance(data: Dataset, features: list[str], largest: float) -> float:
    """Estimate the share of rows that would have a twin if each column were shuffled.

    Rows that make up over the `largest` share are no evidence, since they are shared out anyway.
    """
    count = min(data.rows, _SAMPLED_ROWS, max(200, _SAMPLED_CELLS // len(features)))
    cells = cell_hashes(data, np.arange(count) * data.rows // count, features)
    twins = _occurrences(np.add.reduce(cells))
    usual = twins <= max(2, largest * count)
    if 10 * usual.sum() < count:
        return 1
    own, expected = np.minimum(twins[usual], _OWN_COPIES), np.full(usual.sum(), float(data.rows))
    for column in cells[:, usual]:
        expected *= (_occurrences(column) - own) / len(own)
    return float((expected / (1 + expected)).sum() / count)


def _occurrences(hashes: Hashes) -> Ints:
    identity = Identity(hashes)
    return identity.to_rows(identity.sizes.astype(np.int64))
