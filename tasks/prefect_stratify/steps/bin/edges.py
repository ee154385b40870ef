"""Cutting a column's sorted distinct values into bins, so that ties never straddle an edge."""

from datetime import UTC, datetime, timedelta
from itertools import pairwise

import numpy as np
import pyarrow as pa

from ...core import arrow
from ...core.arrays import Floats, Ints, code_type, gather, starts_of
from ...dataset import Column
from .strata import Margin

_PER_SECOND = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}


def as_numbers(values: pa.Array) -> Floats:
    """Give numbers as floats, and times as seconds."""
    numbers = arrow.to_numpy(values).astype(np.float64, copy=False)
    if pa.types.is_date(values.type):
        return numbers * 86_400 if values.type == pa.date32() else numbers / 1000
    return numbers / _PER_SECOND[values.type.unit] if pa.types.is_temporal(values.type) else numbers


def spell_point(point: float, kind: pa.DataType, digits: int = 6) -> str:
    if arrow.is_moment(kind) and abs(point) < 6e10:
        moment = datetime.fromtimestamp(0, UTC) + timedelta(seconds=point)
        return f"{moment:%Y-%m-%d %H:%M:%S}".removesuffix(" 00:00:00")
    return f"{point:.0f}" if 10**digits <= abs(point) < 1e16 else f"{point:.{digits}g}"


def binned(name: str, column: Column, binning: str, bins: int | list[float]) -> Margin:
    """Missing values, and those outside the edges or infinite, get strata of their own."""
    points, kind = as_numbers(column.values), column.values.type
    first, last = np.searchsorted(points, -np.inf, "right"), np.searchsorted(points, np.inf)
    if isinstance(bins, list):
        binning, edges = "edges", np.array(bins)
    elif first == last:
        edges = np.zeros(2)
    elif binning == "uniform":
        shares = np.arange(bins + 1) / bins
        edges = np.minimum(
            points[first] + (points[last - 1] - points[first]) * shares, points[last - 1]
        )
        edges[-1] = points[last - 1]
    else:
        cuts = first + _quantile_cuts(column.counts[first:last], bins)
        edges = np.append(points[first], points[cuts - 1])
    # A 32-bit 0.1 is a little over 0.1, and still belongs in the bin that ends there.
    compared = edges.astype(np.float32).astype(np.float64) if kind == pa.float32() else edges
    ends = np.searchsorted(points, compared, "right")
    ends[0] = np.searchsorted(points, compared[0])

    bounds = np.concatenate([[0], ends, [len(points), len(points) + 1]])
    sizes = np.diff(starts_of(column.counts)[bounds])
    used = sizes > 0
    of_values = np.repeat(starts_of(used)[:-1].astype(code_type(len(sizes))), np.diff(bounds))
    names = _names(edges, kind)
    return Margin(
        name,
        "bins",
        arrow.texts(names[at] for at in np.flatnonzero(used[:-1])),
        sizes[used],
        gather(of_values, column.codes),
        source=column,
        points=points,
        binning=binning,
        edges=edges.tolist(),
    )


def _quantile_cuts(counts: Ints, bins: int) -> Ints:
    """Find after how many distinct values each bin ends.

    A value that would fill a bin alone gets one, and the other rows share the other bins: 99%
    zeros must not leave the rest as one bin.
    """
    rest = int(counts.sum())
    heavy: list[int] = []
    candidates = np.flatnonzero(counts > 1)
    for at in candidates[np.argsort(-counts[candidates], kind="stable")[: bins - 1]].tolist():
        if int(counts[at]) * (bins - len(heavy)) < rest:
            break
        heavy.append(at)
        rest -= int(counts[at])
    light = counts.copy()
    light[heavy] = 0
    left = bins - len(heavy)
    quantiles = np.searchsorted(np.cumsum(light), -(-np.arange(1, left) * rest // left)) + 1
    cuts = np.unique(np.concatenate([quantiles, heavy, np.add(heavy, 1), [len(counts)]]))
    return cuts[cuts > 0].astype(np.intp)


def _names(edges: Floats, kind: pa.DataType) -> list[str]:
    """Below the edges, each bin, and above; with as many digits as tell the edges apart."""
    for digits in (6, 10, 17):
        spelled = [spell_point(edge, kind, digits) for edge in edges.tolist()]
        if len(set(spelled)) == len(set(edges.tolist())):
            break
    bins = [f"({low}, {high}]" for low, high in pairwise(spelled[1:])]
    lowest = spelled[0] if edges[0] == edges[1] else f"[{spelled[0]}, {spelled[1]}]"
    return [f"below {spelled[0]}", lowest, *bins, f"above {spelled[-1]}"]
