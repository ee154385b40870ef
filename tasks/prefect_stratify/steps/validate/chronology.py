"""Whether parts that are cut by time follow each other, and how rows fall over time."""

import math
from dataclasses import dataclass

import numpy as np

from ...core.arrays import Floats, Ints, Mask, cross_tally
from ...core.errors import counted, quoted, shortened
from ...core.parallel import over_blocks
from ...dataset import Times
from ...options import SplitSpec
from ...report import Timeline
from ..bin import Strata
from .gate import Gate
from .proportions import Proportions

_STEPS, _PLOTTED_ROWS = 120, 500_000
_PERIODS = {"year": 365.25, "quarter": 91.3, "month": 30.44, "week": 7}  # in days
_UNITS = {"day": 86_400, "hour": 3600, "minute": 60, "second": 1}


@dataclass
class Chronology:
    times: Times
    names: list[str]
    parts: Ints  # with one more number, for the rows in no part

    def __post_init__(self) -> None:
        self.first, self.last = self._ends(self.parts, len(self.names) + 1)

    def span(self, part: int) -> dict[str, str]:
        if self.first[part] > self.last[part]:
            return {}
        return {
            "first": self.times.spell(self.first[part]),
            "last": self.times.spell(self.last[part]),
        }

    def check(
        self, gate: Gate, spec: SplitSpec, drawn: list[str], cut: list[str], strata: Strata
    ) -> None:
        """Fail if an earlier part reaches into a later one's time, or into the gap before it."""
        gap = 0 if spec.gap is None else self.times.length(spec.gap, "gap")
        earlier = [self.names.index(name) for name in drawn if name not in cut]
        for name in cut:
            part = self.names.index(name)
            if spec.method == "ordered":
                self._check_classes(gate, strata.codes(), earlier, part)
            elif earlier and self.span(part) and self.last[earlier].max() >= self.first[part] - gap:
                gate.failures.append(self._overlap(earlier, part, gap))
            earlier.append(part)

    def timeline(self, cut: list[str]) -> Timeline | None:
        low, high = self.first.min().item(), self.last.max().item()
        if low >= high:
            return None
        stride = len(self.parts) // _PLOTTED_ROWS + 1
        values, parts = self.times.values[::stride] - low, self.parts[::stride]
        firsts = {name: self.first[at].item() for at, name in enumerate(self.names) if name in cut}
        starts = {name: first - low for name, first in firsts.items() if low < first <= high}
        sample = values[:: len(values) // 100_000 + 1]
        distinct = np.unique(np.append(sample, [0, high - low, *starts.values()]))
        per, unit, whole = self._unit(high - low, float(np.median(np.diff(distinct))))
        edges = _edges(distinct, unit, list(starts.values()))
        lengths = np.maximum(1, (np.diff(edges) / unit).round()) if whole else np.diff(edges) / unit
        steps = np.searchsorted(edges[1:-1], values, "right")
        table = stride * cross_tally(steps, len(edges) - 1, parts, len(self.names) + 1).T
        return Timeline(
            column=shortened(self.times.column),
            first=self.times.spell(low),
            last=self.times.spell(high),
            counts=dict(zip(self.names, table[:-1].tolist(), strict=True))
            if len(self.names) <= 20
            else {},
            left_out=table[-1].tolist(),
            per=per,
            lengths=[float(f"{length:.6g}") for length in lengths],
            cuts={
                name: round(float(lengths[edges[:-1] < start].sum() / lengths.sum()), 6)
                for name, start in starts.items()
            },
        )

    def _unit(self, span: float, spacing: float) -> tuple[str, float, bool]:
        """Choose what to count rows per, and tell whether the times come once in each of those."""
        if not (second := self.times.per_second):
            units = f"{spacing:g} units" if spacing > 1 else "unit"
            return f"{units} of {shortened(self.times.column)}", max(1, spacing), spacing > 1
        for name, days in _PERIODS.items():
            if spacing >= 0.9 * (length := days * 86_400 * second):
                return name, length, abs(spacing / length - 1) < 0.1
        name = next((n for n in _UNITS if span >= 2 * _UNITS[n] * second), "second")
        return name, _UNITS[name] * second, False

    def _ends(self, codes: Ints, count: int) -> tuple[Ints, Ints]:
        values = self.times.values
        limits = np.iinfo(values.dtype) if values.dtype.kind == "i" else np.finfo(values.dtype)

        def ends(rows: slice) -> tuple[Ints, Ints]:
            first, last = (
                np.full(count, start, values.dtype) for start in (limits.max, limits.min)
            )
            np.minimum.at(first, own := codes[rows].astype(np.intp), values[rows])
            np.maximum.at(last, own, values[rows])
            return first, last

        firsts, lasts = zip(*over_blocks(ends, len(values), max(1 << 16, 16 * count)), strict=True)
        return np.minimum.reduce(firsts), np.maximum.reduce(lasts)

    def _check_classes(self, gate: Gate, codes: Ints, earlier: list[int], part: int) -> None:
        if not earlier:
            return
        sides = np.where(self.parts == part, 1, np.where(np.isin(self.parts, earlier), 0, 2))
        first, last = self._ends(3 * codes.astype(np.intp) + sides, 3 * (int(codes.max()) + 1))
        if count := int((last[::3] > first[1::3]).sum()):
            gate.failures.append(
                f"In {counted(count, 'class', 'classes')}, an earlier part has later rows "
                f"than {self.names[part]}. Split again."
            )

    def _overlap(self, earlier: list[int], part: int, gap: float) -> str:
        spell, start, end = self.times.spell, self.first[part], self.last[earlier].max()
        rows = int((np.isin(self.parts, earlier) & (self.times.values >= start - gap)).sum())
        culprit, name = self.names[earlier[int(self.last[earlier].argmax())]], self.names[part]
        if end >= start:
            story = (
                f"and {name} overlap in {quoted(self.times.column)}, "
                f"from {spell(start)} to {spell(end)}"
            )
        else:
            story = (
                f"goes on to {spell(end)}, inside the gap before {name} begins at {spell(start)}"
            )
        late = counted(rows, "earlier row is", "earlier rows are")
        return f"{culprit} {story}, and {late} too late. Split with `time` to cut them apart."


def _edges(times: Ints, unit: float, cuts: list[float]) -> Floats:
    """Divide distinct times from 0 into steps that each begin at one of them, and at each cut."""
    width = times[-1] / _STEPS
    width = math.ceil(width / unit) * unit if width > unit / 2 else width  # such as whole days
    marks = np.searchsorted(times, np.arange(times[-1] // width + 1) * width - width / 10)
    starts = np.unique(times[marks.clip(0, len(times) - 1)]).astype(float)
    fixed = np.array([0, *cuts, float(times[-1]) + float(np.median(np.diff(times)))])
    # A step that is far shorter than the others would say little of the rate.
    far = np.abs(starts[:, None] - fixed).min(axis=1) >= width / 2
    edges: Floats = np.union1d(starts[far], fixed)
    return edges


def report_drift(gate: Gate, table: Proportions, drifted: Mask) -> None:
    """Report classes whose shares change over time, which fails only under `tolerance`."""
    if not drifted.any():
        return
    shares = table.counts / np.maximum(table.sizes, 1)
    stratum, part = np.unravel_index(
        (np.abs(shares - table.overall[:, None]) * drifted).argmax(), shares.shape
    )
    ((column, name),) = table.named(np.array([stratum]))
    story = (
        f"The mix of {column} drifts over time: {quoted(name)} is {shares[stratum, part]:.1%} of "
        f"{table.names[part]}, and {table.overall[stratum]:.1%} of the whole table."
    )
    if gate.spec.tolerance is None:
        gate.notes.insert(0, story)
    else:
        gate.failures.append(f"{story} Raise `tolerance`, or leave it unset to allow any drift.")
