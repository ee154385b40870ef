"""Choosing the kind of source for what a user gave. Only the chosen kind is imported."""

from collections.abc import Callable
from importlib import import_module
from typing import Any

from ...core.errors import StratifyError
from ..columns import fold
from ..frames import is_a, is_frame
from ..readers import Opening
from ..source import Source
from .common.listing import Place, database_scheme, located
from .common.streams import is_stream

Test = Callable[[Any, Opening], bool]


def _database(*schemes: str) -> Test:
    return lambda given, _: database_scheme(given) in schemes


def _folder_with(*names: str) -> Test:
    return lambda given, _: isinstance(given, Place) and any(map(given.holds, names))


def _is_delta(given: Any, opening: Opening) -> bool:
    return is_a(given, "deltalake", "DeltaTable") or _folder_with("_delta_log")(given, opening)


def _may_be_media(given: Any, opening: Opening) -> bool:
    return isinstance(given, Place) and "label" in map(fold, opening.heading) and given.is_folder


#: Each kind's module, and a cheap test of whether it may apply. The first to give a source wins.
KINDS: dict[str, Test] = {
    "frame": lambda given, _: is_frame(given),
    "delta": _is_delta,
    "stream": lambda given, _: is_stream(given),
    "sqlite": _database("sqlite"),
    "duckdb": _database("duckdb"),
    "postgresql": _database("postgresql", "postgres"),
    "huggingface": _folder_with("dataset_dict.json", "dataset_info.json"),
    "media": _may_be_media,
    "files": lambda given, _: True,
}


def open_source(given: Any, opening: Opening) -> Source:
    """Make a handle on the rows of a table, a stream, a database or some files."""
    place = located(given, opening.storage_options)
    modules = (name for name, applies in KINDS.items() if applies(place, opening))
    opened = (import_module(f"..{name}", __name__).open_source(place, opening) for name in modules)
    source: Source | None = next(filter(None, opened), None)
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
