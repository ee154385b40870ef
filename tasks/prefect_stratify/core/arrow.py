"""Between Arrow and NumPy by their buffers.

`pa.array`, `pa.scalar` and `to_numpy` import pandas, which takes as long as splitting a million
rows. Code that every file passes through uses these instead.
"""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from .arrays import Ints, Mask, starts_of

_VIEWS = {pa.string_view(): pa.large_string(), pa.binary_view(): pa.large_binary()}
_VIEW_IDS = {kind.id for kind in _VIEWS}


def is_text(kind: pa.DataType) -> bool:
    return kind in (pa.string(), pa.large_string(), pa.string_view())


def is_bytes(kind: pa.DataType) -> bool:
    fixed = pa.types.is_fixed_size_binary(kind)
    return bool(fixed) or kind in (pa.binary(), pa.large_binary(), pa.binary_view())


def is_number(kind: pa.DataType) -> bool:
    return bool(
        pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_decimal(kind)
    )


def is_moment(kind: pa.DataType) -> bool:
    return bool(pa.types.is_timestamp(kind) or pa.types.is_date(kind))


def is_list(kind: pa.DataType) -> bool:
    return hasattr(kind, "value_field")


def list_lengths(array: pa.Array) -> Ints:
    lengths = to_numpy(pc.list_value_length(array))
    return np.where(to_numpy(array.is_valid()), lengths, 0)


def to_numpy(array: pa.Array) -> NDArray[Any]:
    """Convert numbers, times or booleans to NumPy. What stands for a null is arbitrary."""
    if array.type == pa.bool_():
        return to_numpy(array.cast(pa.uint8())).view(np.bool_)
    kind = array.type
    letter = "f" if pa.types.is_floating(kind) else "iu"[pa.types.is_unsigned_integer(kind)]
    dtype = np.dtype(f"{letter}{kind.byte_width}")
    if not len(array):
        return np.empty(0, dtype)
    return np.frombuffer(array.buffers()[1], dtype, len(array), array.offset * dtype.itemsize)


def where_true(array: pa.Array) -> Mask:
    """Convert a boolean array to NumPy, with null as false."""
    return to_numpy(pc.and_kleene(array, array.is_valid()) if array.null_count else array)


def from_numpy(values: NDArray[Any], valid: Mask | None = None) -> pa.Array:
    data = np.packbits(values, bitorder="little") if values.dtype == bool else values
    bitmap = None if valid is None else pa.py_buffer(np.packbits(valid, bitorder="little"))
    buffers = [bitmap, pa.py_buffer(np.ascontiguousarray(data))]
    return pa.Array.from_buffers(pa.from_numpy_dtype(values.dtype), len(values), buffers)


def slices(data: Any, starts: Ints) -> pa.Array:
    """Consecutive runs of UTF-8 bytes as an array of text, with no copy of the bytes."""
    buffers = [None, pa.py_buffer(starts.astype(np.int32)), pa.py_buffer(data)]
    return pa.Array.from_buffers(pa.string(), len(starts) - 1, buffers)


def texts(values: Iterable[str]) -> pa.Array:
    encoded = [value.encode() for value in values]
    return slices(b"".join(encoded), starts_of(np.array([len(each) for each in encoded], int)))


def text(value: str) -> pa.Scalar:
    return texts([value])[0]


def bytes_of(array: pa.Array) -> tuple[NDArray[np.uint8], Ints]:
    """Get the bytes behind text or binary values, and where each value starts and the last ends."""
    if not len(array):
        return np.empty(0, np.uint8), np.zeros(1, np.int32)
    _, offsets, data = array.buffers()
    width = 8 if array.type in (pa.large_string(), pa.large_binary()) else 4
    starts = np.frombuffer(offsets, f"i{width}", len(array) + 1, array.offset * width)
    return np.frombuffer(data or b"", np.uint8)[starts[0] : starts[-1]], starts - starts[0]


def whole(column: pa.ChunkedArray) -> pa.Array:
    """Get a table's column as one array."""
    if column.num_chunks == 1:
        return column.chunk(0)
    return pa.concat_arrays(column.chunks) if column.num_chunks else pa.nulls(0, column.type)


def plain(array: pa.Array) -> pa.Array:
    """Put the same values in a layout that every compute function takes."""
    if isinstance(array, pa.ExtensionArray):
        return _uuid_texts(array.storage) if array.type == pa.uuid() else plain(array.storage)
    if pa.types.is_dictionary(array.type):
        return plain(array.dictionary).take(array.indices)
    if pa.types.is_run_end_encoded(array.type):
        return plain(pc.run_end_decode(array))
    if array.type == pa.float16():
        return array.cast(pa.float32())
    return array.cast(_VIEWS[array.type]) if array.type.id in _VIEW_IDS else array


def _uuid_texts(array: pa.Array) -> pa.Array:
    stored = array.buffers()[1].slice(16 * array.offset, 16 * len(array))
    digits = np.frombuffer(stored.hex().lower(), np.uint8).reshape(-1, 32)
    spelled = np.insert(digits, [8, 12, 16, 20], ord("-"), axis=1)
    return null_where(
        slices(spelled.ravel(), 36 * np.arange(len(array) + 1)), to_numpy(array.is_null())
    )


def without_views(field: pa.Field) -> pa.Field:
    """Replace view types at any depth, because Arrow cannot pick rows from them."""
    kind = field.type
    if kind.id in _VIEW_IDS:
        return field.with_type(_VIEWS[kind])
    if pa.types.is_struct(kind):
        return field.with_type(pa.struct(list(map(without_views, kind))))
    if pa.types.is_map(kind):
        key, item = without_views(kind.key_field), without_views(kind.item_field)
        return field.with_type(pa.map_(key, item, kind.keys_sorted))
    if pa.types.is_large_list(kind):
        return field.with_type(pa.large_list(without_views(kind.value_field)))
    if pa.types.is_list(kind) or pa.types.is_fixed_size_list(kind):
        size = getattr(kind, "list_size", -1)
        return field.with_type(pa.list_(without_views(kind.value_field), size))
    return field


def widened(field: pa.Field) -> pa.Field:
    """Widen a dictionary type, so that it has room for the values of several dictionaries."""
    kind = field.type
    narrow = pa.types.is_dictionary(kind) and kind.index_type.bit_width < 32
    return (
        field.with_type(pa.dictionary(pa.int32(), kind.value_type, kind.ordered))
        if narrow
        else field
    )


def leaves(array: pa.Array) -> list[pa.Array]:
    """List the arrays of plain values inside a nested one."""
    if pa.types.is_struct(array.type):
        return [leaf for child in array.flatten() for leaf in leaves(child)]
    return leaves(array.values) if array.type.num_fields else [array]


def largest_size(array: pa.Array) -> float:
    """Tell how far from zero the furthest number is."""
    return float(max(abs(value or 0) for value in pc.min_max(array).as_py().values()))


def matches(array: pa.Array, pattern: str) -> Mask:
    """Tell whether each text is, from end to end, what a regular expression describes."""
    return where_true(pc.match_substring_regex(array, f"^(?:{pattern})$"))


def pick(array: pa.Array, rows: Ints | Mask) -> pa.Array:
    return array.filter(from_numpy(rows)) if rows.dtype == bool else array.take(from_numpy(rows))


def null_where(array: pa.Array, missing: Mask) -> pa.Array:
    if not missing.any():
        return array
    return array.take(from_numpy(np.arange(len(array)), valid=~missing))
