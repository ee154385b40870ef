"""Options as people give them, in Python or as text, brought to one form and checked."""

import codecs
import math
import re
from collections.abc import Iterable, Mapping
from datetime import UTC, date, datetime
from itertools import pairwise
from numbers import Integral
from typing import Any

from ..core import limits

DEFAULT_SIZES: dict[str, Any] = {"train": 0.8, "test": 0.2}
OPERATORS = ("==", "!=", "<=", ">=", "<", ">", "in", "not in")


def _is_many(value: Any) -> bool:
    return isinstance(value, Iterable) and not isinstance(value, str)


def columns(value: Any) -> list[str]:
    if value is None:
        return []
    if isinstance(value, set | frozenset):
        value = sorted(value)
    if hasattr(value, "shape") and not hasattr(value, "get_loc") and len(value) > limits.COLUMNS:
        raise ValueError("`by` and `key` take column names, not a column's values.")
    names = [str(name) for name in (value if _is_many(value) else [value])]
    if len(set(names)) < len(names):
        raise ValueError("`by` and `key` take column names, each once. Remove the repeats.")
    return names


def sizes(value: Any) -> dict[str, Any]:
    if value is None:
        return dict(DEFAULT_SIZES)
    pairs: list[Any] = []
    if isinstance(value, str):
        pairs = [[side.strip() for side in item.split("=")] for item in value.split(",")]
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
    _check_total(list(parts.values()))
    return parts


def _part_name(name: Any) -> str:
    if not isinstance(name, str) or not re.fullmatch(r"[^\W_]([\w. -]{0,58}\w)?", name):
        raise ValueError(
            f"The part name {name!r} cannot be a file name. Use up to 60 letters, digits, "
            "'_', '-' and '.', beginning with a letter or digit."
        )
    return name


def _size(name: str, size: Any) -> int | float | str:
    if size == "rest":
        return "rest"
    try:
        number = float(size)
    except (TypeError, ValueError):
        number = math.nan
    if 0 < number < 1:
        return number
    if number >= 1 and number.is_integer():
        return int(number)
    raise ValueError(
        f"The size of {name!r} is {size!r}. Give a share between 0 and 1, a row count, or 'rest'."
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
    """A count, edges, or a mapping. As text: `10`, `0,1.5,inf`, or `price=0,5,9;age=4`."""
    if isinstance(value, str) and "=" in value:
        value = dict(item.rpartition("=")[::2] for item in value.split(";"))
    if isinstance(value, Mapping):
        return {str(column): _count_or_edges(each) for column, each in value.items()}
    return _count_or_edges(value)


def _count_or_edges(value: Any) -> int | list[float]:
    if isinstance(value, str):
        value = int(value) if value.strip().isdecimal() else value.split(",")
    if isinstance(value, Integral):
        if not 1 <= int(value) <= limits.BINS:
            raise ValueError(f"`bins` is {value}. Ask for 1 to {limits.BINS:,} bins.")
        return int(value)
    edges = [_edge(edge) for edge in value] if _is_many(value) else []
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
    except (TypeError, ValueError):
        try:
            return _moment(edge).timestamp()
        except ValueError:
            raise ValueError(
                f"The edge {edge!r} in `bins` is neither a number nor a date like 2025-01-31."
            ) from None


def _moment(value: Any) -> datetime:
    """A time written the ISO way. One without a zone counts as UTC."""
    parsed = datetime.fromisoformat(str(value).strip())
    return parsed if parsed.tzinfo else parsed.replace(tzinfo=UTC)


def conditions(value: Any) -> list[tuple[str, str, Any]]:
    if value is None:
        return []
    alone = not _is_many(value) or (len(value) == 3 and value[1] in OPERATORS)
    return [_condition(each) for each in ([value] if alone else value)]


def _condition(given: Any) -> tuple[str, str, Any]:
    terms: Any = _terms(given) if isinstance(given, str) else given
    if not _is_many(terms) or len(terms) != 3 or terms[1] not in ("=", *OPERATORS):
        raise ValueError(
            f"Cannot read the condition {given!r}. Write one column, operator and value to each, "
            f"as in 'price > 340000'. The operators are {', '.join(OPERATORS)}."
        )
    column, operator, operand = terms
    if operator.endswith("in"):
        operands = operand if _is_many(operand) else [operand]
        return str(column), operator, sorted(map(_plain, operands), key=str)
    if _is_many(operand):
        raise ValueError(f"The condition {given!r} compares with several values. Use 'in'.")
    return str(column), "==" if operator == "=" else operator, _plain(operand)


def _terms(text: str) -> tuple[str, str, Any] | None:
    found = re.fullmatch(r"(.+?)(==|!=|<=|>=|<|>|=)(.+)", text) or re.fullmatch(
        r"(.+?) (not in|in) (.+)", text
    )
    if not found or re.fullmatch(r"\s*[^\s'\"][^'\"]*[<>=].*|[<>=].*", found[3]):
        return None
    column, operator, operand = found.groups()
    if operator.endswith("in"):
        return _bare(column), operator, [_bare(v) for v in operand.strip(" ()[]").split(",")]
    return _bare(column), operator, None if operand.strip() == "null" else _bare(operand)


def _bare(text: str) -> str:
    return re.sub(r"""^(['"`])(.*)\1$""", r"\2", text.strip())


def _plain(value: Any) -> Any:
    """A value as JSON holds it, so that a condition is the same after it is stored."""
    if isinstance(value, date):
        return value.isoformat()
    if value is None or type(value) in (str, int, bool):
        return value
    return str(value)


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
