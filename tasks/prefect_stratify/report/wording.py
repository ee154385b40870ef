"""The phrases and tables that all three renderings share."""

import re
from collections.abc import Mapping
from itertools import starmap
from typing import Any

from ..core.errors import counted, listed, shortened
from ..options.display import GROUP_OF
from .findings import Changes, Findings, Stratum, Target

Table = list[list[str]]
_LEAVING = {
    "where": "for not meeting the conditions",
    "conflict": "for a conflict: being tied to rows of another part, which would leak",
    "gap": "for lying in the gap before a cut in time",
    "window": "for being older than the first part",
}
_BINS = {
    "quantile": "with about equal numbers of rows",
    "uniform": "of equal width",
    "edges": "at your edges",
}
RELATIVE = (
    "“Off by” is for the worst part, and is relative: 11% there against 10% overall is off by 10%."
)
#: The name of an option or a function, as messages write it.
CODE = "`(" + "|".join([*GROUP_OF, "rollback"]) + ")`"


def printable(text: str) -> str:
    """Write control characters out, so that a label cannot move the cursor or break a line."""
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


def number(value: float | str) -> str:
    if isinstance(value, str):
        return value
    return f"{value:,.0f}" if 1e4 <= abs(value) < 1e15 else f"{value:,.5g}"


def nouns(report: Findings) -> tuple[str, str]:
    """Name a stratum, and several, by the everyday word for this report's kind."""
    kinds = {target.kind for target in report.targets}
    words = {
        "classes": ("class", "classes"),
        "bins": ("bin", "bins"),
        "labels": ("label", "labels"),
    }
    return words[kinds.pop()] if len(kinds) == 1 else ("value", "values")


def inputs(report: Findings) -> dict[str, str]:
    """Say what was split, where the report records that."""
    if not report.source:
        return {}
    about = {"source": report.source, "key": ", ".join(report.key) or "none"}
    about["conditions"] = report.where or "none"
    return about if report.seed is None else about | {"seed": str(report.seed)}


def facts(report: Findings) -> list[str]:
    """Describe the findings that take one line each."""
    lines = [line for target in report.targets[:3] for line in _target(target)]
    if more := len(report.targets[3:]):
        lines.append(f"The split is also stratified by {counted(more, 'more column')}.")
    lines += [_balance(report)] if report.targets else []
    spans = [(name, part) for name, part in report.parts.items() if part.first]
    lines += [f"The {name} part runs from {part.first} to {part.last}." for name, part in spans[:4]]
    if report.crossing_keys == 0:
        key = f"combination of {listed(report.key)}" if report.key[1:] else "".join(report.key)
        lines.append(f"No {key or 'key'} is in two parts.")
    if report.crossing_rows == 0:
        lines.append("No identical rows are in two parts.")
    reasons = {"where": report.left_out - sum(report.left_out_by.values()), **report.left_out_by}
    lines += [
        f"{counted(rows, 'row is', 'rows are')} left out {_LEAVING[why]}."
        for why, rows in reasons.items()
        if rows
    ]
    return lines + (changes_in_words(report.changes) if report.changes else []) + report.notes[:8]


def _target(target: Target) -> list[str]:
    name, count = f"The target {target.column}", target.strata
    if target.kind == "classes":
        return [f"{name} has {counted(count, 'class', 'classes')}."]
    if target.kind == "labels":
        name = "The target" if target.column == "labels" else name
        return [f"{name} has {counted(count, 'label')}, of which a row can have several."]
    count = len(target.edges) - 1 if target.edges else count - bool(target.missing)
    line = f"{name} is cut into {counted(count, 'bin')} {_BINS.get(target.binning or '', '')}"
    line += f", and is missing in {counted(target.missing, 'row')}" * bool(target.missing)
    means = list(target.means.items())
    if means[4:]:
        means = [min(means, key=lambda pair: pair[1]), max(means, key=lambda pair: pair[1])]
    each = [f"{number(mean)} in {part}" for part, mean in means]
    if each[1:]:
        joined = (
            f"runs from {' to '.join(each)}"
            if len(means) < len(target.means)
            else f"is {', '.join(each)}"
        )
        line += f". Its mean {joined}"
    if target.ks is None or target.random_ks is None:
        return [f"{line}."]
    return [
        f"{line}.",
        f"The parts' distributions of {target.column} differ by at most {100 * target.ks:.2f} "
        f"percentage points (the KS distance), against {100 * target.random_ks:.2f} in a "
        "random split.",
    ]


def _balance(report: Findings) -> str:
    columns = ", ".join(target.column for target in report.targets[:3])
    averaged = f"averaged over the {nouns(report)[1]} and the parts"
    if report.largest_gap < 1 and not report.timeline:
        return (
            f"Each part has the same mix of {columns} as the whole table, to within one row. A "
            f"random split with this seed is off by {percent(report.random_error)}, {averaged}."
        )
    return (
        f"The parts' mix of {columns} is off the whole table's by {percent(report.error)}, "
        f"{averaged}. A random split with this seed is off by {percent(report.random_error)}."
    )


def as_typed(value: Any) -> str:
    """Write an option's value as it would be typed in the command or the form."""
    if isinstance(value, dict):
        text = ",".join(
            f"{name}={as_typed(value[name])}" for name in sorted(value, key=_usual_order)
        )
    elif value and isinstance(value, list) and isinstance(value[0], list | tuple):
        text = " and ".join(starmap(_condition, value))
    elif isinstance(value, list):
        text = ",".join(map(str, value))
    else:
        text = "" if value is None else str(value)
    return shortened(text, 200) or "none"


def _usual_order(name: str) -> tuple[bool, bool, str]:
    return name != "train", name == "test", name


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
    table = [["part", "rows", "share", "asked for"], *rows]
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
            report.targets[0].column if len(report.targets) == 1 else nouns(report)[0],
            "rows",
            "whole table",
            *(["lowest part", "highest part"] if wide else names),
            "off by",
            "if random",
        ]
    ]
    in_order = nouns(report)[0] == "bin" and report.strata_total <= most
    for stratum in report.strata if in_order else report.worst(most):
        shares = [stratum.shares[name] for name in names]
        shown = [stratum.overall, *([min(shares), max(shares)] if wide else shares)]
        errors = map(percent, (stratum.error, stratum.random_error))
        table.append([label(report, stratum), f"{stratum.rows:,}", *map(share, shown), *errors])
    return table


def not_shown(total: int, shown: int, noun: str, plural: str = "") -> str:
    more = counted(total - shown, f"more {noun} is", f"more {plural or noun + 's'} are")
    return f"The worst come first, and {more} not shown." if total > shown else ""


def strata_caption(report: Findings, shown: int) -> str:
    noun, plural = nouns(report)
    caption = f"Each {noun} as a percentage of the whole table and of each part. {RELATIVE}"
    return f"{caption} {not_shown(report.strata_total, shown, noun, plural)}".strip()
