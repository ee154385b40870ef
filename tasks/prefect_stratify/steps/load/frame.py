"""A pandas, pyarrow or polars table, turned into Arrow one column at a time and only on demand."""

import sys
import threading
from typing import Any

import pyarrow as pa

from ...arrays import Ints
from ...errors import StratifyError
from .names import check_header


def is_frame(value: object) -> bool:
    kinds = (("pandas", "DataFrame"), ("polars", "DataFrame"), ("pyarrow", "Table"))
    return any(isinstance(value, getattr(sys.modules.get(home), name, ())) for home, name in kinds)


def to_arrow(values: Any) -> tuple[pa.ChunkedArray, bool]:
    """A series, array or list in Arrow, and whether it is unchanged: mixed objects become text."""
    if hasattr(values, "to_arrow"):
        values = values.to_arrow()
    try:
        if not isinstance(values, pa.Array | pa.ChunkedArray):
            values = pa.array(values, from_pandas=True)
    except (pa.ArrowException, OverflowError, TypeError):
        import pandas as pd

        objects = pd.Series(values).astype(object)
        return to_arrow(objects.map(str, na_action="ignore").to_numpy())[0], False
    return values if isinstance(values, pa.ChunkedArray) else pa.chunked_array([values]), True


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
        self.mixed: list[str] = []

    def __len__(self) -> int:
        return len(self.native)

    def __getstate__(self) -> dict[str, Any]:
        return {"native": self.native}

    def __setstate__(self, state: dict[str, Any]) -> None:
        Frame.__init__(self, state["native"])

    def arrow(self, names: list[str]) -> pa.Table:
        if isinstance(self.native, pa.Table):
            return self.native.select(names).replace_schema_metadata()
        with self._lock:
            for name in names:
                if name not in self._columns:
                    self._columns[name], unchanged = to_arrow(self._series(name))
                    self.mixed += [] if unchanged else [name]
        return pa.Table.from_arrays([self._columns[name] for name in names], names=names)

    def metadata(self) -> dict[bytes, bytes] | None:
        """What Parquet keeps beside the rows, such as pandas' types and index."""
        self.arrow(self.names)
        if self.mixed:
            raise StratifyError(
                f"The column {self.mixed[0]!r} mixes kinds of value, so no file can hold it "
                "unchanged. Give it one type, as astype(str) does."
            )
        if self._pandas:
            schema = pa.Schema.from_pandas(self.native.head(100), preserve_index=bool(self._levels))
            return dict(schema.metadata)
        return self.native.schema.metadata if isinstance(self.native, pa.Table) else None

    def take(self, rows: Ints) -> Any:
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
