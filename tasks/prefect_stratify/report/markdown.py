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
    items = [f"**Failure:** {_message(text)}" for text in report.failures]
    items += [f"**Warning:** {_message(text)}" for text in report.warnings]
    items += map(_message, wording.facts(report))
    blocks += [
        "\n".join(f"- {item}" for item in items),
        _verbatim({**wording.inputs(report), **about}),
        "### Parts",
        _table(parts),
        wording.not_shown(len(report.parts), len(parts) - 1, "part"),
    ]
    if report.strata:
        caption = _text(wording.strata_caption(report, len(strata) - 1))
        blocks += [f"### {wording.nouns(report)[1].title()}", _table(strata), caption]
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
    return f"## ✗ Refused\n\n{subject}\n\n{_message(reason)}\n"


def _message(text: str) -> str:
    """Escape a message, but for the names of options, which are code."""
    pieces = re.split(wording.CODE, text)
    return "".join(f"`{piece}`" if at % 2 else _text(piece) for at, piece in enumerate(pieces))


def _text(text: str) -> str:
    """Escape text, so that Markdown finds no tag, link, emphasis or end of a cell in it."""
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
