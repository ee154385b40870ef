"""The parts' shares as exact ratios of whole numbers."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import lru_cache

import numpy as np

from ....core.arrays import Ints
from ....core.errors import StratifyError
from ....options.timing import Size


@dataclass(frozen=True)
class Shares:
    """Part `j` should get `weights[j] / total` of every count."""

    weights: Ints
    total: int
    largest: int
    strict: bool = False  # whether part sizes must hold even for a trickle of new rows

    @classmethod
    def of(cls, parts: Mapping[str, Size], rows: int, rare: int = 0) -> "Shares":
        """Compute the shares of the rows that `rare` leaves, in the order of `parts`."""
        names, sizes = list(parts), list(parts.values())
        given = [size for size in sizes if size != "rest"]
        if not given:
            weights = [1]
        elif isinstance(given[0], float):
            weights = list(_ratio(tuple(sizes)))
        else:
            weights = _counts(names, sizes, rows, rare)
        order = sorted(range(len(names)), key=lambda at: (-weights[at], standard_rank(names[at])))
        return cls(np.array(weights), sum(weights), order[0])

    def __len__(self) -> int:
        return len(self.weights)

    @property
    def even(self) -> bool:
        return bool(self.weights.min() == self.weights.max())

    def expected(self, counts: Ints | int) -> tuple[Ints, Ints]:
        """Give each part's exact share of each count, as whole rows and a rest out of `total`."""
        whole, remainder = np.divmod(np.multiply.outer(counts, self.weights), self.total)
        return whole, remainder


def standard_rank(name: str) -> tuple[bool, int, str]:
    """Give an order of parts that is not that of `sizes`, whose keys a JSON store may reorder."""
    return name != "train", len(name), name


def exact(share: float) -> Fraction:
    """Find the fraction that a float stands for: 0.07 is 7/100, and `1 - 0.7` is 3/10."""
    simple = Fraction(share).limit_denominator(10**6)
    return simple if abs(simple - share) < 1e-13 else Fraction(max(1, round(share * 10**9)), 10**9)


@lru_cache(maxsize=64)
def _ratio(sizes: tuple[float | str, ...]) -> tuple[int, ...]:
    given = [exact(size) for size in sizes if not isinstance(size, str)]
    shares = [1 - sum(given) if isinstance(size, str) else exact(size) for size in sizes]
    if sum(shares) != 1:  # as when thirds are typed with seven digits
        shares = [Fraction(share).limit_denominator(10**5) or share for share in shares]
    scale = min(10**9, math.lcm(*(share.denominator for share in shares)))
    return tuple(max(1, round(share * scale)) for share in shares)


def _counts(names: list[str], sizes: Sequence[float | str], rows: int, rare: int) -> list[int]:
    asked = sum(int(size) for size in sizes if size != "rest")
    if "rest" in sizes:
        if asked >= rows - rare:
            raise StratifyError(
                f"`sizes` asks for {asked:,} rows besides the 'rest', but there are "
                f"{rows - rare:,} to "
                "share out. Ask for fewer rows."
            )
        return [rows - rare - asked if size == "rest" else int(size) for size in sizes]
    counts = [int(size) for size in sizes]
    if asked == rows and max(counts) > rare:
        counts[counts.index(max(counts))] -= rare
    if sum(counts) != rows - rare:
        shares = " and ".join(
            f"{n}={count / asked:.4g}" for n, count in zip(names, counts, strict=True)
        )
        raise StratifyError(
            f"The row counts in `sizes` sum to {asked:,}, but there are {rows:,} rows. "
            f"Give shares ({shares}), or call one part's size 'rest'."
        )
    return counts
