"""Which rows meet the `where` conditions. A condition is compared, never evaluated."""

import operator
from contextlib import suppress
from datetime import datetime
from typing import Any

import numpy as np
import pyarrow as pa

from ...core import arrow
from ...core.arrays import Mask, gather
from ...core.errors import StratifyError, quoted
from ...options import Reading
from .column import Chunk, join
from .targets import alike, interpret

_ORDERINGS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}


def meeting(
    name: str, sign: str, operand: Any, chunks: list[Chunk], kind: pa.DataType, reading: Reading
) -> Mask:
    """A missing value meets no condition but `== null`."""
    if any(chunk.lengths is not None for chunk in chunks):
        raise StratifyError(
            f"`where` cannot compare {quoted(name)}, a column of lists. Use another."
        )
    ordering = sign in _ORDERINGS
    if ordering and getattr(kind, "ordered", False):
        raise StratifyError(
            f"`where` does not rank the categories of {quoted(name)}. List them with 'in'."
        )
    column = join(alike(name, chunks, reading))
    column = interpret(name, column, reading, ordered=ordering, strict=ordering)
    operands = operand if isinstance(operand, list) else [operand]
    values = _comparable(column.values)
    given = [
        _operand(name, each, column.values.type, ordering) for each in operands if each is not None
    ]
    if ordering:
        met = _ORDERINGS[sign](values, given[0]) if given else np.zeros(len(values), bool)
    else:
        met = np.isin(values, given) == (sign in ("==", "in"))
    return gather(np.append(met, sign in ("==", "in") and None in operands), column.codes)


def _comparable(values: pa.Array) -> Any:
    if arrow.is_moment(values.type):
        return arrow.to_numpy(values.cast(pa.timestamp("us"), safe=False))
    if pa.types.is_duration(values.type):
        return arrow.to_numpy(values.cast(pa.duration("us"), safe=False))
    if arrow.is_number(values.type) or values.type == pa.bool_():
        return arrow.to_numpy(values)
    return np.array(values.cast(pa.large_string()).to_pylist(), dtype=np.dtypes.StringDType())


def _operand(name: str, given: Any, kind: pa.DataType, ordering: bool) -> Any:
    import pandas as pd  # only runs with a condition pay for it

    text = str(given).strip()
    with suppress(ValueError, KeyError):
        if arrow.is_moment(kind):
            # A time without a zone is the column's local time.
            time = pd.Timestamp(datetime.fromisoformat(text))
            if not time.tz:
                time = time.tz_localize(getattr(kind, "tz", None) or "UTC")
            return round(time.timestamp() * 1e6)
        if pa.types.is_duration(kind):
            return pd.Timedelta(text).value // 1000
        if kind == pa.bool_():
            return {"true": True, "1": True, "false": False, "0": False}[text.lower()]
        if pa.types.is_integer(kind) and text.lstrip("+-").isdecimal():
            return int(text)
        if arrow.is_number(kind):
            return np.float32(text) if kind == pa.float32() else float(text)
        # As text, "9" is greater than "10".
        if not (ordering and text.lstrip("+-").replace(".", "", 1).isdecimal()):
            return text
    held = "text" if arrow.is_text(kind) else "dates" if arrow.is_moment(kind) else f"{kind} values"
    raise StratifyError(
        f"`where` compares {quoted(name)}, which holds {held}, with {quoted(text)}. "
        "Give a value of the column's kind, and write dates like 2025-01-31."
    )
