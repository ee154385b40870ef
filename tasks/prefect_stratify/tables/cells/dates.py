"""Dates and times as people write them. Arrow parses them; this only says in which layout."""

from collections.abc import Iterator
from datetime import UTC, datetime, timedelta

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ...core import arrow
from ...core.arrays import Ints, Mask
from ...core.errors import StratifyError, quoted

_LEAP_YEAR = r"(\d\d(0[48]|[2468][048]|[13579][26])|([02468][048]|[13579][26])00)"
_DAY = (
    r"(\d{4}-((0[1-9]|1[0-2])-(0[1-9]|1\d|2[0-8])|(0[13-9]|1[0-2])-(29|30)|(0[13578]|1[02])-31)"
    rf"|{_LEAP_YEAR}-02-29)"
)
_CLOCK = r"[T ]([01]\d|2[0-3]):[0-5]\d(:[0-5]\d(\.\d{1,%d})?)?"
_ZONE = r"(Z|[-+]([01]\d|2[0-3])(:?[0-5]\d)?)"

_WRITTEN = (
    r"^(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?(?P<day>.*?)"
    r"(?:[t, ]+(?P<clock>\d\d?:\d\d(?::\d\d)?)(?P<fraction>\.\d+)? ?(?P<half>[ap]m)?"
    r" ?(?:z|utc|gmt)? ?(?P<zone>[-+]\d\d:?\d\d)?)?$"
)
# How a day looks, and its layouts with the day first and with the month first. Where the year is
# short, only slashes or padding tell a date from a code such as 1.2.10.
_GAP, _NAME, _NTH = "[-/., ]+", "[a-z]{3,9}", r"\d\d?(st|nd|rd|th)?"
_SHORT = rf"\d\d?/\d\d?/\d\d|\d\d{_GAP}\d\d{_GAP}\d\d"
_LAYOUTS = {
    rf"\d{{4}}{_GAP}\d\d?{_GAP}\d\d?": ("%Y %m %d",) * 2,
    rf"\d{{4}}{_GAP}{_NAME}{_GAP}{_NTH}": ("%Y %b %d",) * 2,
    rf"\d\d?{_GAP}\d\d?{_GAP}\d{{4}}": ("%d %m %Y", "%m %d %Y"),
    _SHORT: ("%d %m %y", "%m %d %y"),
    rf"{_NTH}{_GAP}{_NAME}{_GAP}\d{{4}}": ("%d %b %Y",) * 2,
    rf"{_NTH}{_GAP}{_NAME}{_GAP}\d\d": ("%d %b %y",) * 2,
    rf"{_NAME}{_GAP}{_NTH}{_GAP}\d{{4}}": ("%b %d %Y",) * 2,
    rf"{_NAME}{_GAP}{_NTH}{_GAP}\d\d": ("%b %d %y",) * 2,
}
_CLOCKS = {
    r"\d+:\d+": "%H:%M",
    r"\d+:\d+:\d+": "%H:%M:%S",
    r"\d+:\d+[ap]m": "%I:%M%p",
    r"\d+:\d+:\d+[ap]m": "%I:%M:%S%p",
}
_DAY_TICKS = 86_400_000_000


def iso_moments(texts: pa.Array) -> Iterator[tuple[Ints, pa.Array]]:
    """Find the positions and values of ISO dates or times among texts, a kind at a time."""
    left = np.arange(len(texts))
    for pattern, kind in (
        (f"{_DAY}({_CLOCK % 6})?", pa.timestamp("us")),
        (f"{_DAY}{_CLOCK % 6}{_ZONE}", pa.timestamp("us", "UTC")),
        (f"{_DAY}{_CLOCK % 9}", pa.timestamp("ns")),
        (f"{_DAY}{_CLOCK % 9}{_ZONE}", pa.timestamp("ns", "UTC")),
    ):
        found = arrow.matches(texts, pattern)
        if kind.unit == "ns":
            found &= arrow.matches(texts, r"(1[7-9]|2[01]).*")
        if found.any():
            yield left[found], arrow.pick(texts, found).cast(kind)
            left, texts = left[~found], arrow.pick(texts, ~found)
        if not len(left):
            return


