"""Each cell as one 64-bit hash that depends on its value alone.

7, 7.0 and the text `7` give one hash, whatever the file format or integer width, and `007` gives
another. A missing cell gives 0. No cell's hash depends on its neighbours, so it stays the same as
the data grows. Stored histories rest on these hashes: changing one is a new format.
"""

from collections import defaultdict
from collections.abc import Sequence
from functools import cache
from itertools import count
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..core import arrow
from ..core.arrays import Floats, Hashes, Ints, Mask, ranges, starts_of
from ..core.hashing import GOLDEN, mix, salt
from ..core.parallel import packed
from .cells import BOOLEANS, MISSING, NUMBER, iso_moments
from .cells.numbers import cast_numbers, padded_codes

_NAN = np.float64("nan").view(np.uint64) & ~np.uint64(1 << 63)
_TAIL_MASKS = np.array([(1 << 8 * kept) - 1 for kept in range(9)], np.uint64)
_NANOSECONDS = {"s": 10**9, "ms": 10**6, "us": 10**3, "ns": 1}
_SPACES = b" \t\r\n"
_STACKED_CELLS = 1 << 16
_LONGEST_NUMBER = 26  # -1.234567890123456789e-100


def row_hashes(tags: Sequence[object], columns: Sequence[pa.Array], *, loose: bool) -> Hashes:
    """Hash rows, as the sum of what each column adds."""
    rows, total = len(columns[0]), np.zeros(len(columns[0]), np.uint64)
    # In a wide table a call for each column would cost more than the hashing.
    stacks = defaultdict(list)
    for at, column in enumerate(columns):
        stacks[at if pa.types.is_dictionary(column.type) else column.type].append(at)
    for alike in stacks.values():
        for some in packed(alike, lambda _: rows, _STACKED_CELLS if len(alike) > 32 else 0):
            if len(some) == 1:
                total += tagged_hashes(tags[some[0]], columns[some[0]], loose=loose)
                continue
            cells = value_hashes(pa.concat_arrays([columns[at] for at in some]), loose=loose)
            cells = cells.reshape(len(some), rows)
            cells *= np.array([_factor(tags[at]) for at in some])[:, None]
            total += mix(cells).sum(axis=0)
    return total


def _factor(tag: object) -> np.uint64:
    return salt("column", tag) | np.uint64(1)


def tagged_hashes(tag: object, array: pa.Array, *, loose: bool) -> Hashes:
    """Compute what one column adds to each row's hash. A missing cell adds nothing."""
    if pa.types.is_dictionary(array.type) and len(array.dictionary) <= len(array):
        known = np.append(tagged_hashes(tag, array.dictionary, loose=loose), np.uint64(0))
        return _zero_nulls(known.take(arrow.to_numpy(array.indices), mode="clip"), array)
    cells = value_hashes(array, loose=loose)
    cells *= _factor(tag)
    return mix(cells)


def value_hashes(array: pa.Array, *, loose: bool) -> Hashes:
    """Hash each cell. Read loosely, `NA` and the like are missing too."""
    array = arrow.plain(array)
    kind = array.type
    if kind == pa.null():
        return np.zeros(len(array), np.uint64)
    if kind == pa.uint64() and (arrow.to_numpy(array) >> 63).any():
        return value_hashes(array.cast(pa.string()), loose=loose)
    if pa.types.is_floating(kind):
        cells = _floats(arrow.to_numpy(array))
    elif pa.types.is_integer(kind) or kind == pa.bool_():
        cells = _integers(arrow.to_numpy(array))
    elif arrow.is_text(kind):
        cells = _texts(array, loose)
    elif arrow.is_bytes(kind):
        cells = _bytes(*arrow.bytes_of(array.cast(pa.large_binary())))
    elif arrow.is_moment(kind) or pa.types.is_duration(kind):
        cells = _moments(array)
    elif pa.types.is_struct(kind):
        cells = np.zeros(len(array), np.uint64)
        for field, child in zip(kind, array.flatten(), strict=True):
            cells += tagged_hashes(field.name, child, loose=loose)
    elif pa.types.is_map(kind):
        cells = value_hashes(
            array.cast(pa.list_(pa.struct([kind.key_field, kind.item_field]))), loose=loose
        )
    elif arrow.is_list(kind):
        lengths = arrow.list_lengths(array)
        cells = _sequences(mix(value_hashes(array.flatten(), loose=loose)), lengths, lengths + 1)
    elif pa.types.is_decimal(kind):
        cells = _texts(without_zeros(array.cast(pa.string())), loose)
    else:  # times of day
        cells = _texts(array.cast(pa.string()), loose)
    return _zero_nulls(cells, array)


