"""Where the rows of a text file begin and end, found without parsing their cells."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ....core.arrays import Ints, Mask

_QUOTE = ord('"')
_STEP = 1 << 19
_TAIL = 1 << 15


@dataclass(frozen=True)
class Grammar:
    """The bytes that end a row and a cell. With no delimiter, quotes mean nothing."""

    newline: int
    delimiter: int | None

    def line_starts(self, data: bytearray) -> Ints:
        """Where each line starts, and where the last one ends."""
        octets = _octets(data)
        # In steps, so that each mask is searched while it is still in the processor's cache.
        steps = range(0, len(octets), _STEP)
        breaks = [
            np.flatnonzero(octets[at : at + _STEP] == self.newline) + (at + 1) for at in steps
        ]
        return np.concatenate([[0], *breaks])

    def count_lines(self, data: bytearray) -> int:
        octets = _octets(data)
        steps = range(0, len(octets), _STEP)
        return sum(int(np.count_nonzero(octets[at : at + _STEP] == self.newline)) for at in steps)

    def row_starts(self, data: bytearray) -> Ints:
        """The same for rows, which go on past a line break inside quotes."""
        starts = self.line_starts(data)
        return starts[~self._quoted(data, starts)[0]]

    def cell_breaks(self, data: bytearray) -> Ints:
        breaks = np.flatnonzero(_octets(data) == self.delimiter)
        return breaks[~self._quoted(data, breaks)[0]]

    def last_row_end(self, data: bytearray) -> int:
        """Where the last whole row ends, or 0 if none does."""
        end = data.rfind(self.newline) + 1
        if self.delimiter is None or _QUOTE not in data:
            return end
        tail = data[data.rfind(self.newline, 0, max(0, end - _TAIL)) + 1 : end]
        quoted, settled = self._quoted(tail, np.array([len(tail)]))
        return end if settled and not quoted[0] else int(self.row_starts(data)[-1])

    def _quoted(self, data: bytearray, positions: Ints) -> tuple[Mask, bool]:
        """Whether each position is inside quotes, and whether earlier bytes could not change that.

        An even run of quotes changes nothing. An odd run at the start of a cell opens or closes.
        Any other odd run closes or, as in `5" nail`, is plain text: either way it ends outside.
        """
        if self.delimiter is None or _QUOTE not in data:
            return np.zeros(len(positions), bool), False
        octets = _octets(data)
        quotes = np.flatnonzero(octets == _QUOTE)
        heads = np.flatnonzero(np.diff(quotes, prepend=-2) > 1)
        odd = quotes[heads[np.diff(heads, append=len(quotes)) % 2 == 1]]
        before = octets[odd - 1]
        toggles = (before == self.delimiter) | (before == self.newline) | (odd == 0)
        turns = np.arange(len(odd) + 1)
        last_reset = np.maximum.accumulate(np.where(np.append(False, toggles), 0, turns))
        inside = (turns - last_reset) % 2 == 1
        return inside[np.searchsorted(odd, positions)], not toggles.all()


def _octets(data: bytearray) -> NDArray[np.uint8]:
    return np.frombuffer(data, np.uint8)
