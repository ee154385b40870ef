"""The kinds of value that Prefect's run form offers for the options that take several."""

from typing import Any

_Edges = list[float | str]

COLUMNS: Any = str | list[str] | None
SIZES: Any = str | dict[str, float | str] | None
BINS: Any = int | str | _Edges | dict[str, int | _Edges]
CONDITIONS: Any = str | list[str | list[Any]] | None
