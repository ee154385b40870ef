"""Which library a table in memory is from, and which module wraps it."""

import sys
from importlib import import_module

from .base import Frame

#: From a library's class to our module.
FRAMES = {
    ("pandas", "DataFrame"): "pandas",
    ("pyarrow", "Table"): "arrow",
    ("polars", "DataFrame"): "polars",
    ("datasets", "Dataset"): "huggingface",
}


def is_a(value: object, library: str, name: str) -> bool:
    """Nobody holds a library's object unless the library is imported."""
    return isinstance(value, getattr(sys.modules.get(library), name, ()))


def _module_for(value: object) -> str | None:
    return next((ours for kind, ours in FRAMES.items() if is_a(value, *kind)), None)


def is_frame(value: object) -> bool:
    return _module_for(value) is not None


def frame_of(value: object) -> Frame:
    frame: Frame = import_module(f"{__package__}.{_module_for(value)}").FRAME(value)
    return frame
