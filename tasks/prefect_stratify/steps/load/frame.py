"""A pandas, pyarrow or polars table, turned into Arrow one column at a time and only on demand."""

import sys
import threading
from datetime import datetime
from typing import Any

import numpy as np
import pyarrow as pa

from ...core import arrow
from ...core.arrays import Ints
from ...core.errors import StratifyError
from .names import check_header


def is_frame(value: object) -> bool:
    kinds = (("pandas", "DataFrame"), ("polars", "DataFrame"), ("pyarrow", "Table"))
    return any(isinstance(value, getattr(sys.modules.get(home), name, ())) for home, name in kinds)


def to_arrow(values: Any) -> tuple[pa.ChunkedArray, bool]:
    """A sequence in Arrow, and whether it is unchanged: mixed values become text."""
    given = _storable(values)
    try:
        values = given.to_arrow() if hasattr(given, "to_arrow") else given
        if not isinstance(values, pa.Array | pa.ChunkedArray):
            values = pa.array(given, from_pandas=True)
            # Arrow takes the first value's type, and would drop later times of day.
            if values.type == pa.date32() and any(
                issubclass(t, datetime) for t in set(map(type, given))
            ):
                raise TypeError
    except (pa.ArrowException, OverflowError, TypeError):
        import pandas as pd

        objects = pd.Series(given.to_list() if hasattr(given, "to_list") else given, dtype=object)
        return to_arrow(objects.map(str, na_action="ignore").to_numpy())[0], False
    return values if isinstance(values, pa.ChunkedArray) else pa.chunked_array([values]), True


def _storable(values: Any) -> Any:
    """pandas' sparse columns as dense ones, and the intervals of `cut` by their names."""
    kind = getattr(values, "dtype", None)
    if hasattr(kind, "fill_value"):
        return np.asarray(values)
    if hasattr(getattr(kind, "categories", None), "closed"):
        return getattr(values, "cat", values).rename_categories(str)
    return values


class Frame:
    def __init__(self, native: Any) -> None:
        self._pandas = hasattr(native, "iloc")
        # Work is put off until it is asked for, and must not see edits made in the meantime.
        if self._pandas:
            native = native.copy(deep=sys.modules["pandas"].__version__.startswith("2."))
        self.native = native.clone() if hasattr(native, "clone") else native
        self._labels = native.column_names if isinstance(native, pa.Table) else list(native.columns)
        self.names = [str(label) for label in self._labels]
        check_header(self.names, "The table")
        self._at = {name: at for at, name in enumerate(self.names)}
        self._levels = self._index_levels() if self._pandas else {}
        self.names += self._levels
        self._columns: dict[str, pa.ChunkedArray] = {}
        self._lock = threading.Lock()
        self._changed: list[str] = []

    def __len__(self) -> int:
        return len(self.native)

    def __reduce__(self) -> tuple[type, tuple[Any]]:
        return Frame, (self.native,)

    def arrow(self, names: list[str]) -> pa.Table:
        if isinstance(self.native, pa.Table):
            table = self.native.select(names).replace_schema_metadata()
            # Each chunk may have a dictionary of its own, and together they need wider indices.
            if any(
                pa.types.is_dictionary(each.type) and each.num_chunks > 1 for each in table.columns
            ):
                return table.cast(pa.schema(map(arrow.widened, table.schema)))
            return table
        with self._lock:
            for name in names:
                if name not in self._columns:
                    self._columns[name], unchanged = to_arrow(self._series(name))
                    self._changed += [] if unchanged else [name]
        return pa.Table.from_arrays([self._columns[name] for name in names], names=names)

    def metadata(self) -> dict[bytes, bytes] | None:
        """What Parquet keeps beside the rows, such as pandas' types and index."""
        self.arrow(self.names)
        if self._changed:
            raise StratifyError(
                f"The column {self._changed[0]!r} mixes kinds of value, or has a kind that files "
                "cannot hold. Give it one plain type, as astype(str) does."
            )
        if not self._pandas:
            return self.native.schema.metadata if isinstance(self.native, pa.Table) else None
        head = self.native.head(100).copy()
        for at, (_, column) in enumerate(head.items()):
            if (stored := _storable(column)) is not column:
                head.isetitem(at, stored)
        return dict(pa.Schema.from_pandas(head, preserve_index=bool(self._levels)).metadata)

    def take(self, rows: Ints) -> Any:
        """Some rows, in rising order, as the same kind of table."""
        if isinstance(self.native, pa.Table):  # a filter, unlike a take, leaves chunks apart
            chosen, schema = np.zeros(len(self), bool), self.native.schema
            chosen[rows] = True
            table = self.native.cast(pa.schema(map(arrow.without_views, schema)))
            return table.filter(arrow.from_numpy(chosen)).cast(schema)
        import narwhals

        return narwhals.from_native(self.native, eager_only=True)[rows].to_native()

    def _series(self, name: str) -> Any:
        if name in self._levels:
            return self.native.index.get_level_values(self._levels[name])
        at = self._at[name]
        return self.native.iloc[:, at] if self._pandas else self.native[self._labels[at]]

    def _index_levels(self) -> dict[str, int]:
        """The index counts as columns, unless it only numbers the rows."""
        index = self.native.index
        if index.names == [None] and index.dtype.kind in "iu":
            return {}
        return {
            f"__index_level_{at}__" if name is None or str(name) in self._at else str(name): at
            for at, name in enumerate(index.names)
        }
