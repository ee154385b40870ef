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
        per, unit = f"unit of {shortened(self.times.column)}", 1
        for name, seconds in _UNITS.items() if self.times.per_second else ():
            per, unit = name, seconds * (self.times.per_second or 1)
            if high - low >= 2 * unit:
                break
        edges = _edges(
            np.unique(np.append(values[:: len(values) // 100_000 + 1], [0, high - low])), unit
        )
        steps = np.searchsorted(edges[1:-1], values, "right")
        table = stride * cross_tally(steps, len(edges) - 1, parts, len(self.names) + 1).T
        firsts = {name: self.first[at].item() for at, name in enumerate(self.names) if name in cut}
        return Timeline(
            column=shortened(self.times.column),
            first=self.times.spell(low),
            last=self.times.spell(high),
            counts=dict(zip(self.names, table[:-1].tolist(), strict=True))
            if len(self.names) <= 20
            else {},
            left_out=table[-1].tolist(),
            per=per,
            lengths=[float(f"{length:.6g}") for length in np.diff(edges) / unit],
            cuts={
                name: round((first - low) / edges[-1], 6)
                for name, first in firsts.items()
                if low < first <= high
            },
        )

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


def _edges(times: Ints, unit: int) -> Floats:
    """Divide distinct times from 0 into steps. Each begins at one of them, so none is empty."""
    width = times[-1] / _STEPS
    width = math.ceil(width / unit) * unit if width > unit / 2 else width  # such as whole days
    starts = np.unique(
        times[
            np.searchsorted(times, np.arange(times[-1] // width + 1) * width).clip(
                0, len(times) - 1
            )
        ]
    )
    end = float(times[-1]) + float(np.median(np.diff(times)))
    # A last step that is far shorter than the others would say little of the rate.
    short = len(starts) > 2 and end - starts[-1] < np.median(np.diff(starts)) / 2
    return np.append(starts[: len(starts) - int(short)].astype(float), end)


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
