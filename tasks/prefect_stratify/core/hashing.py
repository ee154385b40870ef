"""The specified hashes behind every draw. Changing one changes every user's split."""

import json
from functools import lru_cache
from typing import Any

import numpy as np
import xxhash

from .arrays import Hashes, Ints
from .parallel import over_blocks

GOLDEN = np.uint64(0x9E3779B97F4A7C15)
_FIRST, _SECOND = np.uint64(0xBF58476D1CE4E5B9), np.uint64(0x94D049BB133111EB)


def mix(hashes: Hashes) -> Hashes:
    """Apply SplitMix64's finalizer, in place. It maps distinct hashes to distinct hashes."""
    spare = hashes >> 30
    hashes ^= spare
    hashes *= _FIRST
    hashes ^= np.right_shift(hashes, 27, out=spare)
    hashes *= _SECOND
    hashes ^= np.right_shift(hashes, 31, out=spare)
    return hashes


@lru_cache(maxsize=4096)
def salt(*terms: object) -> np.uint64:
    """XXH3-64 of the terms, written out and joined by slashes."""
    return np.uint64(xxhash.xxh3_64_intdigest("/".join(map(str, terms)).encode()))


def checksum(data: Any) -> str:
    """XXH3-128 of some bytes."""
    return xxhash.xxh3_128_hexdigest(data)


def fingerprint(value: Any) -> str:
    """Compute the checksum of a value that JSON can hold."""
    return checksum(json.dumps(value, sort_keys=True).encode())


class Dice:
    """Seeded random numbers that no library's release can change."""

    def __init__(self, *seed: object) -> None:
        self._salt = salt(*seed)
        self._rolled = 0

    def of(self, hashes: Hashes) -> Hashes:
        """Give one random hash for each given hash: equal hashes get equal ones."""
        out = np.empty(len(hashes), np.uint64)
        over_blocks(lambda rows: self._draw(hashes[rows], out[rows]), len(out))
        return out

    def roll(self, count: int) -> Hashes:
        """Draw the next random hashes."""
        first, out = self._rolled, np.empty(count, np.uint64)
        self._rolled += count

        def fill(rows: slice) -> None:
            self._draw(np.arange(first + rows.start, first + rows.stop, dtype=np.uint64), out[rows])

        over_blocks(fill, count)
        return out

    def below(self, limit: int | Ints, count: int) -> Ints:
        """Whole numbers from 0 up to a limit, or up to one limit each."""
        return (self.roll(count) >> 1).view(np.int64) % limit

    def _draw(self, hashes: Hashes, out: Hashes) -> None:
        np.multiply(hashes, GOLDEN, out=out)
        out += self._salt
        mix(out)
