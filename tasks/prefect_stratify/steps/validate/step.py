"""Running every check on a split, and gathering what they find into a report."""

import numpy as np

from ...core.arrays import Ints, tally
from ...core.errors import StratifyError, shortened, storable
from ...dataset import Dataset
from ...history import Known
from ...options import SplitSpec
from ...report import PartSize, Report
from ...report.wording import as_typed
from ..bin import Strata, idle_options
from ..split import Assignment, Shares, random_parts
from .chance import Chance
from .chronology import Chronology, report_drift
from .distributions import correlations, describe
from .expected import expected_counts
from .gate import Excuse, Gate, excuse_for
from .leaks import Leaks
from .moves import move_warnings, unexplained_moves
from .proportions import Proportions, count_table, misses

_MOST_TARGETS, _PLOTTED_TARGETS = 50, 6


def validate_proportions(
    data: Dataset,
    strata: Strata,
    assignment: Assignment,
    spec: SplitSpec,
    known: Known | None = None,
    *,
    audit: bool = False,
    excuse: str | None = None,
) -> Report:
    """Check a split, and write its report.

    An audit makes no exception but its `excuse`, and takes the parts' sizes as they are.
    """
    spec = data.settled(spec)
    names, parts, width = assignment.names, assignment.parts, len(assignment.names)
    if len(parts) != data.rows:
        raise StratifyError(
            f"The assignment is for {len(parts):,} rows, but the data has {data.rows:,}. "
            "Split the same data that you validate."
        )
    gate = Gate(
        spec,
        Chance(data, strata),
        failures=unexplained_moves(known, assignment),
        warnings=[
            *data.warnings,
            *strata.warnings,
            *assignment.warnings,
            *move_warnings(assignment.changes, assignment.cut),
        ],
        notes=[*assignment.notes, *data.notes, *idle_options(strata, spec)],
    )
    if data.keys and spec.duplicates != "auto":
        gate.notes.append("`duplicates` has no effect where there is a key.")
    left_out = sum(assignment.left_out.values())
    if parts.max() >= width:
        if (lost := int((parts >= width).sum())) != left_out:
            gate.failures.append(f"{lost - left_out:,} rows are in no part. Split again.")
        parts = np.minimum(parts, width)
    sizes, counts = tally(parts, width + 1)[:-1], count_table(strata, parts, width + 1)[:, :-1]
    rows = int(sizes.sum())
    as_they_are = audit and "sizes" not in spec.model_fields_set
    expected = expected_counts(strata, assignment, spec, parts, counts, sizes, as_they_are)

    by_chance = (
        random_parts(data, strata, spec.seed, names, expected.shares)
        if spec.by
        else np.minimum(parts, width - 1)
    )
    random_counts = count_table(strata, by_chance, width), tally(by_chance, width)
    table = Proportions(strata, names, counts, sizes, *random_counts, expected.missed)
    gate.empty_parts(names, sizes, audit)
    leaks = Leaks(gate, data, assignment, parts)
    crossing_keys, crossing_rows = leaks.keys(audit), leaks.copies()
    leaks.pins()
    reason = (Excuse(excuse) if excuse else None) if audit else excuse_for(strata, assignment)
    missed = gate.missed_shares(table, expected, reason, assignment.resized)
    chronology = Chronology(data.times, names, parts) if data.times else None
    if chronology:
        chronology.check(gate, spec, assignment.drawn, assignment.cut, strata)
        timed = np.array(
            [name in assignment.cut and name not in assignment.drawn for name in names]
        )
        report_drift(
            gate,
            table,
            misses(counts, Shares(sizes, rows, expected.largest), spec.tolerance) & timed,
        )
    absent, absent_total = table.absent()
    gate.absences(table, absent, absent_total, expected.largest)
    groups = dict(enumerate(assignment.groups or ()))

    return Report(
        passed=not gate.failures,
        failures=gate.failures,
        warnings=gate.warnings,
        notes=gate.notes,
        rows=rows,
        left_out=data.source_rows - rows,
        left_out_by=assignment.left_out,
        source=_source_of(data),
        key=spec.key,
        where=as_typed(spec.as_json()["where"]) if spec.where else None,
        seed=None if audit else spec.seed,
        parts={
            name: PartSize(
                rows=sizes[at],
                share=sizes[at] / rows,
                wanted=round(expected.sizes[at] / rows, 12),
                groups=groups.get(at),
                **(chronology.span(at) if chronology else {}),
            )
            for at, name in enumerate(names)
        },
        targets=[
            describe(margin, parts, by_chance, names, plot=at < _PLOTTED_TARGETS)
            for at, margin in enumerate(strata.margins[:_MOST_TARGETS] if spec.by else [])
        ],
        strata=table.listed() if spec.by else [],
        strata_total=len(counts) if spec.by else 0,
        timeline=chronology.timeline([] if spec.method == "ordered" else assignment.cut)
        if chronology
        else None,
        misses=missed,
        largest_gap=expected.largest_gap,
        error=_mean_size(table.errors),
        random_error=_mean_size(table.random_errors),
        absent=absent,
        absent_total=absent_total,
        crossing_keys=crossing_keys,
        crossing_rows=crossing_rows,
        changes=assignment.changes,
        correlations=correlations(
            data, strata.margins[0], parts, expected.largest, names[expected.largest]
        ),
    )


def _source_of(data: Dataset) -> str:
    places = ", ".join(extent.source.place for extent in data.extents)
    return "a table in memory" if places == "the table" else shortened(storable(places), 1000)


def _mean_size(errors: Ints) -> float:
    return round(float(np.abs(errors).mean()), 6) if errors.size else 0.0
