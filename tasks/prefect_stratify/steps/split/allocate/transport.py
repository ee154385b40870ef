"""Ways to round a table of counts so that its row and column totals hold."""

from itertools import pairwise

import numpy as np

from ....core.arrays import Ints, starts_of
from ....core.hashing import Dice

_FAR = 1 << 61


def shift_to_totals(table: Ints, room: Ints, cost: Ints, totals: Ints, dice: Dice) -> None:
    """Move units within rows, in place, until the columns have their totals or no move helps.

    Cells stay between 0 and `room`. Each move follows a cheapest chain of columns, so a table that
    starts cheapest in every row ends as the cheapest with those totals (a minimum-cost flow).
    """
    excess = table.sum(axis=0) - totals
    while (excess > 0).any():
        distance, previous = _cheapest_chains(table, room, cost, excess > 0)
        short = np.flatnonzero((excess < 0) & (distance < _FAR))
        if not len(short):
            return
        chain = [int(short[dice.below(len(short), 1)[0]])]
        while previous[chain[-1]] >= 0:
            chain.append(int(previous[chain[-1]]))
        hops = []
        for taker, giver in pairwise(chain):
            free = np.minimum(table[:, giver], room[:, taker] - table[:, taker])
            cheapest = cost[:, taker] - cost[:, giver] == distance[taker] - distance[giver]
            rows = np.flatnonzero(cheapest & (free > 0))
            rows = rows[np.argsort(dice.roll(len(rows)), kind="stable")]
            hops.append((giver, taker, rows, np.cumsum(free[rows])))
        amount = min(excess[chain[-1]], -excess[chain[0]], *(free[-1] for *_, free in hops))
        for giver, taker, rows, free in hops:
            moved = np.diff(np.minimum(free, amount), prepend=0)
            table[rows, giver] -= moved
            table[rows, taker] += moved
        excess[chain[-1]] -= amount
        excess[chain[0]] += amount


def _cheapest_chains(table: Ints, room: Ints, cost: Ints, sources: Ints) -> tuple[Ints, Ints]:
    """Bellman-Ford over the columns: what a unit costs to bring to each, and from which."""
    give, take = np.where(table > 0, -cost, _FAR), np.where(table < room, cost, _FAR)
    distance, previous = np.where(sources, 0, _FAR), np.full(len(sources), -1)
    while True:
        leaving = distance + give
        arriving = np.minimum(leaving.min(axis=1), _FAR)[:, None] + take
        best = arriving.min(axis=0)
        if not (better := (best < distance) & (best < _FAR // 2)).any():
            return distance, previous
        previous[better] = leaving.argmin(axis=1)[arriving.argmin(axis=0)[better]]
        distance[better] = best[better]


def round_at_random(chances: Ints, one: int, dice: Dice) -> Ints:
    """Round each `chance / one` to 0 or 1, with exactly that chance of 1.

    Rows must sum to whole numbers, and keep those sums. Each column's sum is rounded down or up.
    Unrounded cells are the edges of a forest between rows and columns. A new cell that closes a
    cycle is cancelled against it, by a random shift whose mean is zero.
    """
    table = np.vstack([chances, -chances.sum(axis=0) % one])
    rows, columns = np.nonzero(table)
    rounded = np.zeros(table.shape, np.int64)
    forest: dict[int, dict[int, int]] = {}  # row r is node r, and column c is node ~c
    cells = zip(rows.tolist(), (~columns).tolist(), table[rows, columns].tolist(), strict=True)
    for (row, column, chance), roll in zip(cells, dice.roll(len(rows)).tolist(), strict=True):
        cycle = _path(forest, column, row)
        forest.setdefault(row, {})[column] = forest.setdefault(column, {})[row] = chance
        if not cycle:
            continue
        edges = list(zip(cycle, [*cycle[1:], cycle[0]], strict=True))
        rising = [forest[a][b] if a >= 0 else one - forest[a][b] for a, b in edges]
        up, down = one - max(rising), min(rising)
        shift = up if roll % (up + down) < down else -down
        for a, b in edges:
            forest[a][b] = forest[b][a] = value = forest[a][b] + (shift if a >= 0 else -shift)
            if value in (0, one):
                del forest[a][b], forest[b][a]
                rounded[max(a, b), ~min(a, b)] = value // one
    return rounded[:-1]


def round_in_turn(chances: Ints, one: int, dice: Dice) -> Ints:
    """Round a table that is too large to go through cell by cell, with one step for each row.

    A column's next unit falls expected at a random point of its running sum, and each row gives its
    units to the columns that are most overdue. Rows keep their sums. Columns with equal chances are
    treated alike and stay within a unit; for others, chances and sums are only close.
    """
    rounded = np.zeros_like(chances)
    units = chances.sum(axis=1) // one
    thresholds = dice.below(one, chances.shape[1] + int(units.sum()))
    waits, later = np.split(thresholds, [chances.shape[1]])
    owed, closed = np.zeros_like(waits), _FAR * (chances == 0)
    for row, (first, last) in enumerate(pairwise(starts_of(units).tolist())):
        owed += chances[row]
        takers = (waits - owed + closed[row]).argsort(kind="stable")[: last - first]
        rounded[row, takers] = 1
        owed[takers] -= one
        waits[takers] = later[first:last]
    return rounded


def _path(forest: dict[int, dict[int, int]], end: int, start: int) -> list[int]:
    """List the nodes from `end` back to `start`, or nothing if they are not connected."""
    previous, queue = {start: start}, [start]
    for node in queue:
        for other in forest.get(node, ()):
            if other not in previous:
                previous[other] = node
                queue.append(other)
        if end in previous:
            path = [end]
            while path[-1] != start:
                path.append(previous[path[-1]])
            return path
    return []