def rounded_hashes(array: pa.Array) -> Hashes:
    """Hash cells loosely, and with fractions rounded to the 24 bits that a 32-bit float keeps.

    The order of a list's items does not count.
    """
    if arrow.is_list(array.type) and not pa.types.is_map(array.type):
        sums = np.append(
            np.uint64(0), np.cumsum(rounded_hashes((array := arrow.plain(array)).flatten()))
        )
        return _zero_nulls(mix(np.diff(sums[starts_of(arrow.list_lengths(array))]) + GOLDEN), array)
    if pa.types.is_dictionary(array.type) and 0 < len(array.dictionary) <= len(array):
        known = rounded_hashes(array.dictionary)
        return _zero_nulls(known.take(arrow.to_numpy(array.indices), mode="clip"), array)
    cells = value_hashes(array, loose=True)
    if not pa.types.is_integer(array.type):
        bits = cells ^ _NAN  # a number's own, also where it was text
        nearest = (bits + ((1 << 28) - 1) + (bits >> 29 & 1)) >> 29 << 29
        with np.errstate(invalid="ignore"):
            whole = np.floor(bits.view(np.float64)) == bits.view(np.float64)
        cells = np.where(whole, cells, nearest ^ _NAN)
    return mix(cells)


def exact_hashes(array: pa.Array) -> Hashes:
    """Make hashes that any difference changes, even one of spelling."""
    if pa.types.is_dictionary(array.type) and 0 < len(array.dictionary) <= len(array):
        known = exact_hashes(array.dictionary)
        return _zero_nulls(known.take(arrow.to_numpy(array.indices), mode="clip"), array)
    array = arrow.plain(array)
    kind = array.type
    if kind in (pa.null(), pa.bool_()):
        return value_hashes(array, loose=False)
    if arrow.is_text(kind) or arrow.is_bytes(kind):
        cells = _bytes(*arrow.bytes_of(array.cast(pa.large_binary())))
    elif pa.types.is_struct(kind):
        cells = np.full(len(array), GOLDEN)
        for at, child in enumerate(array.flatten()):
            cells += mix(exact_hashes(child) * _factor(at))
    elif pa.types.is_map(kind):
        cells = exact_hashes(array.cast(pa.list_(pa.struct([kind.key_field, kind.item_field]))))
    elif arrow.is_list(kind):
        lengths = arrow.list_lengths(array)
        cells = _sequences(exact_hashes(array.flatten()), lengths, lengths + 1)
    else:
        width = kind.byte_width
        stored = array.buffers()[1] or b""
        data = np.frombuffer(stored, np.uint8, width * len(array), width * array.offset)
        if width in (1, 2, 4, 8):
            cells = mix(data.view(f"u{width}") + GOLDEN)
        else:
            cells = _bytes(data, width * np.arange(len(array) + 1))
    return _zero_nulls(cells, array)


def without_zeros(texts: pa.Array) -> pa.Array:
    """Remove the zeros that end the numbers' fractions."""
    return pc.replace_substring_regex(
        texts, r"^(0)E-\d+$|^(-?\d+)\.0*$|^(-?\d+\.\d*[1-9])0+$", r"\1\2\3"
    )


def _zero_nulls(cells: Hashes, array: pa.Array) -> Hashes:
    if array.null_count:
        cells[arrow.to_numpy(array.is_null())] = 0
    return cells


def _floats(values: Any) -> Hashes:
    numbers: Floats = np.add(values, 0.0, dtype=np.float64)  # which also turns -0.0 into 0.0
    missing = np.isnan(numbers)
    cells = numbers.view(np.uint64)
    cells ^= _NAN
    if missing.any():
        cells[missing] = 0
    return cells


