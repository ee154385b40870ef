"""scikit-learn's many kinds of array, on their way into the steps and out again."""

from numbers import Integral
from typing import Any

import numpy as np
import pyarrow as pa

from ...core.arrays import Ints, starts_of
from ...core.errors import StratifyError
from ...dataset import Dataset, Times, read_dataset
from ...options import Reading, SplitSpec
from ...steps.bin import Strata, bin_if_continuous
from ...steps.load import source_for
from ...tables.frames import frame_of, is_a, is_frame, to_arrow


def common_length(*arrays: Any) -> int:
    lengths = [_length(array) for array in arrays if array is not None]
    if len(set(lengths)) != 1:
        raise StratifyError(
            f"Found input variables with inconsistent numbers of samples: {lengths}. "
            "Give arrays of one length."
        )
    return lengths[0]


def _length(array: Any) -> int:
    if len(getattr(array, "shape", ())):
        return int(array.shape[0])
    if isinstance(array, str) or not (hasattr(array, "__len__") or hasattr(array, "__array__")):
        raise TypeError(f"Expected a sequence or array-like, but got {type(array).__name__}.")
    return len(array)


def take(array: Any, rows: Ints) -> Any:
    """Take some rows, as the same kind of array."""
    if array is None:
        return None
    if hasattr(array, "iloc") or isinstance(array, pa.Table | pa.Array | pa.ChunkedArray):
        return array.take(rows)
    if is_a(array, "datasets", "Dataset"):
        return frame_of(array).take(rows)
    if hasattr(array, "tocsr"):
        return array.tocsr()[rows]
    if isinstance(array, np.ndarray):
        return array.take(rows, axis=0) if array.flags.c_contiguous else array[rows]
    return array[rows] if hasattr(array, "shape") else list(map(array.__getitem__, rows.tolist()))


def seed_from(random_state: Any) -> int:
    """Turn `random_state` into a seed.

    A generator, or NumPy's own for None, gives its next number.
    """
    if isinstance(random_state, Integral):
        return int(random_state)
    if isinstance(random_state, np.random.Generator):
        return int(random_state.integers(2**31))
    if random_state is None or isinstance(random_state, np.random.RandomState):
        return int((random_state or np.random).randint(2**31 - 1))
    raise StratifyError(
        f"`random_state` is {random_state!r}. Give a whole number, a generator or None."
    )


def prepare(y: Any, groups: Any, rows: int, **options: Any) -> tuple[Dataset, Strata, SplitSpec]:
    """Load and bin a target. Without one, all rows are alike."""
    targets = _columns(np.zeros(rows, np.uint8) if y is None else y, "y", labels=True)
    keys = {} if groups is None else _columns(groups, "groups", labels=False)
    if y is None:
        options |= {"binning": "none", "bins": 1}
    spec = SplitSpec(by=list(targets), key=list(keys), duplicates="warn", **options)
    data = read_dataset([source_for(pa.table(targets | keys), spec, Reading())], spec, whole=False)
    return data, bin_if_continuous(data, spec), spec


def times_in(groups: Any) -> Times:
    (name, column), *others = _columns(groups, "groups", labels=False).items()
    if others:
        raise StratifyError("`groups` has several columns. Give the rows' times as one.")
    spec = SplitSpec(time=name)
    times = read_dataset(
        [source_for(pa.table({name: column}), spec, Reading())], spec, whole=False
    ).times
    assert times
    return times


def _columns(values: Any, name: str, *, labels: bool) -> dict[str, Any]:
    if is_a(values, "datasets", "Column"):
        values = values[:]
    if is_frame(values):
        frame = frame_of(values)
        own = [str(each) for each in getattr(values, "column_names", None) or values.columns]
        named = own if labels else [f"{name}: {each}" for each in own]
        return dict(zip(named, frame.arrow(own).columns, strict=True))
    if fields := getattr(getattr(values, "dtype", None), "names", None):  # a structured array
        return {
            f"{name}: {each}": to_arrow(np.ascontiguousarray(values[each]))[0] for each in fields
        }
    if hasattr(values, "tocsr"):
        if values.shape[1] == 1:
            return _columns(values.toarray(), name, labels=labels)
        flags = values.tocsr() != 0
        return {name: pa.LargeListArray.from_arrays(flags.indptr, flags.indices)}
    if (
        isinstance(values, list | tuple)
        and values
        and isinstance(values[0], list | tuple | np.ndarray)
    ):
        # Rows of one length are columns, as in scikit-learn. Others are lists of tags.
        values = np.array(values) if len(set(map(len, values))) == 1 else values
    elif not hasattr(values, "__iter__") or hasattr(values, "detach"):
        values = np.asarray(values)
    if getattr(values, "ndim", 1) == 1:
        return {name: to_arrow(values)[0]}
    values = np.asarray(values)
    if values.ndim != 2:
        raise StratifyError(f"`{name}` has {values.ndim} dimensions. Give one or two.")
    if labels and values.shape[1] > 1 and values.dtype.kind in "biuf":
        rows, columns = np.nonzero(values)
        if (values[rows, columns] == 1).all():
            starts = starts_of(np.bincount(rows, minlength=len(values)))
            return {name: pa.LargeListArray.from_arrays(starts, columns)}
    return {f"{name}{at}": to_arrow(column)[0] for at, column in enumerate(values.T)}
