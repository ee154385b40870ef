"""Moving as few rows out of one part as bring others up to their sizes."""

import numpy as np

from ....core.arrays import Ints, Mask, tally
from ....core.parts import UNSET, renumbered
from ..draw import Draw
from .shares import Shares


def give(
    draw: Draw,
    parts: Ints,
    names: list[str],
    shares: Shares,
    giver: int,
    takers: Mask,
    movable: Mask,
    method: str,
) -> None:
    """Move rows out of one part, in place, as a stratified draw from its `movable` ones."""
    sizes = tally(parts, UNSET + 1)[: len(names)]
    counted = int(sizes.sum()) - (0 if draw.strata.rare is None else int(draw.strata.rare.sum()))
    whole, remainder = shares.expected(counted)
    short = np.maximum(whole + (2 * remainder >= shares.total) - sizes, 0) * takers
    short[giver] = 0
    pool = movable & (parts == giver)
    pool &= True if draw.strata.rare is None else ~draw.strata.rare
    spare = min(int(pool.sum()), int(short.sum()), max(0, int(sizes[giver] - whole[giver])))
    if not spare:
        return
    wanted = np.diff(np.cumsum(short) * spare // short.sum(), prepend=0)
    wanted[giver] = pool.sum() - spare
    own = np.flatnonzero(wanted)
    counts = Shares(wanted[own], int(wanted.sum()), int(wanted[own].argmax()))
    parts[pool] = renumbered(draw.among(pool).parts([names[at] for at in own], counts, method), own)
