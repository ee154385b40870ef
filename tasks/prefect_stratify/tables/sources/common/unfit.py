"""Refusing the values that a database's driver cannot turn into Arrow's."""

import pyarrow as pa

from ....core import arrow
from ....core.errors import StratifyError, quoted

# Drivers give infinity, and what overflows, as a time further from today than any real one.
_FURTHEST_SECONDS = 200_000 * 365 * 86_400
_TICKS_A_SECOND = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}


def unfit(name: str, holds: str, cast: str = "CAST({} AS TEXT)") -> StratifyError:
    """Build the error for a column that cannot arrive whole, with the cast that would help."""
    return StratifyError(
        f"The column {quoted(name)} holds {holds}, which would not reach the parts unchanged. "
        f"Cast it in the query, as {cast.format(identifier(name))}, or leave it out."
    )


def identifier(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def checked(batch: pa.RecordBatch) -> pa.RecordBatch:
    """Return a batch whose values are all what their types say."""
    for name, column in zip(batch.schema.names, batch.columns, strict=True):
        for leaf in arrow.leaves(column):
            if leaf.type == pa.month_day_nano_interval():
                raise unfit(name, "intervals")
            if arrow.is_moment(leaf.type) and _is_endless(leaf):
                raise unfit(name, "infinity, or a date over 200,000 years away")
            try:
                leaf.validate(full=True)
            except pa.ArrowInvalid:
                if arrow.is_text(leaf.type):
                    raise unfit(name, "text that is not UTF-8", "CAST({} AS BLOB)") from None
                what = "the time 24:00" if pa.types.is_time(leaf.type) else "over 38 digits"
                raise unfit(name, what) from None
    return batch


def _is_endless(times: pa.Array) -> bool:
    if times.type == pa.date32():
        return arrow.largest_size(times.view(pa.int32())) * 86_400 > _FURTHEST_SECONDS
    furthest = _FURTHEST_SECONDS * _TICKS_A_SECOND[getattr(times.type, "unit", "ms")]
    return arrow.largest_size(times.view(pa.int64())) >= min(furthest, 2**63 - 1)
