"""Options as people give them, in Python or as text, brought to one form and checked."""

import codecs
import json
import math
import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from datetime import UTC, datetime
from itertools import pairwise
from numbers import Integral
from typing import Any

from ..core import limits
from . import timing

DEFAULT_SIZES: dict[str, Any] = {"train": 0.8, "test": 0.2}


def is_many(value: Any) -> bool:
    return isinstance(value, Iterable) and not isinstance(value, str)


def _from_json(value: Any) -> Any:
    """Parse a list or mapping that was typed as text."""
    if isinstance(value, str) and value.lstrip().startswith(("[", "{")):
        with suppress(ValueError, RecursionError):
            return json.loads(value)
    return value


def columns(value: Any) -> list[str]:
    if isinstance(value, str) and value.startswith('["'):
        value = _from_json(value)
    if value is None:
        return []
    if isinstance(value, set | frozenset):
        value = sorted(value)
    if hasattr(value, "shape") and not hasattr(value, "get_loc") and len(value) > limits.COLUMNS:
        raise ValueError("`by` and `key` take column names, not a column's values.")
    names = [str(name) for name in (value if is_many(value) else [value])]
    if len(set(names)) < len(names):
        raise ValueError("`by` and `key` take column names, each once. Remove the repeats.")
    return names


def sizes(value: Any) -> dict[str, Any]:
    if value is None:
        return dict(DEFAULT_SIZES)
    pairs: list[Any] = []
    value = _from_json(value)
    if isinstance(value, str):
        pairs = [[side.strip() for side in item.split("=")] for item in _items(value, ",;")]
    elif isinstance(value, Mapping):
        pairs = list(value.items())
    if len(pairs) < 2 or any(len(pair) != 2 for pair in pairs):
        raise ValueError(
            f"`sizes` must name two parts or more, as in train=0.8,test=0.2; it is {value!r}."
        )
    if len(pairs) > limits.PARTS:
        raise ValueError(f"`sizes` has {len(pairs):,} parts. Ask for at most {limits.PARTS}.")
    parts = {_part_name(name): _size(name, size) for name, size in pairs}
    if len({name.casefold() for name in parts}) < len(pairs):
        raise ValueError("`sizes` names a part twice (case aside). Give each part its own name.")
    drawn = [name for name, size in parts.items() if not timing.in_time(size)]
    if len(drawn) == 1 and parts[drawn[0]] == 1:  # the whole of the older rows
        parts[drawn[0]] = "rest"
    _check_total([parts[name] for name in drawn])
    return parts


def _items(text: str, separators: str) -> list[str]:
    return [item for item in re.split(f"[{separators}\n]", text) if item.strip()]


def _part_name(name: Any) -> str:
    if not isinstance(name, str) or not re.fullmatch(r"[^\W_]([\w. -]{0,58}\w)?", name):
        raise ValueError(
            f"The part name {name!r} cannot be a file name. Use up to 60 letters, digits, "
            "'_', '-' and '.', beginning with a letter or digit."
        )
    return name


def _size(name: str, size: Any) -> int | float | str:
    if span := "rest" if str(size) == "rest" else timing.span(size):
        return span
    try:
        number = float(size)
    except (TypeError, ValueError, OverflowError):
        number = math.nan
    if 0 < number < 1:
        return number
    if 1 <= number <= limits.ROWS and number.is_integer():
        return int(number)
    raise ValueError(
        f"The size of {name!r} is {size!r}. Give a share between 0 and 1, a row count, "
        "'rest', a duration such as '30d', or a date such as '2025-06-01'."
    )


def _check_total(given: list[Any]) -> None:
    numbers = [size for size in given if size != "rest"]
    rests = len(given) - len(numbers)
    if rests > 1:
        raise ValueError("Only one of the `sizes` can be 'rest'. Give the others a size.")
    if len({type(size) for size in numbers}) > 1:
        raise ValueError(
            "`sizes` mixes shares and row counts. Use one kind, with 'rest' if need be."
        )
    total = sum(numbers)
    if isinstance(total, float) and (total > 1 - 1e-9 if rests else abs(total - 1) > 1e-6):
        goal = "less than 1, to leave a rest" if rests else "1, or call one part 'rest'"
        raise ValueError(f"The shares in `sizes` sum to {total:.6g}. Make them sum to {goal}.")


def bins(value: Any) -> Any:
    """Read a count, edges, or a mapping. As text: `10`, `0,1.5,inf`, or `price=0,5,9;age=4`."""
    if isinstance(value := _from_json(value), str) and "=" in value:
        pairs = (item.rpartition("=") for item in _items(value, ";"))
        value = {column.strip(): each for column, _, each in pairs}
    if isinstance(value, Mapping):
        return {str(column): _count_or_edges(each) for column, each in value.items()}
    return _count_or_edges(value)


def _count_or_edges(value: Any) -> int | list[float]:
    if isinstance(value, str):
        whole = re.fullmatch(r"\s*\d{1,9}\s*", value)
        value = int(value) if whole else _items(value.strip().strip("[]()"), ",")
    if isinstance(value, Integral):
        if not 1 <= int(value) <= limits.BINS:
            raise ValueError(f"`bins` is {value}. Ask for 1 to {limits.BINS:,} bins.")
        return int(value)
    edges = [_edge(edge) for edge in value] if is_many(value) else []
    if not 2 <= len(edges) <= limits.BINS + 1:
        raise ValueError(f"`bins` must be a count, or 2 to {limits.BINS + 1:,} edges.")
    for low, high in pairwise(edges):
        if not low < high:
            raise ValueError(
                f"The edges in `bins` must rise, but {high:g} follows {low:g}. Sort them."
            )
    return edges


def _edge(edge: Any) -> float:
    try:
        return float(edge)
    except (TypeError, ValueError, OverflowError):
        try:
            return _moment(edge).timestamp()
        except (ValueError, OverflowError):
            raise ValueError(
                f"The edge {edge!r} in `bins` is neither a number nor a date like 2025-01-31."
            ) from None


def _moment(value: Any) -> datetime:
    """Read a time written the ISO way. One without a zone counts as UTC."""
    parsed = datetime.fromisoformat(str(value).strip())
    return parsed if parsed.tzinfo else parsed.replace(tzinfo=UTC)


def delimiter(value: Any) -> Any:
    value = "\t" if value in ("tab", r"\t") else value
    if isinstance(value, str) and (len(value.encode()) != 1 or value in '"\r\n'):
        raise ValueError(f"`delimiter` is {value!r}. Give one plain character, or 'tab'.")
    return value


def encoding(value: Any) -> Any:
    if not isinstance(value, str):
        return value
    try:
        "a".encode(value)
    except LookupError:
        raise ValueError(f"There is no encoding {value!r}. Try utf-8, utf-16 or cp1252.") from None
    return codecs.lookup(value).name
