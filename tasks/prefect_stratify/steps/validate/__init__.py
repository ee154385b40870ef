"""Step 4: count what is in each part, apply the gate, and write the report as data."""

from .moves import move_warnings, restarted, unexplained_moves
from .step import validate_proportions

__all__ = ["move_warnings", "restarted", "unexplained_moves", "validate_proportions"]
