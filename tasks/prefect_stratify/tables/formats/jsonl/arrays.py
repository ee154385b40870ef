"""One JSON array of objects, turned into an object a line as it is read."""

import numpy as np
import pyarrow as pa

from ....core.errors import StratifyError
from ..text.rows import positions, unescaped

_DEPTH = np.zeros(256, np.int8)
_DEPTH[list(b"[{")], _DEPTH[list(b"]}")] = 1, -1
_MARKS = _DEPTH != 0
_MARKS[ord(",")] = True
_FLAT = bytes.maketrans(b"\r\n", b"  ")


class Unwrapping:
    """A transform for Arrow's streams. Only commas and the outer brackets change."""

    def __init__(self, place: str) -> None:
        self._place, self._depth, self._quoted, self._escape = place, 0, 0, b""

    def __call__(self, buffer: pa.Buffer) -> bytearray:
        if not len(buffer) and self._depth:
            raise StratifyError(f"{self._place} is a JSON array that never closes. Save it again.")
        # A backslash at the end of the last buffer still bears on this one's first byte.
        data = bytearray(self._escape + buffer.to_pybytes().translate(_FLAT))
        octets, quotes = np.frombuffer(data, np.uint8), unescaped(data, positions(data, ord('"')))
        marks = np.flatnonzero(_MARKS.take(octets))
        marks = marks[(np.searchsorted(quotes, marks) + self._quoted) % 2 == 0]
        steps = _DEPTH[octets[marks]]
        depths = self._depth + np.cumsum(steps)
        octets[marks[(depths == 1) & (steps == 1)]] = ord(" ")
        octets[marks[((depths == 1) & (steps == 0)) | (depths == 0)]] = ord("\n")
        kept = data[len(self._escape) :]
        self._depth += int(steps.sum())
        self._quoted = (self._quoted + len(quotes)) % 2
        self._escape = b"\\" * ((len(data) - len(data.rstrip(b"\\"))) % 2)
        return kept
