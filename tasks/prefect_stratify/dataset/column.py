"""A deciding column as its distinct values and a small code for each row."""

from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..core import arrow
from ..core.arrays import Hashes, Ints, Mask, code_type, dense_ranks, gather, starts_of, tally
from ..core.errors import StratifyError, quoted
from ..core.parallel import on_threads


@dataclass
class Coded:
    """One batch's share of a column, as compact as is quick."""

    values: pa.Array
    rows: int
    codes: Ints | None = None  # into `values`, or one past them if missing; None: a value a row
    ones: Ints | None = None  # instead of codes, where the values are 0 and 1: the rows with 1
    lengths: Ints | None = None  # for a column of lists, whose items the other fields describe

    def dense_codes(self) -> Ints | None:
        if self.ones is None:
            return self.codes
        codes = np.zeros(self.rows, np.uint8)
        codes[self.ones] = 1
        return codes


@dataclass
class Column:
    values: pa.Array  # sorted, and each in use
    codes: Ints  # `len(values)` where the row's value is missing
    counts: Ints  # for each value, and last for missing
    order: Ints | None = None  # a stable argsort of the codes, if coding them left one behind
    categorical: bool = False  # whether its values are classes, whatever they look like

    def coded(self, values: pa.Array | None = None) -> Coded:
        return Coded(self.values if values is None else values, len(self.codes), self.codes)

    def only(self, kept: Mask) -> "Column":
        return join([Coded(self.values, int(kept.sum()), self.codes[kept])])


@dataclass
class Labels:
    """A multi-label target: one entry for each label that is set."""

    names: pa.Array
    rows: Ints
    codes: Ints


def compact(array: pa.Array, name: str, *, sparse: bool) -> Coded:
    """Encode a batch compactly. With `sparse`, 0s and 1s become the positions of the 1s."""
    if not (pa.types.is_dictionary(array.type) and arrow.is_text(array.type.value_type)):
        array = arrow.plain(array)
    kind, rows = array.type, len(array)
    if (
        arrow.is_list(kind)
        and not pa.types.is_map(kind)
        and not pa.types.is_nested(kind.value_type)
    ):
        items = compact(array.flatten(), name, sparse=False)
        items.lengths = arrow.list_lengths(array)
        return items
    if pa.types.is_nested(kind):
        raise StratifyError(
            f"The column {quoted(name)} holds {kind}, which cannot decide a split. "
            "Use a column of plain values, or of lists of them."
        )
    batch = _encode(array)
    if sparse and batch.codes is not None and len(batch.values) <= 2 and not array.null_count:
        flags = batch.values.cast(pa.string()).to_pylist() if _may_be_flags(batch.values) else []
        if flags and set(flags) <= {"0", "1", "false", "true"} and len(set(flags)) == len(flags):
            is_set = np.array([flag in ("1", "true") for flag in flags])
            ones = np.flatnonzero(is_set[batch.codes]).astype(np.int32)
            pair = ("false", "true") if flags[0].isalpha() else ("0", "1")
            return Coded(arrow.texts(pair).cast(batch.values.type), rows, ones=ones)
    return batch


def _may_be_flags(values: pa.Array) -> bool:
    kind = values.type
    return kind == pa.bool_() or arrow.is_number(kind) or arrow.is_text(kind)


def _encode(array: pa.Array) -> Coded:
    kind, rows = array.type, len(array)
    if pa.types.is_decimal(kind):
        with suppress(pa.ArrowInvalid):
            return _encode(array.cast(pa.int64()))
        return _encode(array.cast(pa.string()).cast(pa.float64()))
    if kind == pa.null() or not rows:
        return Coded(arrow.plain(array[:0]), rows, np.zeros(rows, np.uint8))
    if (pa.types.is_integer(kind) or kind == pa.bool_()) and not array.null_count:
        numbers = arrow.to_numpy(array)
        numbers = numbers.view(np.uint8) if kind == pa.bool_() else numbers
        low, high = int(numbers.min()), int(numbers.max())
        if high - low < min(rows, 1 << 16):
            codes = np.empty(rows, code_type(high - low + 1))
            np.subtract(numbers, numbers.dtype.type(low), out=codes, casting="unsafe")
            if numbers.dtype == np.int8 or numbers.dtype == np.int16:
                codes &= (1 << 8 * min(numbers.itemsize, codes.itemsize)) - 1
            values = np.arange(low, high + 1, dtype=numbers.dtype)
            return Coded(arrow.from_numpy(values).cast(kind), rows, codes)
    if not pa.types.is_dictionary(kind):
        probe = array[:512]
        if len(probe.unique()) > 0.9 * len(probe) and not arrow.is_bytes(kind):
            return Coded(array, rows)
        array = array.dictionary_encode()
    values = arrow.plain(array.dictionary)
    codes = arrow.to_numpy(array.indices).astype(code_type(len(values) + 1))
    if array.null_count:
        codes[arrow.to_numpy(array.is_null())] = len(values)
    return Coded(values, rows, codes)


