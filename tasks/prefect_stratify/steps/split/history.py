"""Where earlier releases' pickles of a `History` look for their classes."""

from ...history.migration import PickledHistory as History
from ...history.migration import PickledLedger as Ledger

__all__ = ["History", "Ledger"]
