"""The report as Markdown, for a Prefect artifact."""

import re
from urllib.parse import quote

from ..core.errors import counted
from . import wording
from .findings import Findings


def as_markdown(report: Findings, heading: str, page: str | None) -> str:
    parts, strata = wording.parts_table(report, 20), wording.strata_table(report, 25, 5)
    subject = f"{heading}: " if heading else ""
    blocks = [
        f"## {'✓' if report.passed else '✗'} {wording.verdict(report)}",
        _text(f"{subject}{counted(report.rows, 'row')} in {len(report.parts)} parts."),
    ]
    if page:
        url = quote(page if "://" in page else f"file://{page}", safe=":/")
        blocks.append(f"[The full report]({url}), with plots, is at {_text(page)}")
    items = [f"**Failure:** {_text(text)}" for text in report.failures]
    items += [f"**Warning:** {_text(text)}" for text in report.warnings]
    items += map(_text, wording.facts(report))
    blocks += [
        "\n".join(f"- {item}" for item in items),
        "### Parts",
        _table(parts),
        wording.left_out(len(report.parts), parts, "part"),
        "### Strata",
        _table(strata),
        wording.left_out(report.strata_total, strata, "stratum", "strata"),
    ]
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


def _text(text: str) -> str:
    """Text that no Markdown reader takes for a tag, a link, emphasis or a cell's end."""
    marks = r"[\\`*\[\]|~$<>&#@]|(?<![^\W_])_|_(?![^\W_])|:(?=//)|(?<=www)\."
    return re.sub(marks, r"\\\g<0>", wording.printable(text))


def _table(table: wording.Table) -> str:
    header, *rows = ([_text(cell) for cell in row] for row in table)
    lines = [header, [":--", *["--:"] * (len(header) - 1)], *rows]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)
