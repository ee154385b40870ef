"""The `time` column: a number for each row, and what those numbers mean."""

from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from typing import Any

import numpy as np
import pyarrow as pa

from ..core import arrow
from ..core.arrays import Ints, Mask, gather
from ..core.errors import StratifyError, quoted
from ..options import timing
from ..tables.cells import ticks_of
from .column import Coded, compact
from .targets import Deciding, alike


@dataclass(frozen=True)
class Times:
    column: str
    values: Ints  # ticks, or the numbers themselves
    kind: pa.DataType

    @property
    def per_second(self) -> int | None:
        """None if they are numbers."""
        if pa.types.is_duration(self.kind) or arrow.is_moment(self.kind):
            return 10**9 if getattr(self.kind, "unit", "") == "ns" else 10**6
        return None

    def length(self, given: str | float, option: str) -> Any:
        """Express a duration in the unit of the values."""
        if isinstance(given, str) != bool(self.per_second):
            remedy = (
                "a duration such as '7d'"
                if self.per_second
                else "a number, or make it a column of dates"
            )
            raise self._unfit(option, given, remedy)
        if isinstance(given, str):
            return round((timing.seconds(given) or 0) * (self.per_second or 1))
        return int(given) if self.values.dtype.kind == "i" else given

    def moment(self, given: str, option: str) -> int:
        if not (self.per_second and arrow.is_moment(self.kind)):
            raise self._unfit(option, given, "a share or a count of rows")
        return ticks_of(given, self.kind) * (self.per_second // 10**6)

    def stored(self, value: Any) -> Any:
        """Convert a time to the history's unit, which does not depend on the column's."""
        return value * (10**9 // self.per_second) if self.per_second else value

    def restored(self, value: Any) -> Any:
        return -(-value // (10**9 // self.per_second)) if self.per_second else value

    def spell(self, value: Any) -> str:
        if not self.per_second:
            return f"{value:.15g}" if self.values.dtype.kind == "f" else str(int(value))
        elapsed = timedelta(microseconds=int(value) // (self.per_second // 10**6))
        if not arrow.is_moment(self.kind):
            return str(elapsed)
        try:
            moment = datetime.fromtimestamp(0, UTC) + elapsed
        except OverflowError:
            return f"{elapsed.days:,} days from 1970"
        text = moment.replace(tzinfo=None).isoformat(" ", "seconds")
        return f"{text} UTC" if getattr(self.kind, "tz", None) else text.removesuffix(" 00:00:00")

    def _unfit(self, option: str, given: object, remedy: str) -> StratifyError:
        held = "times" if self.per_second else "numbers"
        return StratifyError(
            f"`{option}` has {quoted(given)}, but {quoted(self.column)} holds {held}. "
            f"Give {remedy}."
        )


def kept_time(array: pa.Array, name: str) -> Coded:
    """Keep a batch's times.

    Most text is ISO, which is quicker to parse here than to pool and sort.
    """
    if (
        arrow.is_text(array.type)
        and len(array)
        and arrow.matches(arrow.plain(array[:1]), r"\d{4}-\d\d-\d\d([ T][\d:.]+)?")[0]
    ):
        with suppress(pa.ArrowInvalid):
            array = array.cast(pa.timestamp("us"))
    plain = (
        arrow.is_moment(array.type) or pa.types.is_integer(array.type) or array.type == pa.float64()
    )
    return Coded(array, len(array)) if plain else compact(array, name, sparse=False)


def times_of(
    name: str, batches: list[Coded], deciding: Deciding, kept: Mask | None
) -> tuple[Times, Ints]:
    """Also gives the rows whose time is missing."""
    kinds = {batch.values.type for batch in batches}
    if all(batch.codes is None and batch.lengths is None for batch in batches) and not any(
        map(arrow.is_text, kinds)
    ):
        array = pa.concat_arrays([batch.values for batch in alike(name, batches, deciding.reading)])
        array, codes = array if kept is None else arrow.pick(array, kept), None
    else:
        if len(kinds) > 1 and any(map(arrow.is_text, kinds)):  # so that all is read by one rule
            batches = [replace(each, values=each.values.cast(pa.string())) for each in batches]
        column = replace(deciding, batches={name: batches}).column(
            name, kept, ordered=True, strict=True
        )
        array, codes = column.values, column.codes
    kind = array.type
    if arrow.is_moment(kind) and getattr(kind, "unit", "") != "ns":
        array = array.cast(pa.timestamp("us", getattr(kind, "tz", None)))
    elif pa.types.is_duration(kind) and kind.unit != "ns":
        array = array.cast(pa.duration("us"))
    elif len(array) and not (
        arrow.is_number(kind) or arrow.is_moment(kind) or pa.types.is_duration(kind)
    ):
        raise StratifyError(
            f"`time` names {quoted(name)}, which holds values such as {quoted(array[-1])}. "
            "Use a column of dates, times or numbers."
        )
    values = arrow.to_numpy(array) if len(array) else np.zeros(0)
    values = values.astype(np.float64 if values.dtype.kind == "f" else np.int64, copy=False)
    missing = ~np.isfinite(values) if values.dtype.kind == "f" else np.zeros(len(values), bool)
    if array.null_count:
        missing |= arrow.to_numpy(array.is_null())
    if codes is not None:
        values, missing = gather(values, codes), gather(np.append(missing, True), codes)
    return Times(name, values, kind), np.flatnonzero(missing)
