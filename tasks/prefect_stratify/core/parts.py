"""Parts as numbers: one byte for each row, which is a position in a list of the parts' names."""

from collections.abc import Sequence

import numpy as np

from .arrays import Ints, gather

UNSET = 255  # in place of a part's number: a row that has none yet
LEFT_OUT = 254  # and one that is to have none
ELSEWHERE = 253  # and one whose part is not in the list


def renumbered(parts: Ints, numbers: Ints) -> Ints:
    """Give parts other numbers. UNSET and LEFT_OUT stay as they are."""
    table = np.arange(UNSET + 1, dtype=np.uint8)
    table[: len(numbers)] = numbers
    return parts.copy() if (table == np.arange(UNSET + 1)).all() else gather(table, parts)


def by_names(parts: Ints, old: Sequence[str], new: Sequence[str]) -> Ints:
    """Turn positions in one list of names into positions in another."""
    return renumbered(parts, np.array([new.index(n) if n in new else ELSEWHERE for n in old]))
