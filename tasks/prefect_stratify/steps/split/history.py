"""The part of every row that was ever split."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ...core.arrays import Hashes, Ints, find, ranges, sort_hashes
from ...dataset.identity import occurring

FORMAT = 2


@dataclass(frozen=True)
class Ledger:
    """More hashes and their parts: of a former key, or of the values of a `together` column."""

    about: Mapping[str, Any]
    units: Hashes
    codes: Ints
    rows: Ints


@dataclass(frozen=True)
class History:
    """Pickles of format 1 name this class, and take the defaults for what they lack."""

    options: dict[str, Any]  # `SplitSpec.lasting`
    parts: list[str]
    columns: list[str]  # what a row is known by, when there is no key
    units: Hashes  # the sorted hashes of keys or rows
    codes: Ints  # each unit's part
    rows: Ints  # each unit's rows in the last version; 0 while it is absent
    format: int = 1
    version: int = 0
    since: Ints | None = None  # the version in which each unit got its part; 0 if unknown
    seconds: Hashes | None = None  # each unit's folded key, or its row's hash over `details`
    details: Sequence[str] = ()  # more columns, that tell twins apart
    renamed: Sequence[tuple[str, str]] = ()  # from one of `columns` to what it is called now
    schema: Sequence[tuple[str, str]] = ()  # the last version's columns and their types
    misread: Sequence[str] = ("decimals",)  # how format 1 may have hashed cells otherwise
    ledgers: Sequence[Ledger] = ()
    cuts: Sequence[tuple[str, float]] = ()  # the time that each part began at

    def __repr__(self) -> str:
        return f"History({len(self.units):,} rows or keys in {', '.join(self.parts)})"

    @property
    def key(self) -> list[str]:
        return list(self.options["key"])

    def numbers(self, names: list[str]) -> Ints:
        """For each of this history's parts, its position in `names`."""
        return np.array(
            [names.index(name) if name in names else 0 for name in self.parts], np.uint8
        )

    def upgraded(self) -> "History":
        """Format 1 knew copies that were kept together as one unit. Now each is its own."""
        if not isinstance(together := self.options.get("duplicates"), bool):
            return self
        options = self.options | {"duplicates": "together" if together else "warn"}
        if not together:
            return replace(self, options=options)
        counts = np.maximum(self.rows, 1).astype(np.int64)
        hashes = occurring(np.repeat(self.units, counts), ranges(np.zeros_like(counts), counts))
        order, units = sort_hashes(hashes)
        owners = np.repeat(np.arange(len(counts)), counts)[order]
        return replace(
            self,
            options=options,
            units=units,
            codes=self.codes[owners],
            rows=np.minimum(self.rows[owners], 1),
            since=None if self.since is None else self.since[owners],
        )


def merged(units: Hashes, old: Hashes, *columns: tuple[Ints, Ints]) -> list[Ints]:
    """Sorted units with the old ones that they lack. Each column is theirs, and the old units'."""
    places, found = find(old, units)
    absent = np.flatnonzero(~found)
    pairs = ((units, old), *columns)
    return [np.insert(own, places[absent], theirs[absent]) for own, theirs in pairs]