def _integers(values: Ints) -> Hashes:
    numbers = values.astype(np.float64)
    cells = numbers.view(np.uint64) ^ _NAN
    if len(values) and max(-numbers.min(), numbers.max()) >= 2**53:
        values = values.astype(np.int64)
        inexact = (numbers >= 2.0**63) | (
            np.minimum(numbers, 2.0**63 - 1024).astype(np.int64) != values
        )
        cells[inexact] = mix(values[inexact].view(np.uint64) + salt("integer"))
    return cells


def _moments(array: pa.Array) -> Hashes:
    kind = array.type
    unit = {pa.date32(): 86_400 * 10**9, pa.date64(): 10**6}.get(kind) or _NANOSECONDS[kind.unit]
    ticks = arrow.to_numpy(array).astype(np.int64).view(np.uint64)
    return mix(ticks * np.uint64(unit) + salt("moment"))


def _texts(array: pa.Array, loose: bool) -> Hashes:
    data, starts = arrow.bytes_of(array)
    if not len(data):
        return np.zeros(len(array), np.uint64)
    lengths = starts[1:] - starts[:-1]
    if not array.null_count and lengths.max() <= _LONGEST_NUMBER:
        numbers = _all_numbers(array)
        if numbers is not None and numbers.all():
            return numbers
    starts = starts.astype(np.intp)
    first, last = data.take(starts[:-1], mode="clip"), data.take(starts[1:] - 1, mode="clip")
    filled = lengths > 0
    if array.null_count:
        filled &= arrow.to_numpy(array.is_valid())
    if (padded := (np.minimum(first, last) <= ord(" ")) & filled).any() and (
        np.isin(first[padded], list(_SPACES)).any() or np.isin(last[padded], list(_SPACES)).any()
    ):
        return _texts(pc.ascii_trim(array, _SPACES.decode()), loose)

    cells = np.zeros(len(array), np.uint64)
    # A cheap look at the ends spares most texts a closer one.
    numeric = filled & _between(first, "+", "9") & _between(last, ".", "9")
    numeric &= lengths <= _LONGEST_NUMBER
    dated = filled & _between(first, "0", "9") & (lengths >= 10)
    if dated.any():
        dated &= data.take(starts[:-1] + 4, mode="clip") == ord("-")
        for rows, moments in iso_moments(arrow.pick(array, dated)) if dated.any() else ():
            cells[np.flatnonzero(dated)[rows]] = _moments(moments)
        numeric &= cells == 0
    if numeric.any():
        cells[numeric] = _numbers(arrow.pick(array, numeric))
    if (other := filled & (cells == 0)).all():
        cells = _spelled(_bytes(data, starts), lengths, loose)
    elif other.any():
        hashed = _bytes(*arrow.bytes_of(arrow.pick(array, other)))
        cells[other] = _spelled(hashed, lengths[other], loose)
    return cells


def _between(octets: Ints, low: str, high: str) -> Mask:
    return octets - np.uint8(ord(low)) <= ord(high) - ord(low)


def _numbers(array: pa.Array) -> Hashes:
    """Hash texts that are numbers, and give 0 for codes such as `007`, `+49` and `12e4`."""
    if (cells := _all_numbers(array)) is None:
        cells = np.zeros(len(array), np.uint64)
        if (fits := arrow.matches(array, NUMBER)).any() and not fits.all():
            cells[fits] = _numbers(arrow.pick(array, fits))
    return cells


def _all_numbers(array: pa.Array) -> Hashes | None:
    """Hash texts as numbers, or give None unless Arrow can parse every one."""
    if (integers := cast_numbers(array, pa.int64())) is not None:
        cells = _integers(integers)
        cells[padded_codes(array)] = 0
        return cells
    if (numbers := cast_numbers(array, pa.float64())) is None:
        return None
    cells = _floats(numbers)
    if len(rows := np.flatnonzero(numbers == np.floor(numbers))):
        whole = arrow.pick(array, rows)
        scientific = arrow.matches(whole, r"-?[1-9](\.\d+[eE][-+]?|[eE][-+])\d\d?")
        cells[rows[~scientific]] = 0
        if (plain := arrow.matches(whole, r"-?(0|[1-9]\d*)(\.0*)?")).any():
            exact = arrow.pick(whole, plain).cast(pa.decimal128(38, 0))
            low, high = np.frombuffer(exact.buffers()[1], np.int64, 2 * len(exact)).reshape(-1, 2).T
            cells[rows[plain]] = np.where(high == low >> 63, _integers(low), 0)
    return cells


