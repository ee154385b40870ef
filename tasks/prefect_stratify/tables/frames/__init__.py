"""Tables in memory. A new library's is a module with a `Frame`, and a line in `registry.py`."""

from .base import Frame, to_arrow
from .registry import frame_of, is_a, is_frame

__all__ = ["Frame", "frame_of", "is_a", "is_frame", "to_arrow"]
