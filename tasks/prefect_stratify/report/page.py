"""The report as one HTML page. Plots are CSS and inline SVG, so it has no script to load."""

import html
import math
import re
from collections.abc import Mapping
from functools import cache
from itertools import accumulate, pairwise
from pathlib import Path
from typing import Any, NamedTuple, Self

from ..core.errors import counted
from . import wording
from .findings import Findings, Target, Timeline

_PLOTTED_PARTS = 6  # as many as have a colour and a dash of their own
_PLOTTED_STRATA = 12
_AXIS_WIDTHS = {"narrow": 270, "roomy": 370}  # in pixels, at the least; page.css shows one
_CHARACTER_WIDTH = 8  # in pixels: an axis's digit in the widest common font, and some air


class _Tick(NamedTuple):
    """A label on an axis. Places are in percent of the axis, and the shift in that of the label."""

    text: str
    at: float
    shift: int
    start: float
    end: float

    @classmethod
    def inside(cls, at: float, text: str, width: int) -> Self:
        """Centred on its place, unless it would then stick out."""
        length = 100 * len(text) * _CHARACTER_WIDTH / width
        shift = 0 if at < length / 2 else 100 if at > 100 - length / 2 else 50
        start = at - length * shift / 100
        return cls(text, at, shift, start, start + length)


def as_page(report: Findings, heading: str, versions: Mapping[int, Mapping[str, int]]) -> str:
    plotted = list(report.parts)[:_PLOTTED_PARTS]
    binned = {target.column for target in report.targets if target.kind == "bins"}
    page: str = _template().render(
        report=report,
        heading=heading,
        plotted=plotted,
        classes=[each for each in report.worst() if each.column not in binned][:_PLOTTED_STRATA],
        class_total=sum(target.strata for target in report.targets if target.kind != "bins"),
        worst=report.worst(_PLOTTED_STRATA),
        curves=[_curves(target, plotted) for target in report.targets if target.histogram][:6],
        timeline=_stacked(report.timeline, plotted) if report.timeline else None,
        noun=wording.nouns(report),
        parts=wording.parts_table(report, 20),
        strata=wording.strata_table(report, 200, _PLOTTED_PARTS),
        versions=list(versions.items())[-12:],
    )
    return page


@cache
def _template() -> Any:
    import jinja2  # only runs that write a page pay for it

    environment = jinja2.Environment(
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
        optimized=False,
        finalize=lambda value: wording.printable(value) if type(value) is str else value,
    )
    environment.globals.update(say=wording, counted=counted)
    environment.filters["marked"] = _marked
    folder = Path(__file__).parent
    environment.globals["style"] = (folder / "page.css").read_text(encoding="utf-8").splitlines()
    return environment.from_string((folder / "page.html").read_text(encoding="utf-8"))


def _marked(text: str) -> str:
    """Escape a text, and then set options' names as code, and keep each date on one line."""
    from markupsafe import Markup

    escaped = re.sub(wording.CODE, r"<code>\1</code>", html.escape(wording.printable(text)))
    return Markup(re.sub(r"\d{4}-\d\d-\d\d", r'<span class="date">\g<0></span>', escaped))


def _curves(target: Target, parts: list[str]) -> dict[str, Any]:
    """Compute a histogram's outlines, edges and ticks, in percent of the plot's size."""
    assert target.histogram
    low, high, shares = target.histogram.low, target.histogram.high, target.histogram.shares
    top = 1.05 * max(max(shares[part]) for part in parts) or 1

    def across(value: float) -> float:
        return round(100 * (value - low) / (high - low), 2)

    def outline(heights: list[float]) -> str:
        steps = (
            f"V{100 - 100 * height / top:.1f}H{100 * at / len(heights):.2f}"
            for at, height in enumerate(heights, 1)
        )
        return f"M0 100{''.join(steps)}V100"

    edges = [across(edge) for edge in target.edges or () if low <= edge <= high]
    ticks = [(across(value), text) for value, text in target.histogram.ticks]
    return {
        "target": target,
        "outlines": [outline(shares[part]) for part in parts],
        "edges": edges if len(edges) <= 60 else [],
        "axes": {kind: _spaced(ticks, width) for kind, width in _AXIS_WIDTHS.items()},
    }


def _stacked(timeline: Timeline, parts: list[str]) -> dict[str, Any]:
    """Draw the rate of each part's rows, and of those left out, by its class in page.css."""
    layers = {f"p{at}": timeline.counts[part] for at, part in enumerate(parts) if timeline.counts}
    layers["out"] = timeline.left_out
    lengths = timeline.lengths or [1] * len(timeline.left_out)
    totals = map(sum, zip(*layers.values(), strict=True))
    highest = max(total / length for total, length in zip(totals, lengths, strict=True)) or 1
    power = 10 ** math.floor(math.log10(highest))
    top = next(power * m for m in (1.2, 1.6, 2, 3, 4, 6, 8, 10, 12) if power * m >= 1.03 * highest)
    edges = [100 * each / sum(lengths) for each in accumulate(lengths, initial=0)]
    floors, outlines = [100.0] * len(lengths), {}
    for kind, counts in layers.items():
        bars = []
        for at, (count, (left, right)) in enumerate(zip(counts, pairwise(edges), strict=True)):
            height = 100 * count / lengths[at] / top
            bars += [
                f"M{left:.2f} {floors[at]:.1f}v-{height:.1f}H{right:.2f}v{height:.1f}z"
            ] * bool(count)
            floors[at] -= height
        outlines[kind] = "".join(bars)
    return {"outlines": outlines, "marks": [wording.number(top * each) for each in (1, 0.5, 0)]}


def _spaced(ticks: list[tuple[float, str]], width: int) -> list[_Tick]:
    """Keep as many evenly spaced ticks as have room for their labels in so many pixels."""
    placed = [_Tick.inside(at, text, width) for at, text in ticks]
    for stride in range(1, len(placed)):
        shown = placed[::stride]
        if all(left.end < right.start for left, right in pairwise(shown)):
            return shown
    return placed[:1]


def framed(page: str) -> str:
    """Frame a page for a notebook's cell, where its styles must not reach the notebook."""
    style = "width:100%;height:40rem;border:0;resize:vertical"
    frame = f'title="Split report" sandbox style="{style}" srcdoc="{html.escape(page)}"'
    return f"<iframe {frame}></iframe>"
