"""Numbers as people write them."""

from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ...core import arrow
from ...core.arrays import Mask
from ...core.errors import StratifyError, quoted

_EXPONENT = r"([eE][-+]?\d+)?"
NUMBER = rf"[-+]?(\d+\.?\d*|\.\d+){_EXPONENT}"
_GAPS = " '’\u00a0\u202f"  # between thousands, whichever the decimal mark
_UNITS = "$€£¥₹%"


def cast_numbers(texts: pa.Array, kind: pa.DataType) -> Any:
    """Parse texts as NumPy's numbers, or give None unless Arrow can parse them all."""
    try:
        texts[:8].cast(kind)  # a failing cast is slow, for it goes on to the end
        return arrow.to_numpy(texts.cast(kind))
    except pa.ArrowInvalid:
        return None


def padded_codes(texts: pa.Array) -> Mask:
    """Find the codes, such as `007`, `+49` and `0x1F`, among texts that Arrow takes for numbers."""
    data, starts = arrow.bytes_of(texts)
    leading = starts[:-1] + (data.take(starts[:-1]) == ord("-"))
    first = data.take(leading)
    codes: Mask = first == ord("+")
    zeros = np.flatnonzero((first == ord("0")) & (starts[1:] - leading > 1))
    codes[zeros] = data.take(leading[zeros] + 1) != ord(".")
    return codes


def read_numbers(
    texts: pa.Array, column: str, decimal: str | None, *, padded: bool
) -> tuple[pa.Array | None, Mask]:
    """Read texts as numbers if all of them are, and tell which of them are.

    Whole numbers with leading zeros are codes, and stay text unless `padded` allows them.
    """
    if decimal != "," and (fits := arrow.matches(texts, NUMBER)).all():
        bare, mark = texts, _mark(texts, column, decimal, fits, None)
    else:
        bare = _without_units(texts)
        by_dot, by_comma = (arrow.matches(bare, _pattern(*marks)) for marks in (".,", ",."))
        mark = _mark(bare, column, decimal, by_dot, by_comma)
        if not (fits := by_dot if mark == "." else by_comma).all():
            return None, fits
        bare = pc.replace_substring_regex(bare, f"[{_GAPS}{',' if mark == '.' else '.'}]", "")
        bare = pc.replace_substring(bare, ",", ".")
    if arrow.where_true(pc.match_substring(bare, ".")).any():
        return bare.cast(pa.float64()), fits
    if not padded and arrow.matches(bare, r"[-+]?(0\d+|\d{19,})").any():
        return None, fits
    if arrow.matches(bare, r"-?\d{1,18}").all():
        return bare.cast(pa.int64()), fits
    return bare.cast(pa.float64()), fits


def _pattern(decimal: str, thousands: str) -> str:
    lakhs = rf"[1-9]\d?([{thousands}]\d\d)+[{thousands}]\d{{3}}"
    grouped = rf"[1-9]\d{{0,2}}([{thousands}{_GAPS}]\d{{3}})+|{lakhs}"
    return rf"[-+]?((({grouped}|\d+)([{decimal}]\d*)?|[{decimal}]\d+){_EXPONENT}|(?i:inf(inity)?))"


def _without_units(texts: pa.Array) -> pa.Array:
    """Drop a currency or percent sign, if there is one kind; `(5)` and `−5` become `-5`."""
    units = [unit for unit in _UNITS if arrow.where_true(pc.match_substring(texts, unit)).any()]
    if len(units) == 1:
        texts = pc.replace_substring_regex(
            texts, f"[ \u00a0]?[{units[0]}][ \u00a0]?", "", max_replacements=1
        )
    return pc.replace_substring_regex(texts, r"^\((.*)\)$|^−(.*)$", r"-\1\2")


def _mark(
    texts: pa.Array, column: str, given: str | None, by_dot: Mask, by_comma: Mask | None
) -> str:
    """Choose the decimal mark. `by_comma` is None for texts that are all plain numbers."""
    if given:
        return given
    if by_comma is None:
        # 1.234 beside 987, and never 1.23: those dots may well part thousands.
        probe = texts[:: len(texts) // 200 + 1]
        if len(texts) <= 20 or not arrow.matches(probe, r"-?(0|[1-9]\d{0,2}(\.\d{3})?)").all():
            return "."
        doubtful = arrow.matches(texts, r"-?[1-9]\d{0,2}\.\d{3}")
        if doubtful.all() or not (doubtful | arrow.matches(texts, r"-?\d{1,3}")).all():
            return "."
    elif by_dot.all() and by_comma.all():
        doubtful = arrow.matches(texts, r".*[.,].*")
    else:
        return "." if by_dot.sum() >= by_comma.sum() else ","
    if not doubtful.any():
        return "."
    raise StratifyError(
        f"The numbers in {quoted(column)} are ambiguous: in "
        f"{quoted(texts[int(doubtful.argmax())])} "
        "the mark could separate thousands or decimals. Set `decimal` to '.' or ','."
    )
