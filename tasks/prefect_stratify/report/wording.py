"""The phrases and tables that all three renderings share."""

import re
from collections.abc import Mapping
from itertools import starmap
from typing import Any

from ..core.errors import counted, listed, shortened
from .findings import Changes, Findings, Stratum, Target

Table = list[list[str]]
_LEAVING = {
    "where": "The conditions",
    "conflict": "Conflicts between parts",
    "gap": "The gap",
    "window": "The first cut",
}


def printable(text: str) -> str:
    """Control characters written out, so that a label cannot move the cursor or break a line."""
    unsafe = "[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]"
    return re.sub(unsafe, lambda found: ascii(found[0])[1:-1], text)


def verdict(report: Findings) -> str:
    if not report.passed:
        return "Failed"
    return (
        f"Passed with {counted(len(report.warnings), 'warning')}" if report.warnings else "Passed"
    )


def percent(value: float) -> str:
    return f"{value:.2f}%" if abs(value) < 100 else f"{value:,.0f}%"


def share(value: float) -> str:
    return "<0.01%" if 0 < value < 5e-5 else percent(100 * value)


def distance(value: float) -> str:
    return f"{value:.2g}" if value >= 1e-4 else f"{value:.6f}"


def method(target: Target) -> str:
    if target.kind == "classes":
        return counted(target.strata, "class", "classes")
    if target.kind == "labels":
        return counted(target.strata, "label")
    how = "given edges" if target.binning == "edges" else target.binning
    return f"{counted(target.strata, 'bin')} ({how})"


def facts(report: Findings) -> list[str]:
    """Describe the findings that take one line each."""
    lines = []
    for target in report.targets[:4]:
        line = (
            "By " + ("" if target.column == target.kind else f"{target.column}: ") + method(target)
        )
        if target.ks is not None and target.random_ks is not None:
            line += f", KS distance {distance(target.ks)} (at random {distance(target.random_ks)})"
        lines.append(f"{line}.")
    if len(report.targets) > 4:
        lines.append(f"By {counted(len(report.targets) - 4, 'more column')}.")
    if report.targets:
        exact = " Every count is within one row." * (report.largest_gap < 1 and not report.timeline)
        lines.append(
            f"Shares are off by {percent(report.error)} on average "
            f"(at random {percent(report.random_error)}).{exact}"
        )
    spans = [(name, part) for name, part in report.parts.items() if part.first]
    lines += [f"{name} runs from {part.first} to {part.last}." for name, part in spans[:4]]
    if report.crossing_keys == 0:
        several = f"combination of {listed(report.key)}" if report.key[1:] else "key"
        lines.append(f"No {several} is in two parts.")
    if report.crossing_rows == 0:
        lines.append("No identical rows are in two parts.")
    reasons = {"where": report.left_out - sum(report.left_out_by.values()), **report.left_out_by}
    lines += [
        f"{_LEAVING[why]} left out {counted(rows, 'row')}." for why, rows in reasons.items() if rows
    ]
    return lines + (changes_in_words(report.changes) if report.changes else []) + report.notes[:8]


def as_typed(value: Any) -> str:
    """Write an option's value as it would be typed in the command or the form."""
    if isinstance(value, dict):
        text = ",".join(f"{name}={as_typed(value[name])}" for name in value)
    elif value and isinstance(value, list) and isinstance(value[0], list | tuple):
        text = " and ".join(starmap(_condition, value))
    elif isinstance(value, list):
        text = ",".join(map(str, value))
    else:
        text = "" if value is None else str(value)
    return shortened(text, 200) or "none"


def _condition(column: str, operator: str, operand: Any) -> str:
    if isinstance(operand, list):
        return f"{column} {operator} ({listed(operand)})"
    return f"{column} {operator} {'null' if operand is None else operand}"


def moves_in_words(moves: Mapping[str, Mapping[str, int]]) -> str:
    """Describe the largest moves between parts, in one sentence."""
    pairs = sorted(
        ((rows, old, new) for old, entered in moves.items() for new, rows in entered.items()),
        key=lambda pair: -pair[0],
    )
    (rows, old, new), *others = pairs
    phrases = [f"{counted(rows, 'row')} moved from {old} to {new}"]
    phrases += [f"{rows:,} from {old} to {new}" for rows, old, new in others[:3]]
    if others[3:]:
        phrases.append(f"{sum(rows for rows, _, _ in others[3:]):,} between other parts")
    return f"{', '.join(phrases)}."


def changes_in_words(changes: Changes, since: str = "the last version") -> list[str]:
    returned = f", {changes.returned:,} came back" if changes.returned else ""
    lines = [
        f"Since {since}: {counted(changes.kept, 'row is', 'rows are')} still here, "
        f"{changes.new:,} new{returned}, {changes.gone:,} gone."
    ]
    if changes.recognised:
        lines.append(
            f"Of those still here, {changes.recognised:,} were edited or have another key."
        )
    if changes.moves:
        lines.append(moves_in_words(changes.moves))
    elif changes.moved:
        lines.append(f"{counted(changes.moved, 'row')} moved to another part.")
    lines += [
        f"The option {name} changed from {as_typed(old)} to {as_typed(new)}."
        for name, (old, new) in changes.options.items()
    ]
    columns = changes.columns.items()
    for verb, names in (
        ("came", [name for name, (old, _) in columns if old is None]),
        ("went", [name for name, (_, new) in columns if new is None]),
        (
            "changed type",
            [f"{name}: {old} to {new}" for name, (old, new) in columns if old and new],
        ),
    ):
        lines += [f"Columns that {verb}: {listed(names)}."] if names else []
    return lines


def parts_table(report: Findings, most: int) -> Table:
    """Tabulate the parts, or those furthest from the size that was asked for."""
    parts = list(report.parts.items())
    if len(parts) > most:
        parts = sorted(parts, key=lambda pair: -abs(pair[1].share - pair[1].wanted))[:most]
    rows = [[name, f"{part.rows:,}", share(part.share), share(part.wanted)] for name, part in parts]
    table = [["part", "rows", "share", "wanted"], *rows]
    if any(part.groups is not None for _, part in parts):
        for row, cell in zip(
            table, ["groups", *(f"{part.groups:,}" for _, part in parts)], strict=True
        ):
            row.append(cell)
    return table


def label(report: Findings, stratum: Stratum) -> str:
    several = len(report.targets) > 1 and stratum.column != "labels"
    return f"{stratum.column}: {stratum.name}" if several else stratum.name


def strata_table(report: Findings, most: int, most_parts: int) -> Table:
    """Tabulate the worst strata.

    Of many parts, only each stratum's least and greatest share is shown.
    """
    names = list(report.parts)
    wide = len(names) > most_parts
    table = [
        [
            "stratum",
            "rows",
            "overall",
            *(["least", "most"] if wide else names),
            "error",
            "at random",
        ]
    ]
    for stratum in report.worst(most):
        shares = [stratum.shares[name] for name in names]
        shown = [stratum.overall, *([min(shares), max(shares)] if wide else shares)]
        errors = map(percent, (stratum.error, stratum.random_error))
        table.append([label(report, stratum), f"{stratum.rows:,}", *map(share, shown), *errors])
    return table


def left_out(total: int, table: Table, noun: str, plural: str = "") -> str:
    more = total - len(table) + 1
    return f"Worst first; {counted(more, noun, plural)} left out." if more else ""
