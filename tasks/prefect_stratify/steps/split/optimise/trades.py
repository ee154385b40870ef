"""The best trades between two parts, among a short list of units from each.

A unit's vector is what its leaving takes from the first part's errors and adds to the second's.
Units before `split` are in the first part. In a table of costs, rows are those units, columns are
the others, and the last row and column stand for no unit, so that a move is a swap with nothing.
"""

from collections.abc import Callable

import numpy as np

from ....core.arrays import Floats, Ints, Mask
from .bands import Room

Costs = Callable[[list[int]], Floats]  # told which units have just moved, it gives the next table
_PATIENCE = 3  # uphill trades in a row, before going back to the best so far


def squared_costs(vectors: Floats, gap: Floats, split: int) -> Costs:
    """Half the change in the sum of squared errors. `gap` is one part's errors less the other's."""
    change = np.einsum("ij,ij->i", vectors, vectors) - vectors @ gap
    crossed = np.zeros((split + 1, len(change) - split + 1))
    crossed[:-1, :-1] = 2 * vectors[:split] @ vectors[split:].T
    leaving, coming = np.zeros((split + 1, 1)), np.zeros(crossed.shape[1])

    def costs(moved: list[int]) -> Floats:
        for unit in moved:
            np.add(change, vectors @ (2 * vectors[unit]), out=change)
        leaving[:-1, 0], coming[:-1] = change[:split], change[split:]
        return crossed + leaving + coming

    return costs


def absolute_costs(vectors: Floats, gap: Floats, slack: Floats, weights: Ints, split: int) -> Costs:
    """Compute the change in the sum of absolute errors, by |x| + |y| = max(|x − y|, |x + y|)."""
    doubled, gap, slack = 2 * vectors * weights, gap * weights, slack * weights
    nothing = np.zeros((1, len(gap)))
    shifts = np.vstack([doubled[:split], nothing])[:, None] + np.vstack([doubled[split:], nothing])
    ones = np.ones(len(gap))

    def costs(moved: list[int]) -> Floats:
        np.subtract(gap, doubled[moved].sum(axis=0), out=gap)
        after = np.abs(gap - shifts)
        totals: Floats = np.maximum(after, slack, out=after) @ ones
        return totals - totals[-1, -1]  # type: ignore[no-any-return]

    return costs


def within_bands(costs: Costs, bands: Ints, room: Room, split: int) -> Costs:
    """Rule out each trade that takes more from a band than it has room for."""
    forth, back = room.forth.tolist(), room.back.tolist()
    # To trade with no unit is to trade with the last band, which has no limits.
    leaving, coming = np.append(bands[:split], -1), np.append(bands[split:], -1)
    unlike = leaving[:, None] != coming
    barred: Mask | None = None

    def limited(moved: list[int]) -> Floats:
        nonlocal barred
        for unit in moved:
            band = bands[unit]
            used, freed = (forth, back) if unit < split else (back, forth)
            used[band] -= 1
            freed[band] += 1
            if used[band] <= 0 or freed[band] <= 1:
                barred = None
        if barred is None:
            barred = np.equal(forth, 0)[leaving, None] | np.equal(back, 0)[coming]
            barred &= unlike
        table = costs(moved)
        np.putmask(table, barred, np.inf)
        return table

    return limited


def best_trades(
    costs: Costs, split: int, count: int, spare: tuple[int, int] | None, *, level: bool
) -> tuple[Ints, float, int]:
    """Find the best run of greedy trades (Kernighan and Lin): its units, gain and steps tried.

    With `spare`, a unit may move alone, and so many may leave each part without emptying it.
    With `level`, trades that change nothing are kept: they lead off plateaus.
    """
    barred = np.zeros((split + 1, count - split + 1))
    barred[-1, -1] = np.inf
    moved: list[int] = []
    latest: list[int] = []
    total = best = 0.0
    kept = uphill = net = steps = 0
    while uphill < _PATIENCE:
        steps += 1
        table = costs(latest)
        table += barred
        if not spare or -net >= spare[1]:
            table[-1] = np.inf
        if not spare or net >= spare[0]:
            table[:, -1] = np.inf
        out, back = divmod(int(table.argmin()), table.shape[1])
        if table[out, back] == np.inf:
            break
        latest = []
        if out < split:
            barred[out], net = np.inf, net + 1
            latest.append(out)
        if split + back < count:
            barred[:, back], net = np.inf, net - 1
            latest.append(split + back)
        moved += latest
        total += table[out, back]
        uphill = 0 if total < best else uphill + 1
        if total < best or (level and total == best):
            best, kept = total, len(moved)
    return np.array(moved[:kept], np.intp), -best, steps
