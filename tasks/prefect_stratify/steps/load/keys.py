"""A batch's keys as words."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ...core import arrow
from ...core.arrays import Ints, Words
from ...tables.cells import NUMBER, spells_missing
from ...tables.hashes import tagged_words


def key_words(columns: list[pa.Array]) -> tuple[Words, Ints]:
    """Each row's word, and the rows whose key is missing."""
    total, missing = np.zeros(len(columns[0]), np.uint64), np.zeros(len(columns[0]), bool)
    for at, column in enumerate(columns):
        words = tagged_words(at, column, loose=False)
        total += words
        missing |= words == 0
        missing[_missing_among_numbers(column)] = True
    return total, np.flatnonzero(missing)


def _missing_among_numbers(array: pa.Array) -> Ints:
    """`NA` is a missing key among numbers, and Namibia among names."""
    nothing = np.empty(0, np.intp)
    if pa.types.is_dictionary(array.type):
        codes = _missing_among_numbers(arrow.plain(array.dictionary))
        return (
            np.flatnonzero(np.isin(arrow.to_numpy(array.indices), codes)) if len(codes) else nothing
        )
    if array.type not in (pa.string(), pa.large_string()):
        return nothing
    data, starts = arrow.bytes_of(array)
    if not len(data):
        return nothing
    worded = data.take(starts[1:] - 1, mode="clip") - np.uint8(ord("0")) > 9
    if (
        worded.all()
        or not worded.any()
        or not arrow.matches(arrow.pick(array, ~worded)[:8], NUMBER).all()
    ):
        return nothing
    texts = pc.utf8_trim_whitespace(array)
    missing = spells_missing(texts)
    numbers = arrow.matches(texts, NUMBER) | missing | arrow.to_numpy(array.is_null())
    return np.flatnonzero(missing) if numbers.all() else nothing
