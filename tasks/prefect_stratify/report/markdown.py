"""The report as Markdown, for a Prefect artifact."""

import re
from collections.abc import Mapping

from ..core.errors import counted
from . import wording
from .findings import Findings

_PART_COLUMNS = 3  # in a window of 1,280 px, Prefect gives an artifact 584


def as_markdown(report: Findings, heading: str, about: Mapping[str, str]) -> str:
    parts, strata = wording.parts_table(report, 20), wording.strata_table(report, 25, _PART_COLUMNS)
    subject = f"{heading}: " if heading else ""
    blocks = [
        f"## {'✓' if report.passed else '✗'} {wording.verdict(report)}",
        _text(f"{subject}{counted(report.rows, 'row')} in {len(report.parts)} parts."),
    ]
    items = [f"**Failure:** {_text(text)}" for text in report.failures]
    items += [f"**Warning:** {_text(text)}" for text in report.warnings]
    items += map(_text, wording.facts(report))
    blocks += [
        "\n".join(f"- {item}" for item in items),
        _verbatim(about),
        "### Parts",
        _table(parts),
        wording.left_out(len(report.parts), parts, "part"),
    ]
    if report.strata:
        more = wording.left_out(report.strata_total, strata, "stratum", "strata")
        blocks += ["### Strata", _table(strata), more]
    if (found := report.correlations) and found.columns:
        rows = [[name, f"{value:.2f}"] for name, value in found.columns.items()]
        blocks += [
            _text(
                f"Correlations with {found.target}, in "
                f"{counted(found.rows, 'row')} of {found.part}:"
            ),
            _table([["column", "correlation"], *rows]),
        ]
    return "\n\n".join(filter(None, blocks)) + "\n"


def refusal_as_markdown(name: str, reason: str) -> str:
    subject = _text(f"{name}: nothing is published, and the latest version stands.")
    return f"## ✗ Refused\n\n{subject}\n\n{_text(reason)}\n"


def _text(text: str) -> str:
    """Escape text, so that no Markdown reader takes it for a tag, a link, emphasis or a
    cell's end.
    """
    # Prefect's UI makes a link of an address even if it is escaped, but not if it is code.
    address = r"(?i:https?://|www\.|(?<![\w.+-])[\w.+-]+@)[^\s`|\\]*"
    marks = r"[\\`*\[\]|~$<>&#@]|(?<![^\W_])_|_(?![^\W_])|:(?=//)"
    return re.sub(
        f"({address})|{marks}",
        lambda found: f"`{found[1]}`" if found[1] else f"\\{found[0]}",
        wording.printable(text),
    )


def _verbatim(about: Mapping[str, str]) -> str:
    """Make a block of code, in which a long path scrolls.

    No value begins a line, so none ends it.
    """
    width = max(map(len, about), default=0)
    lines = [f"{name:{width}}  {wording.printable(text)}" for name, text in about.items()]
    return "\n".join(["```", *lines, "```"]) if lines else ""


def _table(table: wording.Table) -> str:
    header, *rows = ([_text(cell) for cell in row] for row in table)
    lines = [header, [":--", *["--:"] * (len(header) - 1)], *rows]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)
