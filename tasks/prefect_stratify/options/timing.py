"""Sizes and gaps in time, and which parts are cut by it."""

import re
from collections.abc import Mapping
from datetime import date, datetime, timedelta
from typing import Any, NamedTuple

from ..core.errors import listed

Size = int | float | str
_ORDER = {"train": 0, "valid": 1, "val": 1, "validation": 1, "dev": 1, "test": 2}


class Plan(NamedTuple):
    drawn: dict[str, Size]  # from the rows before every cut
    cut: dict[str, Size]  # the earliest first


def seconds(text: str) -> float | None:
    """Count the seconds in a duration such as `30d`, `12h` or `2 weeks`."""
    if re.search(r"\d\s*m\b", text, re.IGNORECASE):
        raise ValueError(f"{text!r} could be minutes or months. Write 'min' or 'months'.")
    if len(text) > 50 or not re.search(r"\d\s*[a-zA-Z]+\b", text):
        return None
    from pytimeparse2 import parse  # only runs by time pay for it

    found = parse(text)
    return float(found) if isinstance(found, int | float) and 0 < found < 1e11 else None


def is_date(size: Size) -> bool:
    try:
        return isinstance(size, str) and "-" in size and bool(datetime.fromisoformat(size))
    except ValueError:
        return False


def in_time(size: Size) -> bool:
    return isinstance(size, str) and size != "rest"


def span(value: Any) -> str | None:
    """Write a duration or a date as text."""
    if getattr(getattr(value, "dtype", None), "kind", "") in ("m", "M"):  # NumPy's
        value = value.astype(f"{value.dtype.kind}8[us]").item()
    if isinstance(value, timedelta):
        value = (
            f"{value.days}d" if value == timedelta(value.days) else f"{value.total_seconds():f}s"
        )
    text = (
        value.isoformat()
        if isinstance(value, date)
        else value.strip()
        if isinstance(value, str)
        else ""
    )
    return text if is_date(text) or seconds(text) else None


def gap(value: Any) -> Any:
    """Read a duration, or a number for a column of numbers."""
    if value is None or value == timedelta(0) or re.fullmatch(r"0+\s*[a-z]+", str(value)):
        return None
    if (text := span(value)) and not is_date(text):
        return text
    try:
        if 0 <= (number := float(value)) < 1e19:
            return number or None
    except (TypeError, ValueError, OverflowError):
        pass
    raise ValueError(
        f"`gap` is {value!r:.80}. Give a duration such as '7d', or a number if times are numbers."
    )


def plan(sizes: Mapping[str, Size]) -> Plan:
    """Decide which parts are cut by time.

    If any size is a duration or a date, only those parts are cut. Otherwise all are.
    """
    cut = [name for name, size in sizes.items() if in_time(size)] or list(sizes)
    ranks = {name: _ORDER.get(name.casefold(), -1) for name in sizes}
    own = [ranks[name] for name in cut]
    if cut[1:] and (min(own) < 0 or len(set(own)) < len(own)):
        raise ValueError(
            f"The order in time of {listed(cut)} cannot be told. Name the parts that are cut by "
            "time train, valid (or val, validation, dev) and test."
        )
    drawn = {name: size for name, size in sizes.items() if name not in cut}
    if late := [name for name in drawn if ranks[name] > min(own) >= 0]:
        raise ValueError(
            f"{listed(late)} would be drawn at random from the rows before {listed(cut)}. "
            "Give it a duration or "
            "a date too."
        )
    return Plan(drawn, {name: sizes[name] for name in sorted(cut, key=ranks.__getitem__)})
