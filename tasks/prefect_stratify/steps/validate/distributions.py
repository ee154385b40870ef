"""How a continuous column is distributed in each part, and what correlates with the target."""

import math

import numpy as np
import pyarrow as pa

from ...core import arrow
from ...core.arrays import Floats, Ints, cross_tally
from ...core.errors import shortened
from ...core.parallel import over_blocks
from ...dataset import Column, Dataset
from ...report import Correlations, Histogram, Target
from ..bin import Margin, as_numbers, spell_point

_GRID_CELLS = 1 << 19  # values × parts. Past this, neighbouring values share a step.
_HISTOGRAM_STEPS, _HISTOGRAM_PARTS = 40, 6
_MOST_EDGES, _MOST_CORRELATIONS = 201, 12


def describe(
    margin: Margin, parts: Ints, random_parts: Ints, names: list[str], plot: bool
) -> Target:
    target = Target(column=shortened(margin.column), kind=margin.kind, strata=len(margin.sizes))
    if margin.source is None or margin.points is None or not len(margin.points):
        return target
    column, points = margin.source, margin.points
    shift = (len(points) * len(names) // _GRID_CELLS).bit_length()
    steps = ((len(points) - 1) >> shift) + 1
    codes = column.codes >> shift
    if column.counts[-1]:
        codes = np.where(column.codes == len(points), steps, codes)
    ours, random = (
        np.cumsum(cross_tally(codes, steps + 1, each, len(names) + 1)[:-1, :-1].T, axis=1)
        for each in (parts, random_parts)
    )
    edges = margin.edges or []
    return target.model_copy(
        update={
            "missing": int(column.counts[-1]),
            "binning": margin.binning,
            "edges": edges if len(edges) <= _MOST_EDGES else None,
            "means": _means(column, points, parts, names),
            "ks": _distance(ours),
            "random_ks": _distance(random),
            "histogram": _histogram(ours, points[:: 1 << shift], names, column.values.type)
            if plot
            else None,
        }
    )


def _means(column: Column, points: Floats, parts: Ints, names: list[str]) -> dict[str, float | str]:
    """Average each part's values, but for missing and infinite ones."""
    values = np.append(points, np.nan)

    def sums(rows: slice) -> Floats:
        own = values[column.codes[rows]]
        finite, codes = np.isfinite(own), parts[rows].astype(np.intp)
        return np.array(
            [
                np.bincount(codes, each, len(names) + 1)
                for each in (np.where(finite, own, 0), finite)
            ]
        )

    totals, counts = np.sum(over_blocks(sums, len(parts)), axis=0)
    means = {name: totals[at] / counts[at] for at, name in enumerate(names) if counts[at]}
    if arrow.is_number(kind := column.values.type):
        return {name: float(f"{mean:.10g}") for name, mean in means.items() if math.isfinite(mean)}
    return {name: spell_point(round(mean), kind) for name, mean in means.items()}


def _distance(running: Ints) -> float:
    """Measure the largest gap between two parts' cumulative distributions."""
    filled = running[running[:, -1] > 0]
    curves = filled / filled[:, -1:]
    return float(np.ptp(curves, axis=0).max()) if len(curves) else 0.0


def _histogram(
    running: Ints, points: Floats, names: list[str], kind: pa.DataType
) -> Histogram | None:
    overall, finite = running.sum(axis=0), points[np.isfinite(points)]
    if len(finite) < 2:
        return None
    middle = points[np.searchsorted(overall, overall[-1] * np.array([0.005, 0.995]))]
    low, high = np.clip(middle, finite[0], finite[-1]).tolist()
    low, high = (low, high) if low < high else (float(finite[0]), float(finite[-1]))
    if not 0 < high - low < math.inf:
        return None
    ends = np.searchsorted(points, np.linspace(low, high, _HISTOGRAM_STEPS + 1), "right")
    ends[0] = np.searchsorted(points, low)
    counts = np.diff(np.where(ends > 0, running[:_HISTOGRAM_PARTS, ends - 1], 0))
    shares = counts / np.maximum(running[:_HISTOGRAM_PARTS, -1:], 1)
    if arrow.is_moment(kind):
        ticks = [
            (at, spell_point(at, kind)[: 10 if high - low > 3e5 else 16]) for at in (low, high)
        ]
    else:
        power = 10 ** math.floor(math.log10((high - low) / 5))
        step = next(power * m for m in (1, 2, 5, 10) if (high - low) / (power * m) <= 5)
        marks = range(math.ceil(low / step), math.floor(high / step) + 1)
        ticks = [(mark * step, spell_point(mark * step, kind)) for mark in marks]
    return Histogram(
        low=low,
        high=high,
        ticks=ticks,
        shares=dict(zip(names, shares.round(6).tolist(), strict=False)),
    )


def correlations(
    data: Dataset, margin: Margin, parts: Ints, part: int, name: str
) -> Correlations | None:
    """Correlate columns with the target in a sample of one part, so that the others stay unseen."""
    if (column := margin.source) is None or data.sample is None:
        return None
    rows, columns = data.sample.among(
        lambda rows: (parts[rows] == part) & (column.codes[rows] < len(column.values))
    )
    own = {data.source.names.find(each) for each in (*data.spec.by, *data.spec.key)}
    codes = column.codes[rows]
    numeric = margin.kind == "bins" or arrow.is_number(column.values.type)
    pearson = numeric or len(column.values) == 2
    # With a class for every row or two, every column would seem to explain them.
    if not len(rows) or (not pearson and len(column.values) * 5 > len(rows)):
        return None
    target = as_numbers(arrow.pick(column.values, codes)) if numeric else codes
    found = {
        shortened(each): value
        for each, values in columns.items()
        if each not in own and math.isfinite(value := _association(values, target, pearson))
    }
    strongest = sorted(found, key=lambda each: -abs(found[each]))[:_MOST_CORRELATIONS]
    label = margin.column if numeric or not pearson else f"{margin.column} = {column.values[1]}"
    return Correlations(
        target=shortened(label),
        part=name,
        rows=len(rows),
        measure="pearson" if pearson else "ratio",
        columns={each: round(found[each], 4) for each in strongest},
        left_out=len(found) - len(strongest),
    )


def _association(values: Floats, target: Ints, pearson: bool) -> float:
    known = np.isfinite(values) & np.isfinite(target)
    if known.sum() < 3:
        return math.nan
    with np.errstate(all="ignore"):
        x, y = values[known] - values[known].mean(), target[known]
        if pearson:
            y = y - y.mean()
            return float((x * y).sum() / np.sqrt((x * x).sum() * (y * y).sum()))
        between = np.bincount(y, x) ** 2 / np.maximum(np.bincount(y), 1)
        return float(np.sqrt(between.sum() / (x * x).sum()))
