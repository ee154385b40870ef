"""The options as type checkers and editors see them. A test holds these equal to the models."""

from collections.abc import Mapping, Sequence
from datetime import timedelta
from typing import Any, Literal, TypedDict

Columns = str | Sequence[str]
Edges = Sequence[float | str]


class _Deciding(TypedDict, total=False):
    by: Columns
    sizes: str | Mapping[str, object]  # which is what a mix of shares and times is inferred as
    seed: int
    key: Columns | None
    binning: Literal["auto", "quantile", "uniform", "none"]
    bins: int | str | Edges | Mapping[str, int | Edges]
    rare: int | None
    duplicates: Literal["auto", "warn", "fail", "together"]
    together: Columns | None
    tolerance: float | None
    where: str | Sequence[Any] | None


class _Placing(TypedDict, total=False):
    pin: str | None
    time: str | None
    gap: str | float | timedelta | None


class _Restarting(TypedDict, total=False):
    restart: bool


class SpecOptions(_Deciding, _Placing, _Restarting, total=False):
    folds: int | None
    method: Literal["balanced", "floor", "random", "ordered"]
    turnover: float | None
    accept: int | None
    redraw: str | None


class _Cells(TypedDict, total=False):
    decimal: Literal[".", ","] | None
    dates: Literal["day-first", "month-first"] | None


class ReadingOptions(_Cells, total=False):
    delimiter: str | None
    quoting: Literal["double", "backslash", "none"] | None
    encoding: str | None
    header: int | None
    sheet: str | None
    query: str | None


class WritingOptions(TypedDict, total=False):
    format: Literal["parquet", "csv", "jsonl", "assignment"] | None
    keep: int | None


class SplitOptions(SpecOptions, _Cells):
    pass


class FileOptions(SpecOptions, ReadingOptions, WritingOptions, total=False):
    dry_run: bool


class FlowOptions(FileOptions, total=False):
    credentials: str | None


class CheckOptions(_Deciding, _Placing, ReadingOptions):
    pass


class AdoptOptions(_Deciding, _Restarting, ReadingOptions, WritingOptions):
    pass
