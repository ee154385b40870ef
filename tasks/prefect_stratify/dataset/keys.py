"""A batch's keys as hashes."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..core import arrow
from ..core.arrays import Hashes, Ints
from ..core.errors import StratifyError, quoted
from ..tables.cells import NUMBER, spells_missing
from ..tables.hashes import tagged_hashes, without_zeros


@dataclass
class Keys:
    hashes: Hashes
    folded: Hashes | None  # without letter case and leading zeros, if that changes any
    missing: Ints  # rows
    columns: list[Hashes]  # each one's own, if there are several


def key_hashes(columns: Mapping[str, pa.Array], *, checked: bool = True) -> Keys:
    """Hash a batch's keys. Keys that were published before are not `checked` again."""
    each, changes, missing = [], [], []
    for at, (name, column) in enumerate(columns.items()):
        if checked:
            _refuse_rounded(name, column)
        each.append(hashes := tagged_hashes(at, column, loose=False))
        missing += [np.flatnonzero(hashes == 0), _missing_among_numbers(column)]
        if respelled := _folded(column):
            rows, texts = respelled
            changes.append((rows, tagged_hashes(at, texts, loose=False) - hashes[rows]))
    total = np.add.reduce(each) if each[1:] else each[0]
    folded = total.copy() if changes else total
    for rows, change in changes:
        folded[rows] += change
    return Keys(
        total,
        folded if changes else None,
        np.unique(np.concatenate(missing)),
        each if each[1:] else [],
    )


def link_hashes(name: str, column: pa.Array) -> Hashes:
    """Hash a `together` column's values, folded as keys are, with 0 for a missing one."""
    if pa.types.is_nested(column.type):
        raise StratifyError(
            f"`together` names {quoted(name)}, which holds {column.type}. "
            "Use a column of plain values."
        )
    keys = key_hashes({name: column})
    hashes = keys.hashes if keys.folded is None else keys.folded
    hashes[keys.missing] = 0
    return hashes


def _folded(column: pa.Array) -> tuple[Ints, pa.Array] | None:
    """Find the rows whose text has capitals or needless zeros, and their text without."""
    kind = column.type.value_type if pa.types.is_dictionary(column.type) else column.type
    if not arrow.is_text(kind) and kind != pa.uuid():
        return None
    texts = arrow.plain(column)
    data, starts = arrow.bytes_of(texts)
    if not len(data):
        return None
    first, lengths = data.take(starts[:-1], mode="clip"), np.diff(starts)
    zeros = (first <= ord("0")) & (lengths > 1)
    if lengths.max() > 26 and ord(".") in data:  # up to there, a number is hashed by its value
        zeros |= data.take(starts[1:] - 1, mode="clip") == ord("0")
    cased = np.zeros(len(texts), bool)
    plain = data.max() < 128
    if not plain or (data - np.uint8(ord("A")) < 26).any():
        lower = pc.ascii_lower(texts) if plain else pc.utf8_lower(pc.utf8_upper(texts))
        cased, texts = arrow.where_true(pc.not_equal(lower, texts)), lower
    if not len(rows := np.flatnonzero((zeros | cased) & arrow.to_numpy(texts.is_valid()))):
        return None
    texts = texts if len(rows) == len(texts) else arrow.pick(texts, rows)
    if zeros.any():
        texts = pc.replace_substring_regex(texts, r"^\s*(-?)0+([^.\s])", r"\1\2")
        texts = without_zeros(texts) if ord(".") in data else texts
    return rows, texts


def _refuse_rounded(name: str, column: pa.Array) -> None:
    values = arrow.plain(column.dictionary if pa.types.is_dictionary(column.type) else column)
    if arrow.is_text(values.type) and ord("+") in arrow.bytes_of(values)[0]:
        values = arrow.pick(values, arrow.matches(values, r"-?\d(\.\d+)?[eE]\+\d\d")).cast(
            pa.float64()
        )
    if pa.types.is_floating(values.type):
        exact = 2 ** (53 if values.type == pa.float64() else 24)
        if (largest := arrow.largest_size(values)) >= exact:
            raise StratifyError(
                f"{quoted(name)} holds floats as large as {largest:.6g}, whose last digits are "
                "already lost, so they cannot tell rows apart. Export it as integers or as text."
            )


def _missing_among_numbers(array: pa.Array) -> Ints:
    """Find missing keys. `NA` is one among numbers, but is Namibia among names."""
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
    lettered = data.take(starts[1:] - 1, mode="clip") - np.uint8(ord("0")) > 9
    if (
        lettered.all()
        or not lettered.any()
        or not arrow.matches(arrow.pick(array, ~lettered)[:8], NUMBER).all()
    ):
        return nothing
    texts = pc.utf8_trim_whitespace(array)
    missing = spells_missing(texts)
    numbers = arrow.matches(texts, NUMBER) | missing | arrow.to_numpy(array.is_null())
    return np.flatnonzero(missing) if numbers.all() else nothing
