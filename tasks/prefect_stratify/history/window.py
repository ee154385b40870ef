"""Whether a table is a sliding window, whose rows go at one end and come at the other."""

import numpy as np

from ..core.arrays import Hashes, Ints, Sieve, starts_of, tally
from ..core.parts import LEFT_OUT
from ..dataset import Identity
from .comparison import scanned
from .last_version import Rows
from .matching import paired
from .model import Way


def slides(last: Rows, way: Way, lost: Hashes, today: Hashes, newcomers: Ints) -> bool:
    """Judge by the index's `lost` hashes, one for each row, and by today's keys or values.

    Each part keeps the source's order, so the rows at one end of a table are at that end of every
    part. Of identical rows without a key, it does not matter which one came or went.
    """
    placed = np.flatnonzero(last.parts != LEFT_OUT)
    placed = placed[np.argsort(last.parts[placed], kind="stable")]
    old, parts = scanned(last.extent, way, []).exact[placed], last.parts[placed]
    if not way.key:
        lost = old[Sieve(lost).found_in(Identity(old).by_occurrence.hashes)]
    sizes, alike = tally(parts, len(last.names)), Sieve(today[newcomers]).found_in(today)
    earliest = np.sort(alike[paired(today[newcomers], today[alike])[1]])
    strays = len(newcomers) // 100  # such as rows that were edited in place
    candidates = Sieve(lost).found_in(old)
    parts = parts[candidates]
    from_start = candidates - starts_of(sizes)[parts]
    for kept, depths in (
        (newcomers[strays], from_start),
        (len(today) - 1 - earliest[-1 - strays], sizes[parts] - 1 - from_start),
    ):
        went = max(len(lost), len(old) - int(kept))
        order = np.argsort(depths / sizes[parts], kind="stable")
        found = order[np.sort(paired(lost, old[candidates[order]])[1])]
        found = found[: len(found) - len(found) // 100]
        reach = np.zeros(len(sizes), np.int64)
        np.maximum.at(reach, parts[found], depths[found] + 1)
        # With identical rows it is less clear which went, and so how far into each part.
        unclear = len(candidates) > len(lost) or went > len(lost)
        slack = min(went + 50, len(old) // 4) if unclear else went // 10 + 3
        # A part that is cut by time begins in the table's middle, but the largest one does not.
        at_one_end = reach.sum() <= went + slack
        at_one_end &= reach[sizes.argmax()] + 2 >= len(found) * sizes.max() / len(old) / 2
        if at_one_end and went <= max(len(lost), len(old) // 2):
            return True
    return False
