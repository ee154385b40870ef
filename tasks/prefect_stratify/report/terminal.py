"""The report as plain text that fits one screen."""

import unicodedata

from ..core.errors import counted, shortened
from . import wording
from .findings import Findings

_MOST_MESSAGES = 4


def as_text(report: Findings) -> str:
    parts, strata = wording.parts_table(report, 5), wording.strata_table(report, 5, 3)
    messages = [f"Failure: {text}" for text in report.failures]
    messages += [f"Warning: {text}" for text in report.warnings]
    if len(messages) > _MOST_MESSAGES + 1:
        messages[_MOST_MESSAGES:] = [
            f"{len(messages) - _MOST_MESSAGES} more are in the full report."
        ]
    blocks = [
        [
            f"{wording.verdict(report)}: {counted(report.rows, 'row')} in "
            f"{len(report.parts)} parts.",
            " ".join(f"{name.title()}: {text}." for name, text in wording.inputs(report).items()),
            *messages,
        ],
        [*aligned(parts), wording.not_shown(len(report.parts), len(parts) - 1, "part")],
        [*aligned(strata), wording.strata_caption(report, len(strata) - 1)] * bool(report.strata),
        wording.facts(report),
    ]
    return "\n\n".join(
        "\n".join(wording.printable(line) for line in block if line) for block in blocks if block
    )


def aligned(table: wording.Table) -> list[str]:
    """Align the first column to the left, and the others to the right."""
    rows = [[shortened(wording.printable(cell), 36) for cell in row] for row in table]
    widths = [max(map(_width, column)) for column in zip(*rows, strict=True)]
    lines = []
    for row in rows:
        gaps = [" " * (width - _width(cell)) for cell, width in zip(row, widths, strict=True)]
        lines.append("  ".join([row[0] + gaps[0], *map(str.__add__, gaps[1:], row[1:])]))
    return lines


def _width(text: str) -> int:
    return sum(
        0 if unicodedata.combining(c) else 1 + (unicodedata.east_asian_width(c) in "WF")
        for c in text
    )