def join(batches: list[Coded]) -> Column:
    """Join batches whose values have one type, as one column."""
    pooled = (
        batches[0].values if len(batches) == 1 else pa.concat_arrays([c.values for c in batches])
    )
    values, ranks, order = _distinct(pooled)
    missing = len(values)
    if all(batch.codes is None and batch.ones is None for batch in batches):
        return Column(values, ranks, tally(ranks, missing + 1), order)

    value_starts = starts_of(np.array([len(batch.values) for batch in batches]))
    row_starts = starts_of(np.array([batch.rows for batch in batches]))
    codes = np.empty(row_starts[-1], code_type(missing + 1))

    def recode(at: int) -> None:
        own = ranks[value_starts[at] : value_starts[at + 1]]
        index, out = batches[at].dense_codes(), codes[row_starts[at] : row_starts[at + 1]]
        if index is None:
            out[:] = own
        else:
            np.append(own, np.int32(missing)).astype(codes.dtype).take(index, out=out, mode="clip")

    on_threads(recode, range(len(batches)))
    counts = tally(codes, missing + 1)
    if (used := counts[:-1] > 0).all():
        return Column(values, codes, counts)
    renumbered = starts_of(used).astype(code_type(int(used.sum()) + 1))
    return Column(
        arrow.pick(values, used), gather(renumbered, codes), counts[np.append(used, True)]
    )


def _distinct(array: pa.Array) -> tuple[pa.Array, Ints, Ints | None]:
    """Find the sorted distinct values, each value's place among them, and perhaps an argsort."""
    if array.type == pa.null() or not len(array):
        return array[:0], np.zeros(len(array), np.int32), None
    if arrow.is_text(array.type) or arrow.is_bytes(array.type) or pa.types.is_decimal(array.type):
        coded = array.dictionary_encode()
        order = arrow.to_numpy(pc.sort_indices(coded.dictionary))
        places = np.empty(len(order) + 1, np.int32)
        places[order], places[-1] = np.arange(len(order)), len(order)
        ranks = places.take(arrow.to_numpy(coded.indices), mode="clip")
        if array.null_count:
            ranks[arrow.to_numpy(array.is_null())] = len(order)
        return arrow.pick(coded.dictionary, order), ranks, None
    numbers = arrow.to_numpy(array)
    missing = np.isnan(numbers) if numbers.dtype.kind == "f" else np.zeros(len(array), bool)
    if array.null_count:
        missing |= arrow.to_numpy(array.is_null())
    if not missing.any():
        if (
            numbers.dtype == np.int64
            and (span := int(numbers.max()) - int(low := numbers.min())) < len(numbers) // 4
        ):
            offsets, used = numbers - low, np.zeros(span + 1, bool)  # such as many users' ids
            used[offsets] = True
            values = arrow.from_numpy(np.flatnonzero(used) + low).view(array.type)
            return values, gather(starts_of(used).astype(np.int32), offsets), None
        ranks, order, heads = dense_ranks(_sortable(numbers))
        return arrow.pick(array, gather(order, heads)), ranks, order
    present = np.flatnonzero(~missing)
    values, inner, within = _distinct(arrow.pick(array, present))
    ranks = np.full(len(array), len(values), np.int32)
    ranks[present] = inner
    return (
        values,
        ranks,
        None if within is None else np.append(present[within], np.flatnonzero(missing)),
    )


def _sortable(numbers: Ints) -> Hashes:
    """Make hashes that sort as the numbers do."""
    if numbers.dtype.kind in "ub":
        return numbers.astype(np.uint64)
    if numbers.dtype.kind == "f":
        bits = np.add(numbers, 0.0, dtype=np.float64).view(np.int64)
        bits ^= (bits >> 63) & np.int64(2**63 - 1)
    else:
        bits = numbers.astype(np.int64)
    bits ^= np.int64(-(2**63))
    return bits.view(np.uint64)
