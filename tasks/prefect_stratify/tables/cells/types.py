"""Types for columns of text, chosen so that no digit is lost and no two codes become one."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ...core import arrow
from ...core.arrays import Floats
from .numbers import cast_numbers, padded_codes
from .plain import FEW_VALUES, WORDS, read_booleans, spells, spells_missing

# An exponent needs a sign or a point: `12e4` is more likely a code than a number.
_FLOAT = r"-?((0|[1-9]\d*)?\.\d+([eE][-+]?\d\d?)?|[1-9][eE][-+]\d\d?|inf|0|[1-9]\d{0,14})"
_KINDS = ("int64", "float64", "bool")


@dataclass(frozen=True)
class Evidence:
    """What some of a column's cells show of its type."""

    kinds: frozenset[str]  # the types that hold them all
    spellings: frozenset[str] | None  # their distinct texts, while those are few
    worded: bool  # whether some are words such as `none`

    def __or__(self, other: "Evidence") -> "Evidence":
        both = None
        if self.spellings is not None and other.spellings is not None:
            both = self.spellings | other.spellings
        few = both if both is not None and len(both) <= FEW_VALUES else None
        return Evidence(self.kinds & other.kinds, few, self.worded or other.worded)

    @property
    def kind(self) -> str | None:
        if self.spellings is not None and (self.worded or not self.spellings):
            return None
        return next((kind for kind in _KINDS if kind in self.kinds), None)

    @property
    def merges(self) -> bool:
        """Whether typing would make one number of two of a few spellings, as of 3.1 and 3.10."""
        few = self.spellings or ()
        return self.kind == "float64" and len(set(map(float, few))) < len(few)


def examine(table: pa.Table) -> dict[str, Evidence]:
    columns = map(arrow.whole, table.columns)
    return dict(zip(table.column_names, map(_examined, columns), strict=True))


def pooled(found: Iterable[Mapping[str, Evidence]]) -> dict[str, Evidence]:
    every: dict[str, Evidence] = {}
    for each in found:
        every |= {name: every.get(name, own) | own for name, own in each.items()}
    return every


def retyped(table: pa.Table, types: Mapping[str, str]) -> pa.Table:
    if not types:
        return table
    columns = [
        _cast(column, pa.type_for_alias(types[name])) if name in types else column
        for name, column in zip(table.column_names, table.columns, strict=True)
    ]
    return pa.Table.from_arrays(columns, table.column_names)


def _cast(column: pa.ChunkedArray, kind: pa.DataType) -> pa.ChunkedArray:
    return pa.chunked_array([_blanked(cells).cast(kind) for cells in column.chunks], kind)


def _blanked(cells: pa.Array) -> pa.Array:
    """Put null for what spells a missing value. No such spelling ends in a digit."""
    data, starts = arrow.bytes_of(cells)
    if (
        len(data)
        and np.diff(starts).all()
        and (data.take(starts[1:] - 1) - np.uint8(48) < 10).all()
    ):
        return cells
    return arrow.null_where(cells, spells_missing(cells))


def _examined(cells: pa.Array) -> Evidence:
    spellings = None
    if len(cells[:256].unique()) <= 64:
        cells = cells.unique()
    filled = _blanked(cells)
    worded = filled.null_count > cells.null_count and bool(spells(cells, WORDS).any())
    filled = filled.drop_null()
    if len(filled) <= FEW_VALUES:
        spellings = frozenset(filled.to_pylist())
    return Evidence(frozenset(_kinds(filled) if len(filled) else _KINDS), spellings, worded)


def _kinds(cells: pa.Array) -> list[str]:
    if (integers := cast_numbers(cells, pa.int64())) is not None:
        if padded_codes(cells).any():
            return []
        return ["int64", "float64"] if abs(integers.astype(float)).max() < 1e15 else ["int64"]
    if (numbers := cast_numbers(cells, pa.float64())) is not None:
        return ["float64"] if _floats_hold(cells, numbers) else []
    return ["bool"] if len(cells) <= FEW_VALUES and read_booleans(cells) is not None else []


def _floats_hold(cells: pa.Array, numbers: Floats) -> bool:
    """Tell whether floats keep every digit: up to the seventeen that programs print of one."""
    if padded_codes(cells).any():
        return False
    sizes, lengths = np.abs(numbers), np.diff(arrow.bytes_of(cells)[1])
    marks = 1 + (numbers < 0).view(np.int8) + (sizes < 1) + (sizes < 0.1) + (sizes < 0.01)
    odd = (lengths - marks > 17) | (sizes >= 1e11) | (numbers == np.floor(numbers))
    if not odd.any():
        return True
    doubtful = arrow.pick(cells, odd)
    if not arrow.matches(doubtful, _FLOAT).all():
        return False
    written = doubtful.cast(pa.float64()).cast(cells.type)
    given, kept = (
        pc.utf8_trim(pc.replace_substring_regex(each, r"[eE].*|[-.]", ""), "0")
        for each in (doubtful, written)
    )
    printed = (arrow.to_numpy(pc.binary_length(given)) <= 17) & (sizes[odd] < 1e11)
    return bool((printed | arrow.to_numpy(pc.equal(given, kept))).all())
