"""One seeded draw: which method places the rows that have no part yet."""

from dataclasses import dataclass, replace

import numpy as np

from ...core.arrays import Hashes, Ints, Mask, cross_tally, gather, scatter, sort_hashes
from ...core.errors import StratifyError
from ...core.hashing import Dice
from ...core.parts import UNSET, renumbered
from ...dataset import Dataset, Identity
from ..bin import Margin, Strata, restricted
from .allocate.counts import best_counts, dealt_counts, fair_counts
from .allocate.floor import floor_parts
from .allocate.mending import mended
from .allocate.picking import as_draws, by_draw, by_value, lots_of, spread
from .allocate.shares import Shares, standard_rank
from .constraints.groups import Groups
from .optimise.balance import balanced_units


@dataclass(frozen=True)
class Draw:
    strata: Strata
    draws: Hashes  # a random hash for each row
    groups: Groups | None
    keys: Identity | None
    seed: int
    dice: Dice
    shuffle: bool = True

    @classmethod
    def of(
        cls,
        data: Dataset,
        strata: Strata,
        groups: Groups | None,
        seed: int,
        run: int = 0,
        *,
        shuffle: bool = True,
    ) -> "Draw":
        """Prepare a draw.

        Without a key it goes by position, so each `run` on a history has its own.
        """
        dice = Dice(seed, "rows", run)
        if not shuffle:
            draws = as_draws(np.arange(data.rows), data.rows)
        else:
            draws = dice.of(data.keys.hashes) if data.keys else dice.roll(data.rows)
        if groups and groups.identity is not data.keys:  # a group's rows share one, as a key's do
            tied, members = groups.tied, Identity(groups.identity.hashes[groups.tied])
            draws[tied] = members.to_rows(members.total(draws[tied]))
        return cls(strata, draws, groups, data.keys, seed, Dice(seed, "counts", run), shuffle)

    def among(self, rows: Mask) -> "Draw":
        if rows.all():
            return self
        return replace(
            self,
            strata=restricted(self.strata, rows),
            draws=self.draws[rows],
            groups=self.groups and self.groups.among(rows),
            keys=self.keys and Identity(self.keys.hashes[rows]),
        )

    def parts(
        self, names: list[str], shares: Shares, method: str, fixed: Ints | None = None
    ) -> Ints:
        """Choose each row's part, as a position in `names`. `fixed` has those that are settled."""
        order = np.array(
            sorted(range(len(names)), key=lambda at: standard_rank(names[at])), np.uint8
        )
        ranks = order.argsort()
        shares = replace(shares, weights=shares.weights[order], largest=int(ranks[shares.largest]))
        fixed = None if fixed is None else renumbered(fixed, ranks)
        if (rare := self.strata.rare) is not None:
            fixed = self._or_unset(fixed)
            fixed[rare & (fixed == UNSET)] = shares.largest
        if len(names) == 1:
            return np.zeros(len(self.draws), np.uint8)
        test = int(ranks[names.index("test")]) if "test" in names else 1 - shares.largest
        parts = self._placed(
            None if method == "random" else self.strata,
            shares,
            fixed,
            test if method == "floor" else None,
        )
        return parts if (ranks == np.arange(len(ranks))).all() else gather(order, parts)

    def _placed(
        self, strata: Strata | None, shares: Shares, fixed: Ints | None, floor: int | None
    ) -> Ints:
        if strata is None or strata.only:
            margin = strata.only if strata else None
            if not self.groups:
                return self._single_rows(margin, shares, fixed, floor)
            if self.groups.few and self.shuffle and self.strata.rare is None:
                return self._around_few(self.groups, margin, shares, fixed)
        if floor is not None:
            raise StratifyError("method='floor' cannot split labels. Use method='balanced'.")
        counted = None if self.strata.rare is None else ~self.strata.rare
        identity = self.groups.identity if self.groups else self.keys
        return balanced_units(
            strata, identity, self._or_unset(fixed), counted, self.draws, shares, self.dice
        )

    def _or_unset(self, fixed: Ints | None) -> Ints:
        return np.full(len(self.draws), UNSET, np.uint8) if fixed is None else fixed

    def _around_few(
        self, groups: Groups, margin: Margin | None, shares: Shares, fixed: Ints | None
    ) -> Ints:
        single = self._or_unset(fixed) == UNSET
        rows = groups.tied[single[groups.tied]]
        drawn = self._single_rows(margin, shares, None if fixed is None else fixed.copy())
        if not len(rows):
            return drawn
        single[rows] = False
        codes = margin.codes if margin else np.zeros(len(drawn), np.uint8)
        if margin and margin.source and margin.kind == "bins":
            order = by_value(margin.source, self.draws)
        else:
            hashes: Hashes = self.draws & np.uint64(2**32 - 1)
            hashes |= codes.astype(np.uint64) << np.uint64(32)
            order = sort_hashes(hashes)[0]
        parts, exact = mended(drawn, order, codes, single, rows, self.draws, shares, self.dice)
        if exact:
            return parts
        parts[single] = UNSET
        return self._single_rows(margin, shares, parts)

    def _single_rows(
        self, margin: Margin | None, shares: Shares, fixed: Ints | None, floor: int | None = None
    ) -> Ints:
        """Split single rows that are each in one stratum: choose the counts, then the rows."""
        draws, dice = self.draws, self.dice
        codes = margin.codes if margin else np.zeros(len(draws), np.uint8)
        fresh = margin.sizes if margin else np.array([len(draws)])
        known = np.zeros((len(fresh), len(shares)), np.int64)
        free: Ints | slice = slice(None)
        if fixed is not None:
            if not len(free := np.flatnonzero(fixed == UNSET)):
                return fixed
            states = np.minimum(fixed, len(shares))  # a part, then new, then rare
            if self.strata.rare is not None:
                states[self.strata.rare] = len(shares) + 1
            table = cross_tally(codes, len(fresh), states, len(shares) + 2)
            known, fresh = table[:, :-2], table[:, -2]

        if floor is not None:
            drawn = floor_parts(codes[free], known, fresh, shares, floor, self.seed)
        elif margin and margin.source and margin.kind == "bins":
            order = by_value(margin.source, draws)
            drawn = spread(fair_counts(known, fresh, shares, None, dice), dice)
            if fixed is None:
                return scatter(drawn, order)
            free = order[fixed[order] == UNSET]
        else:
            codes, draws = codes[free], draws[free]
            lots = lots_of(codes, len(fresh), draws) if margin else np.zeros(1, np.uint64)
            if known.any():
                counts = fair_counts(known, fresh, shares, lots, dice)
            elif self.shuffle:
                counts = best_counts(fresh, shares, lots, dice)
            else:
                counts = dealt_counts(codes, fresh, len(shares))
            drawn = by_draw(codes, counts, draws)
        if fixed is None:
            return drawn
        fixed[free] = drawn
        return fixed
