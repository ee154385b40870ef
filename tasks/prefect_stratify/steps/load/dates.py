"""Dates and times as people write them, in the columns that decide a split."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ...core import arrow
from ...core.arrays import Ints, Mask
from ...core.errors import StratifyError, quoted
from .spelling import iso_moments

_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_FIELD = rf"\d{{1,4}}|(?:{'|'.join(_MONTHS)})[a-z]*"
_WRITTEN = (
    rf"^(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
    rf"(?P<a>{_FIELD})(?:st|nd|rd|th)?(?P<gap>[-/., ]+)(?P<b>{_FIELD})(?:st|nd|rd|th)?[-/., ]+"
    r"(?P<c>\d{1,4})(?:[t, ]+(?P<hour>\d\d?):(?P<minute>\d\d)(?::(?P<second>\d\d(?:\.\d+)?))?"
    r" ?(?P<half>am|pm|utc|z)?)?$"
)


def read_dates(texts: pa.Array, column: str, order: str | None) -> tuple[pa.Array | None, Mask]:
    """Texts as times if all of them are, and which of them are."""
    ticks, fits = np.zeros(len(texts), np.int64), np.zeros(len(texts), bool)
    for rows, moments in iso_moments(texts):
        ticks[rows] = arrow.to_numpy(moments) // (1000 if moments.type.unit == "ns" else 1)
        fits[rows] = True
    if len(rest := np.flatnonzero(~fits)):
        ticks[rest], fits[rest] = _written(arrow.pick(texts, rest), column, order)
    return arrow.from_numpy(ticks).cast(pa.timestamp("us")) if fits.all() else None, fits


def _written(texts: pa.Array, column: str, order: str | None) -> tuple[Ints, Mask]:
    fields = pc.extract_regex(pc.utf8_lower(texts), _WRITTEN)
    matched = arrow.to_numpy(fields.is_valid())
    cells = dict(zip((field.name for field in fields.type), fields.flatten(), strict=True))
    a, b, c, hour, minute, second = (
        _number(cells[name]) for name in ("a", "b", "c", "hour", "minute", "second")
    )
    hour = np.where(arrow.matches(cells["half"], "[ap]m"), hour % 12, hour)
    hour += 12 * arrow.matches(cells["half"], "pm")
    clock = np.rint(((hour * 60 + minute) * 60 + second) * 1e6).astype(np.int64)
    matched = matched & (hour < 24) & (minute < 60) & arrow.matches(cells["c"], r"\d\d?|\d{4}")

    year_first = arrow.matches(cells["a"], r"\d{4}")
    month_leads, month_follows = (arrow.matches(cells[name], "[a-z]+") for name in "ab")
    year = np.where(year_first, a, np.where(c < 69, c + 2000, np.where(c < 100, c + 1900, c)))

    def reading(day_first: bool) -> tuple[Ints, Mask]:
        swapped = month_leads | ~(month_follows | day_first)
        month = np.where(swapped & ~year_first, a, b)
        return _days(year, month, np.where(year_first, c, np.where(swapped, b, a)))

    if order is None and arrow.matches(cells["gap"], r"\. ?")[matched].all():
        order = "day-first"  # as everyone has it who writes dates with dots
    readings = [reading(order == "day-first")] if order else [reading(True), reading(False)]
    valid = [(days, real) for days, real in readings if real[matched].all()]
    if len(valid) == 2 and (differ := matched & (valid[0][0] != valid[1][0])).any():
        raise StratifyError(
            f"The dates in {quoted(column)} are ambiguous: in "
            f"{quoted(texts[int(differ.argmax())])} "
            "the day or the month could come first. Set `dates` to day-first or month-first."
        )
    days, real = max(readings, key=lambda each: int(each[1].sum()))
    return days * 86_400_000_000 + clock, matched & real


def _number(texts: pa.Array) -> Ints:
    """Digits or a month's name as a number, and 0 for nothing."""
    numbers = np.zeros(len(texts))
    digits, names = arrow.matches(texts, r"[\d.]+"), arrow.matches(texts, "[a-z]+")
    numbers[digits] = arrow.to_numpy(arrow.pick(texts, digits).cast(pa.float64()))
    short = pc.utf8_slice_codeunits(arrow.pick(texts, names), 0, 3).cast(pa.string())
    numbers[names] = arrow.to_numpy(pc.index_in(short, arrow.texts(_MONTHS))) + 1
    return numbers


def _days(year: Ints, month: Ints, day: Ints) -> tuple[Ints, Mask]:
    """Days since 1970, and whether there is such a day."""
    months = ((year - 1970) * 12 + month - 1).astype(np.int64).astype("datetime64[M]")
    days = months.astype("datetime64[D]") + (day - 1).astype("timedelta64[D]")
    return days.view(np.int64), (month >= 1) & (month <= 12) & (days.astype(months.dtype) == months)
