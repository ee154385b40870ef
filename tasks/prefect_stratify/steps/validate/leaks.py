"""What is in two parts and should not be."""

from dataclasses import dataclass

import numpy as np

from ...core.arrays import Hashes, Ints, cross_tally, dense_ranks, gather, tally
from ...core.errors import counted, listed, quoted
from ...core.parts import UNSET
from ...dataset import Dataset, Identity, keys_of
from ..split import Assignment, pinned_parts
from .gate import Gate

_RESPELLED = 0.01  # of a part's keys


@dataclass
class Leaks:
    gate: Gate
    data: Dataset
    assignment: Assignment
    parts: Ints  # with one more number, for the rows in no part

    def keys(self, audit: bool) -> int | None:
        data, gate = self.data, self.gate
        for column, hashes in data.links.items():
            if len(rows := self._crossing(Identity(hashes), ignored=hashes == 0)):
                gate.failures.append(
                    f"{counted(len(rows), 'value')} of {quoted(column)} "
                    f"{'is' if len(rows) == 1 else 'are'} in more than one part, first in "
                    f"{data.row_name(rows[0])}. Split with `together` to keep each in one."
                )
        if data.keys is None:
            return None
        if len(rows := self._crossing(data.keys)):
            keys = keys_of(data, rows[:5])
            gate.failures.append(
                f"{counted(len(rows), 'key is', 'keys are')} in more than one part: "
                f"{listed(keys, len(rows))}. Split with `key` to keep them together."
            )
        if respelled := data.respellings():
            self._respelled(data.keys, *respelled, audit)
        self._each_column()
        return len(rows)

    def copies(self) -> int | None:
        if self.data.contents is None:
            return None
        rule, gate = self.gate.spec.duplicates, self.gate
        if count := len(self._crossing(self.data.contents)):
            story = f"{counted(count, 'set')} of identical rows {'is' if count == 1 else 'are'}"
            story += " in more than one part"
            if self.assignment.coincidences:
                gate.notes.append(
                    f"{story}. The columns have so few values that rows can be identical by "
                    "chance, so these are not taken for copies."
                )
            elif rule == "fail" or (rule == "together" and not self.assignment.changes):
                gate.failures.append(f"{story}. Set duplicates='together', or give a `key`.")
            else:
                gate.warnings.append(
                    f"{story}. In a new split, duplicates='together' keeps each in one."
                )
        return count

    def pins(self) -> None:
        if self.data.pins is None:
            return
        pins = pinned_parts(self.data, self.assignment.names)
        if len(
            rows := np.flatnonzero(
                (pins != UNSET) & (pins != self.parts) & (self.parts < self._width)
            )
        ):
            self.gate.failures.append(
                f"`pin` names another part for {counted(len(rows), 'row')}, first for "
                f"{self.data.row_name(rows[0])}. Split with `pin`."
            )

    @property
    def _width(self) -> int:
        return len(self.assignment.names)

    def _crossing(self, identity: Identity, ignored: Ints | None = None) -> Ints:
        """Find the first row of each unit that is in several parts."""
        if not identity.repeats:
            return np.empty(0, np.intp)
        parts = (
            self.parts if ignored is None else np.where(ignored, np.uint8(self._width), self.parts)
        )
        low, high = identity.part_range(parts, self._width)
        return np.sort(identity.first_rows[low < high])

    def _each_column(self) -> None:
        """Several key columns mean their combination, which may be less than was meant."""
        overlaps = [
            f"{len(crossing):,} of the {len(identity.units):,} values of {quoted(name)}"
            for name, identity in zip(
                self.data.spec.key, map(Identity, self.data.key_columns), strict=False
            )
            if len(crossing := self._crossing(identity))
        ]
        if overlaps:
            self.gate.notes.append(
                f"The key is a combination of columns, so {' and '.join(overlaps[:4])} are in more "
                "than one part. `together` keeps each column's own values in one."
            )

    def _respelled(self, keys: Identity, rows: Ints, folded: Hashes, audit: bool) -> None:
        firsts = np.sort(Identity(keys.hashes[rows]).first_rows)
        rows, sets = rows[firsts], dense_ranks(folded[firsts])[0]
        table = cross_tally(sets, int(sets.max()) + 1, self.parts[rows], self._width + 1)[:, :-1]
        elsewhere = table.sum(axis=1, keepdims=True) - table
        if not (across := (table * elsewhere).sum()):
            return
        # Among ids in base 62 such pairs arise by chance, and then as often inside a part.
        held = tally(gather(self.parts, keys.first_rows), self._width + 1)[:-1].astype(float)
        inside = ((table * (table - 1)).sum() + 1) / (held**2).sum()
        chance = across <= 3 * inside * (held.sum() ** 2 - (held**2).sum())
        shares = (table * (elsewhere > 0)).sum(axis=0) / np.maximum(held, 1)
        crossing = np.flatnonzero((table * elsewhere).any(axis=1))
        pair = keys_of(self.data, rows[sets == sets[np.isin(sets, crossing)][0]][:2])
        (
            self.gate.failures
            if audit and shares.max() > _RESPELLED and not chance
            else self.gate.warnings
        ).append(
            f"{counted(len(crossing), 'key is', 'keys are')} in more than one part in another "
            f"letter case or with other leading zeros, such as {listed(pair)}. "
            "A new split keeps them together."
        )
