"""Which rows meet the `where` conditions. A condition is compared, never evaluated."""

import operator
from contextlib import suppress
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..core import arrow
from ..core.arrays import Mask, gather
from ..core.errors import StratifyError, listed, quoted, storable
from ..tables.cells import BOOLEANS, read_booleans, ticks_of
from .targets import Deciding

_ORDERINGS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}


def meeting(name: str, sign: str, operand: Any, deciding: Deciding, kind: pa.DataType) -> Mask:
    """Find the rows that meet a condition. A missing value meets no condition but `== null`."""
    ordering = sign in _ORDERINGS
    if ordering and getattr(kind, "ordered", False):
        raise StratifyError(
            f"`where` does not rank the categories of {quoted(name)}. List them with 'in'."
        )
    column = deciding.column(name, None, ordered=ordering, strict=ordering)
    held, operands = column.values, operand if isinstance(operand, list) else [operand]
    if arrow.is_text(held.type) and (flags := read_booleans(held)) is not None:
        held = flags
    values, present = _comparable(held), arrow.to_numpy(held.is_valid())
    given = [_operand(name, each, held.type, ordering) for each in operands if each is not None]
    if arrow.is_text(held.type) and not ordering:
        _refuse_other_case(name, held, given)
    if ordering:
        met = _ORDERINGS[sign](values, given[0]) if given else np.zeros(len(values), bool)
    else:
        met = np.isin(values, given) == (sign in ("==", "in"))
        asked = [each for each in operands if each is not None]
        held_too = np.isin(given, values[present]).tolist() if given else list[bool]()
        if unmatched := [each for each, found in zip(asked, held_too, strict=True) if not found]:
            # Leaving out a value that is not there is more often meant than keeping one is.
            (deciding.warnings if sign in ("==", "in") else deciding.notes).append(
                f"In `where`, {listed(unmatched)} {'match' if unmatched[1:] else 'matches'} no row "
                f"of {quoted(name)}. Check the spelling."
            )
    missing = sign in ("==", "in") and None in operands
    return gather(np.append(np.where(present, met, missing), missing), column.codes)


def _refuse_other_case(name: str, held: pa.Array, given: list[str]) -> None:
    asked = arrow.texts(given).cast(held.type)
    absent = asked.filter(pc.invert(pc.is_in(asked, held)))
    places = pc.index_in(pc.utf8_lower(absent), pc.utf8_lower(held))
    for at in np.flatnonzero(arrow.to_numpy(places.is_valid()))[:1]:
        raise StratifyError(
            f"`where` compares {quoted(name)} with {quoted(absent[at])}, but the column has "
            f"{quoted(held[places[at].as_py()])}. Spell it that way."
        )


def _comparable(values: pa.Array) -> Any:
    if arrow.is_moment(values.type):
        return arrow.to_numpy(values.cast(pa.timestamp("us"), safe=False))
    if pa.types.is_duration(values.type):
        return arrow.to_numpy(values.cast(pa.duration("us"), safe=False))
    if arrow.is_number(values.type) or values.type == pa.bool_():
        return arrow.to_numpy(values)
    return np.array(values.cast(pa.large_string()).to_pylist(), dtype=np.dtypes.StringDType())


def _operand(name: str, given: Any, kind: pa.DataType, ordering: bool) -> Any:
    text = storable(str(given).strip())
    with suppress(ValueError, KeyError, OverflowError):
        if arrow.is_moment(kind):
            return ticks_of(text, kind)
        if pa.types.is_duration(kind):
            import pandas as pd  # slow to import

            return pd.Timedelta(text).value // 1000
        if kind == pa.bool_():
            return {**BOOLEANS, "1": True, "0": False}[text.lower()]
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
