"""The history: the part of every row that was ever split, and how today's rows are found in it."""

from .baseline import Baseline
from .extending import changes_after
from .known import Known
from .last_version import LastVersion, TableInMemory
from .model import History, combined
from .recall import Recall, recall, recall_unguarded
from .storage import write_history

__all__ = [
    "Baseline",
    "History",
    "Known",
    "LastVersion",
    "Recall",
    "TableInMemory",
    "changes_after",
    "combined",
    "recall",
    "recall_unguarded",
    "write_history",
]
