"""Where the table in a text file or sheet begins and ends, and which separator it uses."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import NoReturn

from ...core.errors import StratifyError
from ...options import split_names
from ..columns import fold
from ..readers import Opening

SEARCHED_ROWS = 100
TOTAL = r"(grand )?totals?:?|sum"


@dataclass
class Candidate:
    """A file's first rows, as one separator cuts them. An empty row has width 0."""

    delimiter: str
    lines: list[int]
    widths: list[int]
    cells: Callable[[int], list[str]]
    text: Callable[[int], str]  # a row's cells run together, which is quick to search

    def naming(self, by: Sequence[str]) -> list[int]:
        """Find the rows that hold the name of every `by` column."""
        ways = [set(map(fold, names)) for names in (by, split_names(by)) if names]
        bare = [name for name in split_names(map(fold, by)) if '"' not in name][:3]
        rows = (row for row, width in enumerate(self.widths) if width and ways)
        likely = (row for row in rows if all(name in fold(self.text(row)) for name in bare))
        cells = ((row, set(map(fold, self.cells(row)))) for row in likely)
        return [row for row, held in cells if any(way <= held for way in ways)]

    def usual_width(self) -> int:
        counts = Counter(width for width in self.widths if width)
        return max(counts, key=lambda width: (counts[width], width), default=0)

    def fit(self, row: int) -> tuple[bool, bool, int, int]:
        """Score how well a row heads the rows below it."""
        width = self.widths[row]
        below = [other for other in self.widths[row + 1 :] if other]
        return width > 1, width >= min(below[:3], default=0), width, -row


def choose_header(
    candidates: list[Candidate], opening: Opening, place: str
) -> tuple[Candidate, int]:
    """Choose the candidate that fits, and the header's line: from 1, or 0 if there is none."""
    regular = max(
        candidates,
        key=lambda c: (c.usual_width() > 1, c.widths.count(c.usual_width()), c.usual_width()),
    )
    found = [(each, row) for each in candidates for row in each.naming(opening.heading)]
    if (line := opening.reading.header) is not None:
        if line and line not in regular.lines:
            raise StratifyError(f"`header` is {line}, but no row of {place} begins on that line.")
        found = [(each, row) for each, row in found if each.lines[row] == line]
        if not found:
            return regular, line
    if not found:
        # This file lacks a `by` column. Others may have it; if not, the error lists its columns.
        usual = regular.usual_width()
        rows = [row for row, width in enumerate(regular.widths) if width >= usual]
        found = [(regular, next((row for row in rows if _filled(regular, row) > 1), rows[0]))]
    # Of two like headers the first is taken, and the second is later refused as a second table.
    chosen, row = max(found, key=lambda pair: pair[0].fit(pair[1]))
    if chosen.widths[row] == 1 and regular.usual_width() > 1 and not chosen.fit(row)[1]:
        chosen = max(candidates, key=lambda c: c.widths.count(1))  # one column, with commas in it
    if line is None and any(
        _filled(chosen, above) >= _filled(chosen, row) > 1 for above in range(row)
    ):
        raise StratifyError(
            f"{place} has the column names on line {chosen.lines[row]}, below rows that look like "
            f"data. Remove those rows, or set `header` to {chosen.lines[row]} to skip them."
        )
    return chosen, chosen.lines[row]


def _filled(candidate: Candidate, row: int) -> int:
    return sum(bool(cell.strip()) for cell in candidate.cells(row))


def row_numbers(header: Sequence[str], first_cells: Iterable[str]) -> bool:
    """Tell whether the first column is the row numbers that pandas and R save, under no name."""
    unnamed = len(header) > 1 and header[0].strip() in ("", "Unnamed: 0") and bool(header[1])
    return unnamed and all(cell.isdecimal() for cell in first_cells)


def is_total(before: list[str], last: list[str]) -> bool:
    """Tell whether a table's last row sums it up, and is not about something that is called
    Total.
    """
    if not last or not re.fullmatch(TOTAL, fold(last[0])):
        return False
    emptied = any(
        above.strip() and not cell.strip() for above, cell in zip(before, last, strict=False)
    )
    return emptied or before[0][:1].isdigit()


def refuse_total(line: str) -> NoReturn:
    raise StratifyError(f"{line} is a row of totals, which would be split as data. Remove it.")


def refuse_second_table(line: str) -> NoReturn:
    raise StratifyError(
        f"{line} repeats the header, so a second table begins there. "
        "Remove that line, or save each table as a file of its own."
    )
