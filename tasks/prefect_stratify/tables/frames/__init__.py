"""Tables in memory. A new library's is a module with a `Frame`, and a line in `FRAMES`."""

import sys
from importlib import import_module

from .base import Frame, to_arrow

__all__ = ["Frame", "frame_of", "is_frame", "to_arrow"]

#: From a library's class to our module. Nobody holds one unless its library is imported.
FRAMES = {
    ("pandas", "DataFrame"): "pandas",
    ("pyarrow", "Table"): "arrow",
    ("polars", "DataFrame"): "polars",
}


def _module_for(value: object) -> str | None:
    kinds = (
        (getattr(sys.modules.get(home), name, ()), ours) for (home, name), ours in FRAMES.items()
    )
    return next((ours for kind, ours in kinds if isinstance(value, kind)), None)


def is_frame(value: object) -> bool:
    return _module_for(value) is not None


def frame_of(value: object) -> Frame:
    frame: Frame = import_module(f"{__name__}.{_module_for(value)}").FRAME(value)
    return frame
