"""What every table in memory offers: its columns in Arrow, one at a time and only on demand."""

import threading
from abc import ABC, abstractmethod
from collections.abc import Sequence
from datetime import datetime
from itertools import repeat
from numbers import Number
from typing import Any

import numpy as np
import pyarrow as pa

from ...core.arrays import Ints
from ...core.errors import StratifyError, quoted, storable
from ..columns import check_header, refuse_unwritable


class Frame(ABC):
    """Work is put off until it is asked for, so `native` must not see later edits."""

    categorical: Sequence[str] = ()  # columns of classes that Arrow's types do not show as such
    lists_categories = False  # whether a column's categories, in their order, are part of its type

    def __init__(self, native: Any, names: list[str]) -> None:
        check_header(names, "The table")
        self.native, self.names = native, names
        self._columns: dict[str, pa.ChunkedArray] = {}
        self._changed: list[str] = []
        self._lock = threading.Lock()

    def __len__(self) -> int:
        return len(self.native)

    def __reduce__(self) -> tuple[type, tuple[Any]]:
        return type(self), (self.native,)

    @abstractmethod
    def column(self, name: str) -> Any:
        """Get a column in the library's own form."""

    @abstractmethod
    def take(self, rows: Ints) -> Any:
        """Take some rows, in rising order, as the same kind of table."""

    def notes(self) -> dict[bytes, bytes] | None:
        return None

    def arrow(self, names: list[str]) -> pa.Table:
        with self._lock:
            for name in names:
                if name not in self._columns:
                    self._columns[name], unchanged = to_arrow(self.column(name))
                    self._changed += [] if unchanged else [name]
        return pa.Table.from_arrays([self._columns[name] for name in names], names=names)

    def schema(self, *, strict: bool = True) -> pa.Schema:
        """Give every column, and what Parquet keeps beside the rows."""
        schema = self.arrow(self.names).schema
        if self._changed and not strict:
            return schema
        if self._changed:
            raise StratifyError(
                f"The column {quoted(self._changed[0])} mixes kinds of value, or has a kind that "
                "files cannot hold. Give it one plain type, such as valid text."
            )
        refuse_unwritable(schema)
        return schema.with_metadata(self.notes() or {})


def to_arrow(values: Any, *, nan_is_missing: bool = True) -> tuple[pa.ChunkedArray, bool]:
    """Convert a sequence to Arrow, and tell whether it is unchanged: mixed values become text."""
    given = plain(values)
    try:
        values = given.to_arrow() if hasattr(given, "to_arrow") else given
        if not isinstance(values, pa.Array | pa.ChunkedArray):
            values = pa.array(given, from_pandas=nan_is_missing)
            if getattr(given, "dtype", object) == object and _altered(given, values.type):  # noqa: E721
                raise TypeError
    except (pa.ArrowException, OverflowError, TypeError, UnicodeError):
        import pandas as pd

        objects = pd.Series(given.to_list() if hasattr(given, "to_list") else given, dtype=object)
        texts = list(map(storable, map(str, objects)))
        return pa.chunked_array([pa.array(texts, pa.string(), objects.isna().to_numpy())]), False
    return values if isinstance(values, pa.ChunkedArray) else pa.chunked_array([values]), True


def _altered(objects: Any, kind: pa.DataType) -> bool:
    """Arrow takes the first object's type, and bends later ones to it without a word."""
    if not (pa.types.is_temporal(kind) or pa.types.is_floating(kind)):
        return False
    if pa.types.is_floating(kind):
        return not {bool, np.bool_}.isdisjoint(map(type, objects))
    import pandas as pd

    present = pd.Series(objects, dtype=object).dropna()
    types = set(map(type, present))
    if len({issubclass(each, datetime) for each in types}) > 1 or any(
        issubclass(each, Number) for each in types - {np.timedelta64}
    ):
        return True

    def held(name: str) -> set[bool]:
        return set(map(bool, map(getattr, present, repeat(name), repeat(None))))

    zoned = {bool(getattr(kind, "tz", None))}
    too_fine = getattr(kind, "unit", "") == "us" and True in held("nanosecond") | held(
        "nanoseconds"
    )
    return too_fine or held("tzinfo") != zoned


def plain(values: Any) -> Any:
    """pandas' sparse columns as dense ones, and the intervals of `cut` by their names."""
    kind = getattr(values, "dtype", None)
    if hasattr(kind, "fill_value"):
        return np.asarray(values)
    if hasattr(getattr(kind, "categories", None), "closed"):
        return getattr(values, "cat", values).rename_categories(str)
    return values
