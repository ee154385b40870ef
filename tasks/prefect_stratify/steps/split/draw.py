"""One seeded draw: what is settled beforehand, and which method places the other rows."""

import numpy as np

from ...core.arrays import Ints, Words, cross_tally, gather, scatter
from ...core.errors import StratifyError
from ...core.hashing import Dice
from ...options import SplitSpec
from ..bin import Margin, Strata
from ..load import Dataset
from .balance import balanced_units
from .counts import best_counts, dealt_counts, fair_counts
from .floor import floor_parts
from .history import Recall, identity_of
from .picking import as_draws, by_draw, by_value, lots_of, spread
from .shares import UNSET, Shares, standard_rank


class Draw:
    def __init__(
        self,
        data: Dataset,
        strata: Strata,
        spec: SplitSpec,
        names: list[str],
        shares: Shares,
        recall: Recall | None = None,
        shuffle: bool = True,
    ) -> None:
        self.strata, self.seed, self.keys, self.shuffle = strata, spec.seed, data.keys, shuffle
        self.order = sorted(range(len(names)), key=lambda at: standard_rank(names[at]))
        self.names = [names[at] for at in self.order]
        self.shares = Shares(
            shares.weights[self.order], shares.total, self.order.index(shares.largest)
        )
        identity = (
            identity_of(data, spec, recall.history if recall else None) if spec.grouping else None
        )
        self.groups = identity if identity and identity.repeats else None

        # Without a key, draws go by position, and a later run must not repeat an earlier one's.
        run = len(recall.history.units) if recall else 0
        self.dice, dice = Dice(spec.seed, "counts", run), Dice(spec.seed, "rows", run)
        self.draws: Words
        if not shuffle:
            self.draws = as_draws(np.arange(data.rows), data.rows)
        else:
            self.draws = dice.of(data.keys.words) if data.keys else dice.roll(data.rows)

        #: The parts of known and rare rows, or None if there are no such rows.
        self.fixed = recall.parts(self.names) if recall else None
        if strata.rare is not None:
            self.fixed = self._fixed()
            self.fixed[strata.rare & (self.fixed == UNSET)] = self.shares.largest

    def parts(self, method: str) -> Ints:
        strata = None if method == "random" else self.strata
        if not self.groups and (strata is None or strata.only):
            parts = self._single_rows(strata.only if strata else None, floor=method == "floor")
        elif method == "floor":
            raise StratifyError("method='floor' cannot split labels. Use method='balanced'.")
        else:
            counted = None if self.strata.rare is None else ~self.strata.rare
            identity = self.groups or self.keys
            parts = balanced_units(
                strata, identity, self._fixed(), counted, self.draws, self.shares, self.dice
            )
        in_order = self.order == sorted(self.order)
        return parts if in_order else gather(np.array(self.order, np.uint8), parts)

    def _fixed(self) -> Ints:
        return np.full(len(self.draws), UNSET, np.uint8) if self.fixed is None else self.fixed

    def _single_rows(self, margin: Margin | None, floor: bool) -> Ints:
        """Rows that are each in one stratum, and free of each other: counts first, then rows."""
        fixed, draws, shares, dice = self.fixed, self.draws, self.shares, self.dice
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

        if floor:
            test = self.names.index("test") if "test" in self.names else 1 - shares.largest
            drawn = floor_parts(codes[free], known, fresh, shares, test, self.seed)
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
