"""The kinds of source. A new one is a module with `open_source`, and a name in `SOURCES`."""

from importlib import import_module
from typing import Any

from ...core.errors import StratifyError
from ..readers import Opening
from ..source import Source
from .listing import located

#: Each is asked in turn, and the first that takes what was given has it.
SOURCES = ("frame", "stream", "sqlite", "duckdb", "postgresql")
#: Then these, which get a single address as a `Location`.
STORED_SOURCES = ("delta", "huggingface", "media", "files")


def open_source(given: Any, opening: Opening) -> Source:
    source = _first(SOURCES, given, opening) or _first(
        STORED_SOURCES, located(given, opening.storage_options), opening
    )
    if source is None:
        raise StratifyError(
            f"Cannot split a {type(given).__name__}. Give a path, a list of paths, a database's "
            "address, a table or an Arrow stream; for arrays, use train_test_split."
        )
    if opening.reading.query and "query" not in source.options:
        raise StratifyError(
            f"`query` needs a database, which {source.place} is not. Give one as sqlite:///FILE, "
            "duckdb:///FILE or postgresql://HOST/NAME, or choose rows with `where`."
        )
    return source


def _first(names: tuple[str, ...], given: Any, opening: Opening) -> Source | None:
    opened = (import_module(f"{__name__}.{name}").open_source(given, opening) for name in names)
    return next(filter(None, opened), None)