def _spelled(cells: Hashes, lengths: Ints, loose: bool) -> Hashes:
    """Give `True`, `inf` and, read loosely, `NA` the hashes of the values that they spell."""
    spellings, values = _spellings(loose)
    if len(rows := np.flatnonzero(lengths <= 9)):
        short = cells if len(rows) == len(cells) else cells[rows]
        slots = (short & np.uint64(len(spellings) - 1)).view(np.int64)
        found = spellings.take(slots) == short
        cells[rows[found]] = values[slots[found]]
    return cells


@cache
def _spellings(loose: bool) -> tuple[Hashes, Hashes]:
    """Build a small table without collisions, from a spelling's hash to its value's hash."""
    meanings: dict[str, float] = {**BOOLEANS, "inf": np.inf, "-inf": -np.inf}
    meanings |= dict.fromkeys(MISSING if loose else (), np.nan)
    mixed = {"nan": "NaN", "nat": "NaT"}
    cased = {
        spelling: value
        for text, value in meanings.items()
        for spelling in (text, text.upper(), text.title(), mixed.get(text, text))
    }
    hashes = _bytes(*arrow.bytes_of(arrow.texts(cased)))
    size = next(1 << n for n in count(8) if len(set((hashes % (1 << n)).tolist())) == len(hashes))
    spellings, values = np.ones(size, np.uint64), np.zeros(size, np.uint64)
    spellings[hashes % size], values[hashes % size] = hashes, _floats(np.array([*cased.values()]))
    return spellings, values


def _bytes(data: Any, starts: Ints) -> Hashes:
    """Hash byte strings eight bytes at a time, all strings at once."""
    lengths = np.diff(starts).astype(np.int64)
    counts = (lengths + 7) >> 3
    longest = int(counts.max(initial=0))
    padded = np.zeros(len(data) + 8 * min(longest, 16) + 8, np.uint8)
    padded[: len(data)] = data
    eights = np.ndarray(len(padded) - 7, "<u8", padded, strides=(1,))
    if longest > 16:
        cells = eights[8 * ranges(np.zeros_like(counts), counts) + np.repeat(starts[:-1], counts)]
        filled = counts > 0
        cells[np.cumsum(counts)[filled] - 1] &= _TAIL_MASKS[(lengths[filled] - 1) % 8 + 1]
        return _sequences(cells, counts, lengths, "bytes")
    total = np.zeros(len(lengths), np.uint64)
    first, shortest = starts[:-1].astype(np.intp), int(lengths.min(initial=1 << 62))
    for at, factor in enumerate(_factors(longest)):
        # Texts of one length, such as UUIDs, are a fixed stride apart.
        even = len(data) == shortest * len(first)
        cells = eights[8 * at :: shortest][: len(first)].copy() if even else eights[8 * at :][first]
        if shortest < 8 * at + 8:
            cells &= _TAIL_MASKS.take((shortest if even else lengths) - 8 * at, mode="clip")
        cells *= factor
        total += mix(cells)
    return _finish(total, lengths, "bytes")


def _sequences(items: Hashes, counts: Ints, lengths: Ints, kind: str = "list") -> Hashes:
    """Make one hash for each run of `counts` items, which depends on their order."""
    items *= _factors(int(counts.max(initial=0)))[ranges(np.zeros_like(counts), counts)]
    sums = np.zeros(len(items) + 1, np.uint64)
    np.cumsum(mix(items), out=sums[1:])
    return _finish(np.diff(sums[starts_of(counts)]), lengths, kind)


def _factors(length: int) -> Hashes:
    return mix(np.arange(1, length + 1, dtype=np.uint64) * GOLDEN) | np.uint64(1)


def _finish(total: Hashes, lengths: Ints, kind: str) -> Hashes:
    return mix(total + lengths.astype(np.uint64) * GOLDEN + salt(kind))
