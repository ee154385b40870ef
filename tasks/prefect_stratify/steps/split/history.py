"""The part of every row that was ever split, and how today's rows compare with it."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from ...core.arrays import Ints, Mask, Words, code_type, gather
from ...core.errors import StratifyError, counted, listed
from ...core.parallel import over_blocks
from ...options import SplitSpec
from ...report import Changes
from ..load import Dataset, Identity
from ..load.later_passes import content_words, words_of
from .assignment import Assignment
from .shares import UNSET

_RESTART = "use another destination, or set `restart` to begin a new history"


@dataclass(frozen=True)
class History:
    options: dict[str, Any]  # `SplitSpec.lasting`
    parts: list[str]
    columns: list[str]  # what a row is known by, when there is no key
    units: Words  # the sorted hashes of keys or rows
    codes: Ints  # each unit's part
    rows: Ints  # each unit's rows in the last version; 0 while it is absent

    def numbers(self, names: list[str]) -> Ints:
        """For each of this history's parts, its position in `names`."""
        return np.array([names.index(name) for name in self.parts], np.uint8)

    def check_options(self, spec: SplitSpec) -> None:
        for name, now in spec.lasting().items():
            if (then := self.options.get(name, now)) != now:
                if name == "duplicates":
                    then, now = ("together" if each else "apart" for each in (then, now))
                raise StratifyError(
                    f"`{name}` is {now!r}, but earlier rows were split with {then!r}, and they "
                    f"keep their parts. Set it back, {_RESTART}."
                )


class Recall:
    """Today's rows, looked up in a history."""

    def __init__(self, data: Dataset, spec: SplitSpec, history: History) -> None:
        self.history, self.identity = history, identity_of(data, spec, history)
        self.places, self.found = _find(self.identity.units, history.units)

    def parts(self, names: list[str]) -> Ints:
        """Each row's part, numbered as in `names`, or UNSET for a new row."""
        parts = gather(self.history.numbers(names), gather(self.history.codes, self.places))
        parts[~self.found] = UNSET
        return self.identity.to_rows(parts)

    def changes(self) -> Changes:
        now, before = self.identity.sizes, gather(self.history.rows, self.places) * self.found
        kept = int(np.minimum(now, before).sum())
        returned = int(now[self.found & (before == 0)].sum())
        new = len(self.identity.words) - kept - returned
        return Changes(
            kept=kept, new=new, returned=returned, gone=int(self.history.rows.sum()) - kept
        )


def identity_of(data: Dataset, spec: SplitSpec, history: History | None) -> Identity:
    if data.keys:
        return data.keys
    columns = history.columns if history else data.columns
    if gone := [name for name in columns if data.source.names.find(name) is None]:
        raise StratifyError(
            f"Without a key, rows are known by their values, and the column "
            f"{listed(gone)} is gone. "
            f"Bring it back or, with a `key` from now on, {_RESTART}."
        )
    if data.contents and columns == data.columns:
        contents = data.contents
    else:
        words = words_of(data, partial(content_words, {name: name for name in columns}), columns)
        contents = Identity(words if data.kept is None else words[data.kept])
    return contents if spec.grouping else contents.by_occurrence


def edit_warnings(changes: Changes, spec: SplitSpec) -> list[str]:
    """An edited row looks like one gone and one new, and could move from test to train."""
    last = changes.kept + changes.gone
    if spec.key:
        unknown = not changes.kept + changes.returned
        return [
            "No key is known from earlier runs. Check that keys are spelled as before."
        ] * unknown
    if not (changes.gone and changes.new):
        return []
    story = (
        f"{counted(changes.gone, 'row')} vanished and {changes.new:,} appeared. Without a key an "
        "edited row looks new, and can change its part."
    )
    if min(changes.gone, changes.new) * 100 > last:
        raise StratifyError(f"{story} Name an id column as `key`, and {_RESTART}.")
    return [f"{story} A `key` prevents that."]


def extend(history: History | None, data: Dataset, assignment: Assignment) -> History:
    """The history after a split: today's units, and those that are absent today."""
    spec, names = assignment.spec, assignment.names
    identity = identity_of(data, spec, history)
    units, codes, rows = (
        identity.units,
        gather(assignment.parts, identity.first_rows),
        identity.sizes,
    )
    rows = rows.astype(code_type(int(rows.max()) + 1), copy=False)
    if history is None:
        return History(spec.lasting(), names, [] if spec.key else data.columns, units, codes, rows)
    all_present = assignment.changes and not assignment.changes.gone and history.rows.all()
    if not all_present:
        places, found = _find(history.units, units)
        absent = np.flatnonzero(~found)
        units = np.insert(units, places[absent], history.units[absent])
        codes = np.insert(codes, places[absent], history.numbers(names)[history.codes[absent]])
        rows = np.insert(rows, places[absent], 0)
    return History(history.options, names, history.columns, units, codes, rows)


def _find(sought: Words, among: Words) -> tuple[Ints, Mask]:
    """Where each of some sorted words is or would go among others, and whether it is there."""
    places, found = np.empty(len(sought), np.int32), np.empty(len(sought), bool)

    def look(block: slice) -> None:
        some = sought[block]
        low, high = np.searchsorted(among, some[[0, -1]])
        at = np.searchsorted(among[low : high + 1], some) + low
        places[block], found[block] = at, among.take(at, mode="clip") == some

    over_blocks(look, len(sought), 1 << 14)
    return places, found
