"""Step 2: turn each `by` column into strata, binning it if it is continuous."""

from .edges import as_numbers, spell_point
from .restricting import restricted
from .step import bin_if_continuous, idle_options
from .strata import Margin, Strata

__all__ = [
    "Margin",
    "Strata",
    "as_numbers",
    "bin_if_continuous",
    "idle_options",
    "restricted",
    "spell_point",
]
