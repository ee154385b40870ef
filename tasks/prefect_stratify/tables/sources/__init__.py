"""The kinds of source. A new one is a module with `open_source`, and a line in `SOURCES`."""

from importlib import import_module
from typing import Any

from ...core.errors import StratifyError
from ..readers import Opening
from ..source import Source

#: Each is asked in turn, and the first that takes what was given has it.
SOURCES = ("frame", "files")


def open_source(given: Any, opening: Opening) -> Source:
    for name in SOURCES:
        if source := import_module(f"{__name__}.{name}").open_source(given, opening):
            return source  # type: ignore[no-any-return]
    raise StratifyError(
        f"Cannot split a {type(given).__name__}. Give a path, a list of paths, or a pandas, "
        "pyarrow or polars table; for arrays, use train_test_split."
    )
