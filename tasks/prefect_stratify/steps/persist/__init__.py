"""Step 5: write the parts, the history and the report as the destination's next version."""

from .step import persist, recorded, unchanged

__all__ = ["persist", "recorded", "unchanged"]
