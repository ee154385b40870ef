"""Where the rows of a text file begin and end, found without parsing their cells."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ....core import arrow
from ....core.arrays import Ints, Mask

Bytes = bytes | bytearray
_QUOTE, _BACKSLASH, _CR, _LF = b'"\\\r\n'
_STEP = 1 << 19
_NONE: Ints = np.empty(0, np.intp)

STYLES = (
    "Set `quoting` to 'none' if quotes are plain text in this file, to 'backslash' if it writes "
    'them as \\", or to \'double\' if as "".'
)


class Flaw(NamedTuple):
    position: int
    reason: str


class Rows(NamedTuple):
    starts: Ints  # of each whole row, and where the last one ends
    empty: Ints  # the rows with nothing in any cell
    spanning: bool  # whether some go on past a line break
    flaw: Flaw | None  # the first place where another reader might find other rows


@dataclass(frozen=True)
class Grammar:
    """The bytes that end a row and a cell. `quoting` is None if it was not given."""

    newline: int
    delimiter: int | None = None
    quoting: str | None = "none"

    def rows(self, data: Bytes) -> Rows:
        """Find the rows in some bytes. `data` begins a row, and may end inside one."""
        breaks = self.marks(data, self.newline)
        edges, closing = self._quotes(data)
        inside = _inside(breaks, edges)
        starts = np.append(0, breaks[~inside] + 1)
        flaws = (
            self._after_quote(data, closing[closing < starts[-1]], edges, breaks),
            self._stray_line_end(data, edges, int(starts[-1])),
        )
        flaw = min(filter(None, flaws), default=None)
        spanning = bool(inside[breaks < starts[-1]].any())
        return Rows(starts, self._empty(data, starts), spanning, flaw)

    def cell_breaks(self, data: Bytes) -> Ints:
        breaks = self.marks(data, self.delimiter or 0)
        return breaks[~_inside(breaks, self._quotes(data)[0])]

    def marks(self, data: Bytes, mark: int) -> Ints:
        """Find where a byte stands, unless a backslash takes its meaning away."""
        found = positions(data, mark)
        return unescaped(data, found) if self.quoting == "backslash" else found

    def _quotes(self, data: Bytes) -> tuple[Ints, Ints]:
        """Find where quoting begins and ends in turn, and the quotes that close a cell."""
        if self.quoting == "none" or not len(quotes := self.marks(data, _QUOTE)):
            return _NONE, _NONE
        octets, opening = _octets(data), quotes[::2]
        before = self._bounds(_QUOTE).take(octets.take(opening - 1))
        if (before | (opening == 0)).all():  # so every quote opens or closes
            return quotes, quotes[1::2]
        # An even run of quotes changes nothing. An odd run at the start of a cell opens or closes.
        # Any other odd run closes or, as in `5" nail`, is plain text: either way it ends outside.
        heads = np.flatnonzero(np.diff(quotes, prepend=-2) > 1)
        first, lengths = quotes[heads], np.diff(heads, append=len(quotes))
        leading = self._bounds().take(octets.take(first - 1)) | (first == 0)
        odd = lengths % 2 == 1
        turns = np.append(0, np.cumsum(odd))
        since = turns - np.maximum.accumulate(np.where(np.append(False, odd & ~leading), turns, 0))
        was, now = since[:-1] % 2 == 1, since[1:] % 2 == 1
        return first[was != now], (first + lengths - 1)[(was | leading) & ~now]

    def _bounds(self, *more: int) -> Mask:
        table: Mask = np.zeros(256, bool)
        table[[self.delimiter or self.newline, self.newline, *more]] = True
        return table

    def _after_quote(self, data: Bytes, closing: Ints, edges: Ints, breaks: Ints) -> Flaw | None:
        """Check what follows each closing quote.

        Text there shows that the quotes mean something else.
        """
        octets, ends = _octets(data), self._bounds(_QUOTE, _CR)
        odd = closing[~ends.take(octets.take(closing + 1))]
        after = odd + 1
        for _ in range(256):
            if not (padded := (octets[after] == ord(" ")) & ~ends[octets[after]]).any():
                break
            after += padded
        odd = odd[~self._bounds(_CR)[octets[after]]]
        if not len(odd):
            return None
        opened = (
            edges.take((np.searchsorted(edges, odd) - 1) & ~1, mode="clip") if len(edges) else odd
        )
        paired = octets[odd - 1] == _QUOTE
        opened = np.where(paired & ~_inside(odd - 2, edges), odd, opened)
        if self.quoting:  # within a line, that is the style's own business
            opened = opened[np.searchsorted(breaks, opened) != np.searchsorted(breaks, odd)]
        reason = f"has a quote that does not close at the end of its cell. {STYLES}"
        return Flaw(int(opened[0]), reason) if len(opened) else None

    def _stray_line_end(self, data: Bytes, edges: Ints, end: int) -> Flaw | None:
        if self.delimiter is None:
            return None
        found = self.marks(data, _CR + _LF - self.newline)
        found = found[found < end]
        if self.newline == _LF:
            following = _octets(data).take(found + 1)
            found = found[(following != _LF) & (following != _CR)]
        found = found[~_inside(found, edges)]
        reason = "has a stray line end. Save the file with one kind."
        return Flaw(int(found[0]), reason) if len(found) else None

    def _empty(self, data: Bytes, starts: Ints) -> Ints:
        octets, blank = _octets(data), self._bounds(*b' \t\r\n"')
        rows = np.flatnonzero(blank.take(octets.take(starts[:-1])))
        rows = rows[blank[octets[np.minimum(starts[rows] + 1, starts[rows + 1] - 1)]]]
        if not len(rows):
            return _NONE
        # A lone "" is how writers tell a row of one empty cell from an empty line.
        gap = f"\\x{self.delimiter or 32:02x}"
        pattern = rf"[\s{gap}]*" + ("" if self.quoting == "none" else rf'|(""{gap})+""\s*')
        empty: Ints = rows[arrow.matches(arrow.pick(arrow.slices(data, starts), rows), pattern)]
        return empty


def positions(data: Bytes, mark: int) -> Ints:
    if mark not in data:
        return _NONE
    octets = _octets(data)
    # In steps, so that each mask is searched while it is still in the processor's cache.
    steps = range(0, len(octets), _STEP)
    found: Ints = np.concatenate(
        [np.flatnonzero(octets[at : at + _STEP] == mark) + at for at in steps]
    )
    return found


def unescaped(data: Bytes, found: Ints) -> Ints:
    """Pick the positions that do not follow an odd number of backslashes."""
    if not len(slashes := positions(data, _BACKSLASH)):
        return found
    heads = np.flatnonzero(np.diff(slashes, prepend=-2) > 1)
    lengths = np.diff(heads, append=len(slashes))
    kept: Ints = found[~np.isin(found, (slashes[heads] + lengths)[lengths % 2 == 1])]
    return kept


def _inside(places: Ints, edges: Ints) -> Mask:
    if not len(edges):
        return np.zeros(len(places), bool)
    inside: Mask = (np.searchsorted(edges, places) & 1).astype(bool)
    return inside


def _octets(data: Bytes) -> NDArray[np.uint8]:
    return np.frombuffer(data, np.uint8)
