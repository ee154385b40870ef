"""The draw among the rows and parts that `sizes` applies to, and what is moved after it."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from ...core.arrays import Ints, Mask, tally
from ...core.errors import StratifyError, counted, listed
from ...core.parts import LEFT_OUT, UNSET, renumbered
from ...dataset import Dataset
from ...options import SplitSpec
from ...options.timing import Size
from ..bin import Strata
from .allocate.resizing import give
from .allocate.shares import Shares
from .constraints.settled import Constraints
from .draw import Draw


@dataclass
class Placing:
    data: Dataset
    strata: Strata
    spec: SplitSpec
    constraints: Constraints
    sizes: Mapping[str, Size]  # of the parts that are drawn
    shuffle: bool = True

    def parts(self) -> Ints:
        settled, known, names = self.constraints.parts, self.constraints.known, list(self.sizes)
        if len(names) < 2:  # there is nothing to draw
            settled[settled == UNSET] = (
                self.constraints.names.index(names[0]) if names else LEFT_OUT
            )
            return settled
        run = known.entries if known else 0
        draw = Draw.of(
            self.data,
            self.strata,
            self.constraints.groups,
            self.spec.seed,
            run,
            shuffle=self.shuffle,
        )
        if not self.constraints.begun and names == self.constraints.names:
            return self._drawn(draw, None, None)
        numbers = np.array([self.constraints.names.index(name) for name in names], int)
        within = np.full(UNSET + 1, UNSET - 1, np.uint8)
        within[numbers], within[UNSET] = np.arange(len(names)), UNSET
        fixed = renumbered(settled, within)
        if (rows := fixed != UNSET - 1).all():
            return renumbered(self._drawn(draw, fixed, rows), numbers)
        if rows.any():
            settled[rows] = renumbered(self._drawn(draw.among(rows), fixed[rows], rows), numbers)
        return settled

    def still_resized(self, parts: Ints) -> list[str]:
        """List the parts that wait for `redraw`. One that it could not fill goes on waiting."""
        known, names = self.constraints.known, self.constraints.names
        if not (known and known.resized and self.spec.redraw) or known.published:
            return list(known.resized) if known else []
        sizes = tally(parts, UNSET + 1)[[names.index(name) for name in self.sizes]]
        whole = Shares.of(self.sizes, int(sizes.sum())).expected(int(sizes.sum()))[0]
        short = dict(zip(self.sizes, sizes < 0.95 * whole - 1, strict=True))
        return [name for name in known.resized if short.get(name)]

    def _drawn(self, draw: Draw, fixed: Ints | None, rows: Mask | None) -> Ints:
        spec, known, names = self.spec, self.constraints.known, list(self.sizes)
        rare = 0 if draw.strata.rare is None else int(draw.strata.rare.sum())
        shares = Shares.of(self.sizes, len(draw.draws), rare)
        shares = replace(shares, strict=spec.tolerance is not None)
        self._refuse_too_few(draw)
        parts = draw.parts(names, shares, spec.method, fixed)
        if fixed is None or rows is None or spec.method == "floor":
            return parts
        # Pinned rows count toward the sizes, even where they skew a stratum.
        everyone = np.ones(len(names), bool)
        for giver in range(len(names) if self.data.pins else 0):
            give(draw, parts, names, shares, giver, everyone, fixed == UNSET, spec.method)
        if known and spec.redraw and known.resized and not known.published:
            grown = np.isin(names, known.resized)
            movable = ~self.constraints.pinned()[rows]
            give(draw, parts, names, shares, names.index(spec.redraw), grown, movable, spec.method)
        return parts

    def _refuse_too_few(self, draw: Draw) -> None:
        spec, parts, groups = self.spec, len(self.sizes), draw.groups
        if spec.method == "floor" or (groups and groups.few and len(draw.draws) > 2 * parts):
            return
        if (units := len(groups.identity.units) if groups else len(draw.draws)) >= parts:
            return
        kind, unit = "folds" if spec.folds else "parts", "group" if groups else "row"
        holder = listed(spec.key) if groups and spec.key and not spec.together else "the table"
        remedy = "use a finer key" if groups and spec.key else "bring more rows"
        if groups and spec.together:
            largest = counted(groups.identity.sizes.max(), "row")
            holder = f"`together` links rows into groups of up to {largest}, and {holder}"
            remedy = "name fewer columns in `together`"
        raise StratifyError(
            f"{parts} {kind} need at least {counted(parts, unit)}, but {holder} has {units}. "
            f"Ask for fewer {kind}, or {remedy}."
        )
