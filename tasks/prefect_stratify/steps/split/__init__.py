"""Step 3: give every row a part. Known rows keep theirs, and the others are drawn by seed."""

from .allocate.floor import floor_order
from .allocate.shares import Shares, exact
from .assignment import ALGORITHM, Assignment
from .constraints.cuts import end_of
from .constraints.groups import Groups
from .constraints.pins import part_names, pinned_parts
from .step import draw_parts, random_parts, stratified_split

__all__ = [
    "ALGORITHM",
    "Assignment",
    "Groups",
    "Shares",
    "draw_parts",
    "end_of",
    "exact",
    "floor_order",
    "part_names",
    "pinned_parts",
    "random_parts",
    "stratified_split",
]
