"""What it would cost to go on: how many held-out rows could end up in train."""

from collections.abc import Sequence

import numpy as np

from ..core.arrays import Ints
from .model import History


def rows_by_part(history: History, way: int | None = None) -> Ints:
    """Count the last version's rows in each of the history's parts."""
    index, width = history.index(way), len(history.parts)
    return np.bincount(index["part"], index["rows"], width)[:width].astype(np.int64)


def price(names: Sequence[str], sizes: Ints, at_risk: Ints) -> str:
    """Say what may follow if so many rows of each part are drawn again."""
    order = sorted(range(len(names)), key=lambda at: (names[at] != "train", -sizes[at]))
    others = [at for at in order[1:] if at < len(at_risk) and at_risk[at] and sizes[at]]
    if not others:
        return "no test row could go to train" if "test" in names else "no held-out row could move"
    train, held_out = order[0], max(others, key=lambda at: (names[at] == "test", at_risk[at]))
    rows = max(1, round(at_risk[held_out] * sizes[train] / sizes.sum()))
    some = f"about {rows:,} of the {sizes[held_out]:,} {names[held_out]} rows"
    return f"{some} could go to {names[train]}"


def or_restart(history: History) -> str:
    """Give the last resort of a message, with its price."""
    sizes = rows_by_part(history)
    return (
        "Or split anew, with `restart` or in another destination: any row could then change its "
        f"part, and {price(history.parts, sizes, sizes)}."
    )
