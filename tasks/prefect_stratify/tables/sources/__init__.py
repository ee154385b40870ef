"""The kinds of source. A new one is a module with `open_source`, and a line in `registry.py`."""

from .registry import open_source

__all__ = ["open_source"]