def ticks_of(text: str, kind: pa.DataType) -> int:
    """Convert an ISO time to microseconds. Without a zone, it is in that of the column's type."""
    time = datetime.fromisoformat(text)
    ticks = (time.replace(tzinfo=time.tzinfo or UTC) - datetime.fromtimestamp(0, UTC)) // timedelta(
        microseconds=1
    )
    if time.tzinfo or not getattr(kind, "tz", None):
        return ticks
    local = arrow.from_numpy(np.array([ticks])).cast(pa.timestamp("us"))
    return int(
        arrow.to_numpy(
            pc.assume_timezone(local, kind.tz, ambiguous="earliest", nonexistent="latest")
        )[0]
    )


def read_dates(texts: pa.Array, column: str, order: str | None) -> tuple[pa.Array | None, Mask]:
    """Read texts as times if all of them are, and tell which of them are."""
    ticks, fits = np.zeros(len(texts), np.int64), np.zeros(len(texts), bool)
    for rows, moments in iso_moments(texts):
        ticks[rows] = arrow.to_numpy(moments) // (1000 if moments.type.unit == "ns" else 1)
        fits[rows] = True
    if len(rest := np.flatnonzero(~fits)):
        ticks[rest], fits[rest] = _written(arrow.pick(texts, rest), column, order)
    return arrow.from_numpy(ticks).cast(pa.timestamp("us")) if fits.all() else None, fits


def _written(texts: pa.Array, column: str, order: str | None) -> tuple[Ints, Mask]:
    found = pc.extract_regex(pc.utf8_lower(texts.cast(pa.string())), _WRITTEN)
    day, clock, fraction, half, zone = (
        pc.coalesce(each, arrow.text("")) for each in found.flatten()
    )
    days, clocks = day.dictionary_encode(), _glued(clock, half).dictionary_encode()
    midnights, dated = _days(days.dictionary, column, order)
    times, timed = _parsed(clocks.dictionary, clocks.dictionary, _CLOCKS)
    times, timed = times % _DAY_TICKS, timed | arrow.matches(clocks.dictionary, "")
    which_day, which_clock = arrow.to_numpy(days.indices), arrow.to_numpy(clocks.indices)

    seconds = arrow.to_numpy(_glued(arrow.text("0"), fraction).cast(pa.float64()))
    noon = _glued(arrow.text("1970-01-01 12:00"), zone)
    at_noon, zoned = _parsed(zone, noon, {"": "%Y-%m-%d %H:%M", ".+": "%Y-%m-%d %H:%M%z"})
    ticks = midnights[which_day] + times[which_clock] + np.rint(seconds * 1e6).astype(np.int64)
    return ticks + at_noon - _DAY_TICKS // 2, dated[which_day] & timed[which_clock] & zoned


def _days(texts: pa.Array, column: str, order: str | None) -> tuple[Ints, Mask]:
    spaced = pc.replace_substring_regex(texts, r"(\d)(?:st|nd|rd|th)|(sep)t\b", r"\1\2")
    spaced = pc.replace_substring_regex(spaced, _GAP, " ")
    readings = [
        _parsed(texts, spaced, {look: layouts[at] for look, layouts in _LAYOUTS.items()})
        for at in (0, 1)
    ]
    (by_day, day_fits), (by_month, month_fits) = readings
    if order is None and arrow.matches(texts, r"\d+\..*")[day_fits | month_fits].all():
        order = "day-first"  # as everyone has it who writes dates with dots
    if order:
        return readings[order == "month-first"]
    if (day_fits == month_fits).all() and (differ := day_fits & (by_day != by_month)).any():
        raise StratifyError(
            f"The dates in {quoted(column)} are ambiguous: in "
            f"{quoted(texts[int(differ.argmax())])} the day or the month could come first. "
            "Set `dates` to day-first or month-first."
        )
    return max(readings, key=lambda reading: int(reading[1].sum()))


def _parsed(looks: pa.Array, texts: pa.Array, layouts: dict[str, str]) -> tuple[Ints, Mask]:
    """Parse each text by the layout that it looks like.

    Give microseconds, and whether it is a time.
    """
    ticks, fits = np.zeros(len(texts), np.int64), np.zeros(len(texts), bool)
    for look, layout in layouts.items():
        if (rows := arrow.matches(looks, look)).any():
            moments = pc.strptime(arrow.pick(texts, rows), layout, "us", error_is_null=True)
            ticks[rows], fits[rows] = arrow.to_numpy(moments), arrow.to_numpy(moments.is_valid())
    return ticks, fits


def _glued(first: pa.Array | pa.Scalar, second: pa.Array) -> pa.Array:
    return pc.binary_join_element_wise(first, second, arrow.text(""))
