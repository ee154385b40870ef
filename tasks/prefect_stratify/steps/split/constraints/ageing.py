"""Settling the parts that time decides. Rows may age from test toward train, and never back.

Time falls into zones. Zone 0 is before every cut, and holds the parts that are drawn. Each part
that is cut has the next one.
"""

from typing import Any

import numpy as np

from ....core.arrays import Ints, Mask, gather
from ....core.errors import StratifyError, counted, quoted
from ....core.parts import LEFT_OUT, UNSET
from ....options import SplitSpec
from ....options.timing import Size, in_time
from ...bin import Strata
from ..draw import Draw
from .cuts import by_share, by_span
from .groups import least
from .ordered import ordered_zones
from .settled import Constraints

_TIMELESS = LEFT_OUT - 1  # the zone of a part of pinned rows alone


class Ageing:
    def __init__(self, constraints: Constraints, spec: SplitSpec) -> None:
        assert constraints.data.times
        self.constraints, self.spec, self.times = constraints, spec, constraints.data.times
        drawn, self.cut = spec.plan
        self.spans = any(map(in_time, self.cut.values()))
        # Cut by share, the earliest part is simply all that comes before the others.
        self.drawn: dict[str, Size] = drawn if self.spans else {next(iter(self.cut)): "rest"}
        self.later = [name for name in self.cut if name not in self.drawn]
        self.zone_of = np.arange(UNSET + 1, dtype=np.uint8)
        self.zone_of[: len(constraints.names)] = [
            0
            if name in self.drawn
            else self.later.index(name) + 1
            if name in self.later
            else _TIMELESS
            for name in constraints.names
        ]
        self.gap = None if spec.gap is None else self.times.length(spec.gap, "gap")
        self.cuts: dict[str, Any] = {}
        self.left_out: dict[str, int] = {}

    def settle(self, strata: Strata) -> None:
        constraints = self.constraints
        held = gather(self.zone_of, constraints.parts) if constraints.begun else None
        zones, in_gap = (
            self._in_classes(strata, held) if self.spec.method == "ordered" else self._at_cuts(held)
        )
        reasons = {"gap": in_gap, "window": None if self.drawn else zones == 0}
        numbers = np.array([UNSET, *map(constraints.names.index, self.later)], np.uint8)
        parts, timed = gather(numbers, zones), self._follow_earlier(zones, held, in_gap)
        conflicts = np.flatnonzero(timed < zones)
        if held is not None:
            stays = (
                np.isin(held, (_TIMELESS, LEFT_OUT))
                | (timed == _TIMELESS)
                | ((zones == 0) & (held == 0))
            )
            parts = np.where(stays, constraints.parts, parts)
            self._refuse_pins(held, zones)
            reasons = {
                why: rows & (held != _TIMELESS) for why, rows in reasons.items() if rows is not None
            }
        for why, rows in reasons.items():
            if rows is not None and (count := int(np.count_nonzero(rows & (parts != LEFT_OUT)))):
                parts[rows], self.left_out[why] = LEFT_OUT, count
        constraints.parts, constraints.begun = parts, True
        conflicts = conflicts[parts[conflicts] != LEFT_OUT]
        constraints.leave_out(conflicts, parts[conflicts])
        # What the history says of a later part no longer holds for a row that is to be drawn.
        for hints in constraints.remembered:
            hints[(gather(self.zone_of, hints) > 0) | (zones > 0)] = UNSET

    def _in_classes(self, strata: Strata, held: Ints | None) -> tuple[Ints, Mask | None]:
        constraints = self.constraints
        draw = Draw.of(constraints.data, strata, None, self.spec.seed)
        zones, in_gap = ordered_zones(draw, self.times.values, self.cut, held, self.gap)
        if constraints.data.copies:  # they are of one time, so the earlier part can take them all
            zones = least(zones, constraints.ties.roots(strict=False))
        return zones, in_gap

    def _at_cuts(self, held: Ints | None) -> tuple[Ints, Mask | None]:
        values, known = self.times.values, self.constraints.known
        timed = (
            values if held is None or not (held == _TIMELESS).any() else values[held != _TIMELESS]
        )
        starts = by_span(self.times, self.cut) if self.spans else by_share(timed, self.cut)
        before = known.cuts if known else {}
        zones = np.zeros(len(values), np.uint8)
        in_gap = None if self.gap is None else np.zeros(len(values), bool)
        for zone, (name, start) in enumerate(zip(self.later, starts, strict=True), 1):
            was = self.times.restored(before[name]) if name in before else None
            if was is not None and not self.spans:
                start = max(start, was)
            elif held is not None and known and (was is None or start < was):
                self._refuse_moving_back(
                    name, (held < zone) & (values >= start) & (was is None or values < was)
                )
            self.cuts[name] = self.times.stored(start)
            zones[later := values >= start] = zone
            if in_gap is not None:
                in_gap |= ~later & (values >= start - self.gap)
        return zones, in_gap

    def _follow_earlier(self, zones: Ints, held: Ints | None, in_gap: Mask | None) -> Ints:
        """Give each row the earliest zone that its key, or anything tied to it, is or was in."""
        constraints, keys = self.constraints, self.constraints.data.keys
        earliest = zones if in_gap is None else np.where(in_gap, np.uint8(UNSET), zones)
        for parts in (
            *([] if held is None else [held]),
            *(gather(self.zone_of, each) for each in constraints.remembered),
        ):
            earliest = np.minimum(earliest, parts)
        if not (constraints.ties.beyond_keys or (keys and keys.repeats)):
            return earliest
        roots = constraints.ties.roots()
        earliest = least(earliest, roots)
        if held is not None:  # a pinned row's group follows it out of time
            earliest[least((held != _TIMELESS).view(np.uint8), roots) == 0] = _TIMELESS
        return earliest

    def _refuse_moving_back(self, name: str, trained: Mask) -> None:
        if count := int(np.count_nonzero(trained)):
            since = self.times.spell(self.times.values[trained].min())
            known, first = self.constraints.known, next(iter(self.drawn), "an earlier part")
            asked = known and any(map(known.changed, ("sizes", "time")))
            remedy = (
                "Cut later, as before." if asked else "Bring back the newest rows, or cut later."
            )
            raise StratifyError(
                f"{quoted(name)} would begin at {since}, so {counted(count, 'row')} would leave "
                f"{first if len(self.later) == 1 else f'{first} or another earlier part'} for it, "
                f"and a model may have been trained on them. {remedy} Or set `restart` to split "
                f"anew, which moves those {count:,}, and could move any row that is drawn."
            )

    def _refuse_pins(self, held: Ints, zones: Ints) -> None:
        data = self.constraints.data
        for row in np.flatnonzero(self.constraints.pinned() & (held < _TIMELESS) & (held != zones))[
            :1
        ]:
            raise StratifyError(
                f"`pin` goes against the cut in time for {data.row_name(row)}, of "
                f"{self.times.spell(self.times.values[row])}. Change or empty that pin."
            )
