"""Step 4: count what is in each part, apply the gate, and write the report as data."""

from dataclasses import replace

import numpy as np

from ...core.arrays import Ints, tally
from ...core.errors import StratifyError
from ...options import SplitSpec
from ...report import PartSize, Report
from ..bin import Strata, idle_options
from ..load import Dataset
from ..split import Assignment, Shares, random_parts
from .distributions import correlations, describe
from .gate import Gate, Naming, excuse_for
from .proportions import Proportions, count_table, largest_gap, misses

__all__ = ["validate_proportions"]

_MOST_TARGETS, _PLOTTED_TARGETS = 50, 6


def validate_proportions(
    data: Dataset,
    strata: Strata,
    assignment: Assignment,
    spec: SplitSpec,
    *,
    audit: bool = False,
    naming: Naming | None = None,
) -> Report:
    """An audit makes no exception, and holds the strata to the parts' sizes as they are."""
    spec = data.settled(spec)
    names, parts, width = assignment.names, assignment.parts, len(assignment.names)
    if len(parts) != data.rows:
        raise StratifyError(
            f"The assignment is for {len(parts):,} rows, but the data has {data.rows:,}. "
            "Split the same data that you validate."
        )
    gate = Gate(spec, warnings=[*data.warnings, *strata.warnings, *assignment.warnings])
    if parts.max() >= width:
        gate.failures.append(f"{(parts >= width).sum():,} rows are in no part. Split again.")
        parts = np.minimum(parts, width - 1)

    sizes, counts = tally(parts, width), count_table(strata, parts, width)
    # Shares apply to the rows that `rare` leaves.
    open_sizes, open_counts = sizes, counts
    if strata.rare is not None:
        aside = np.where(strata.rare, np.uint8(width), parts)
        open_sizes = tally(aside, width + 1)[:-1]
        open_counts = count_table(strata, aside, width + 1)[:, :-1]
    if audit and "sizes" not in spec.model_fields_set:
        shares = Shares(open_sizes, int(open_sizes.sum()), int(open_sizes.argmax()))
        # The sizes that were asked for may have been rounded to these, either way.
        possible = [replace(shares, weights=np.maximum(open_sizes + by, 0)) for by in (-1, 0, 1)]
    else:
        possible = [shares := Shares.of(spec, names, data.rows, data.rows - int(open_sizes.sum()))]

    by_chance = random_parts(data, strata, spec, names, shares)
    table = Proportions(
        strata,
        names,
        counts,
        sizes,
        count_table(strata, by_chance, width),
        tally(by_chance, width),
        np.logical_and.reduce([misses(open_counts, each, spec.tolerance) for each in possible]),
    )
    gate.empty_parts(names, sizes, audit)
    crossing_keys, crossing_rows = (
        gate.crossing_keys(data, parts, naming),
        gate.crossing_rows(data, parts),
    )
    excuse = None if audit else excuse_for(data, strata, assignment)
    missed = gate.missed_shares(
        table, shares, open_sizes, misses(open_sizes, shares, spec.tolerance), excuse
    )
    absent, absent_total = table.absent()
    gate.absences(table, absent, absent_total)

    return Report(
        passed=not gate.failures,
        failures=gate.failures,
        warnings=gate.warnings,
        notes=[*data.notes, *idle_options(strata, spec)],
        rows=data.rows,
        left_out=data.source_rows - data.rows,
        parts={
            name: PartSize(rows=size, share=size / data.rows, wanted=weight / shares.total)
            for name, size, weight in zip(
                names, sizes.tolist(), shares.weights.tolist(), strict=True
            )
        },
        targets=[
            describe(margin, parts, by_chance, names, plot=at < _PLOTTED_TARGETS)
            for at, margin in enumerate(strata.margins[:_MOST_TARGETS])
        ],
        strata=table.listed(),
        strata_total=len(counts),
        misses=missed,
        largest_gap=largest_gap(open_counts, shares),
        error=_mean_size(table.errors),
        random_error=_mean_size(table.random_errors),
        absent=absent,
        absent_total=absent_total,
        crossing_keys=crossing_keys,
        crossing_rows=crossing_rows,
        changes=assignment.changes,
        correlations=correlations(
            data, strata.margins[0], parts, shares.largest, names[shares.largest]
        ),
    )


def _mean_size(errors: Ints) -> float:
    return round(float(np.abs(errors).mean()), 6) if errors.size else 0.0
