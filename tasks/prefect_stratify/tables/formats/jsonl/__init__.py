"""JSON Lines."""

from .reading import open_file
from .writing import JsonOutput

__all__ = ["OUTPUT", "open_file"]

OUTPUT = JsonOutput
