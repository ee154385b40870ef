"""The strata of only some of the rows."""

from dataclasses import replace

from ...core.arrays import Mask, starts_of, tally
from ...dataset import Column
from .strata import Margin, Strata


def restricted(strata: Strata, rows: Mask) -> Strata:
    """Strata keep their numbers, so some may be empty."""
    rare = None if strata.rare is None else strata.rare[rows]
    margins = [_margin(margin, rows) for margin in strata.margins]
    return Strata(margins, int(rows.sum()), rare if rare is not None and rare.any() else None, [])


def _margin(margin: Margin, rows: Mask) -> Margin:
    entries = margin.of_rows(rows)
    codes, source = margin.codes[entries], None
    if margin.source and margin.kind == "bins":
        own = margin.source.codes[rows]
        source = Column(margin.source.values, own, tally(own, len(margin.source.counts)))
    return replace(
        margin,
        sizes=tally(codes, len(margin.sizes)),
        codes=codes,
        rows=None if margin.rows is None else starts_of(rows)[margin.rows[entries]],
        source=source,
    )
