"""The words that stand for nothing, for true and for false."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ...core import arrow
from ...core.arrays import Mask

FEW_VALUES = 20  # up to this many, a column's values are codes or classes, whatever they spell

MARKERS = (
    *("na", "n/a", "n.a.", "nan", "-nan", "nat", "null", "<na>", "\\n"),
    *("#n/a", "#na", "#value!", "#div/0!", "#num!", "#ref!", "-", "--", "?", "."),
)
WORDS = ("none", "nil", "missing")  # among a few numbers, these are as likely answers
MISSING = (*MARKERS, *WORDS)
BOOLEANS = {"true": True, "false": False}


def spells(texts: pa.Array, spellings: tuple[str, ...]) -> Mask:
    return arrow.where_true(
        pc.is_in(pc.ascii_lower(texts), arrow.texts(spellings).cast(texts.type))
    )


def spells_missing(texts: pa.Array, *, words: bool = True) -> Mask:
    return spells(texts, ("", *(MISSING if words else MARKERS)))


def trimmed(texts: pa.Array) -> pa.Array:
    """Remove outer spaces, and give null where nothing is left."""
    texts = pc.utf8_trim_whitespace(texts)
    return arrow.null_where(texts, np.diff(arrow.bytes_of(texts)[1]) == 0)


def read_booleans(texts: pa.Array) -> pa.Array | None:
    """Read texts as booleans, if all that are not missing spell one."""
    present = arrow.null_where(texts, spells_missing(texts, words=False))
    fits = spells(present, tuple(BOOLEANS))
    return present.cast(pa.bool_()) if 0 < fits.sum() == len(texts) - present.null_count else None
