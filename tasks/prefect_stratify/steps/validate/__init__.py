"""Step 4: count what is in each part, apply the gate, and write the report as data."""

from .step import validate_proportions

__all__ = ["validate_proportions"]
