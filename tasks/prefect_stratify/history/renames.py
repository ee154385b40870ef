"""Following the columns that a history knows rows by through a change of name."""

from collections.abc import Mapping
from dataclasses import replace
from functools import cache
from itertools import islice, permutations

import numpy as np

from ..core import arrow
from ..core.arrays import places_among
from ..dataset import Dataset
from ..dataset.later_passes import content_hashes, fetch
from ..tables.columns import Names, fold
from ..tables.hashes import tagged_hashes
from .model import History, Way

_TRIED_ROWS, _TRIED_NAMINGS = 500, 1000


def with_renames(history: History, data: Dataset) -> History:
    """Give each way's columns today's names, where those can be told.

    A column that takes the place of one that is gone is taken for it. A wrong guess only makes
    hashes that match nothing, so that will do for all but the present way, which needs proof.
    """
    find, before = data.source.names.find, Names(name for name, _ in history.schema)
    pairs = zip(before.all, data.source.content(), strict=False)
    names = {fold(old): new for old, new in pairs if not find(old) and not before.find(new)}
    pairs = zip(history.options.get("together", ()), data.spec.together, strict=False)
    names |= {fold(old): new for old, new in pairs if find(old) in (None, find(new))}
    ways = [renamed(way, names) for way in history.ways]
    ways[history.present] = renamed(history.way, _by_their_values(history, data))
    return replace(history, ways=ways)


def renamed(way: Way, names: Mapping[str, str]) -> Way:
    def now(name: str) -> str:
        return names.get(fold(name), name)

    columns = {now(name): first for name, first in way.columns.items()}
    together = way.together and now(way.together)
    return replace(way, key=list(map(now, way.key)), columns=columns, together=together)


def _by_their_values(history: History, data: Dataset) -> dict[str, str]:
    """Find new names for a keyless history's lost columns, under which it knows today's rows."""
    names, columns, index = data.source.names, history.way.columns, history.index()
    gone = [name for name in columns if not names.find(name)]
    held, before = set(map(names.find, columns)), [fold(name) for name, _ in history.schema]
    came = [n for n in data.source.content() if n not in held and fold(n) not in before]
    if not 0 < len(gone) <= len(came):
        return {}
    gone.sort(key=lambda name: before.index(fold(name)) if fold(name) in before else 0)
    others = {name: first for name, first in columns.items() if name not in gone}
    rows = np.arange(data.rows)[:: data.rows // _TRIED_ROWS + 1]
    (table,) = fetch(data, rows, [*others, *came])
    cells = {name: arrow.whole(table[name]) for name in table.column_names}
    rest = content_hashes(others, cells) if others else np.zeros(len(rows), np.uint64)
    term = cache(lambda old, new: tagged_hashes(columns[old], cells[new], loose=True))

    def known(naming: tuple[str, ...]) -> int:
        return len(places_among(sum(map(term, gone, naming), rest), index.hashes)[0])

    best = max(islice(permutations(came, len(gone)), _TRIED_NAMINGS), key=known)
    enough = 2 * known(best) >= len(rows) * min(1, index["rows"].sum() / data.rows)
    return dict(zip(map(fold, gone), best, strict=True)) if enough else {}
