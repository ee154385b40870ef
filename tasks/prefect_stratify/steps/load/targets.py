"""From scanned chunks to what a split is stratified on: text becomes the values that it spells."""

from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ...core import arrow
from ...core.arrays import Ints, Mask, run_heads, starts_of
from ...core.errors import StratifyError, quoted
from ...options import Reading, SplitSpec
from .column import Chunk, Column, Labels, join
from .dates import read_dates
from .spelling import read_numbers, spells_missing

FEW_VALUES = 20  # up to this many, a column's values are classes whatever they spell


def targets(
    chunks: dict[str, list[Chunk]], kept: Mask | None, spec: SplitSpec, reading: Reading
) -> dict[str, Column | Labels]:
    """Columns of lists are labels. So are 0/1 columns, unless there is only one."""

    def column(name: str) -> Column:
        joined = join(alike(name, chunks[name], reading))
        joined = joined if kept is None else joined.only(kept)
        return interpret(
            name, joined, reading, ordered=spec.asks_to_bin(name), strict=spec.binning != "none"
        )

    found: dict[str, Column | Labels] = {}
    flags: dict[str, Labels] = {}
    for name, own in chunks.items():
        if any(chunk.lengths is not None for chunk in own):
            found[name] = _only(_tags(name, own), kept)
        elif all(chunk.ones is not None for chunk in own):
            starts = starts_of(np.array([chunk.rows for chunk in own])).tolist()
            ones = [
                c.ones + start for c, start in zip(own, starts, strict=False) if c.ones is not None
            ]
            flags[name] = _only(_flag(name, np.concatenate(ones)), kept)
        else:
            found[name] = dense = column(name)
            if len(chunks) > 1 and not dense.counts[-1] and len(dense.values) == 2:
                spelled = [
                    str(value).lower().removesuffix(".0") for value in dense.values.to_pylist()
                ]
                if spelled in (["0", "1"], ["false", "true"]):
                    flags[name] = _flag(name, np.flatnonzero(dense.codes))
    found |= flags if len(flags) > 1 else {name: column(name) for name in flags}
    return {name: found[name] for name in chunks}


def _flag(name: str, rows: Ints) -> Labels:
    return Labels(arrow.texts([name]), rows, np.zeros(len(rows), np.uint8))


def _tags(name: str, chunks: list[Chunk]) -> Labels:
    lengths = [chunk.lengths for chunk in chunks if chunk.lengths is not None]
    if len(lengths) < len(chunks):
        raise StratifyError(
            f"{quoted(name)} holds lists in one part and not in another. Use one form."
        )
    column = join(alike(name, chunks, Reading()))
    if arrow.is_text(column.values.type):
        column = join([column.chunk(_trimmed(column.values))])
    every = np.concatenate(lengths)
    width = len(column.values) + 1
    pairs = np.sort(np.repeat(np.arange(len(every)), every) * width + column.codes)
    rows, codes = np.divmod(pairs[run_heads(pairs)], width)  # a tag counts once in a row
    known = codes < len(column.values)
    return Labels(column.values, rows[known].astype(np.int32), codes[known].astype(np.int32))


def _only(labels: Labels, kept: Mask | None) -> Labels:
    if kept is None:
        return labels
    stays = kept[labels.rows]
    return Labels(labels.names, starts_of(kept)[labels.rows[stays]], labels.codes[stays])


def alike(name: str, chunks: list[Chunk], reading: Reading) -> list[Chunk]:
    """Give chunks one type. They differ when `check` reads parts in several formats."""
    kinds = {chunk.values.type for chunk in chunks}
    if len(kinds) == 1:
        return chunks
    # By its digits, a 32-bit 0.1 is the 0.1 that a text file holds.
    arrays = [
        c.values.cast(pa.string()) if c.values.type == pa.float32() else c.values for c in chunks
    ]
    if any(arrow.is_number(kind) or arrow.is_moment(kind) for kind in kinds):
        arrays = [
            _spelled(name, _trimmed(a), reading, ordered=True, strict=False)
            if arrow.is_text(a.type)
            else a
            for a in arrays
        ]
        arrays = [array.cast(pa.int8()) if array.type == pa.bool_() else array for array in arrays]
    elif pa.bool_() in kinds:
        arrays = [pc.utf8_lower(array) if arrow.is_text(array.type) else array for array in arrays]
    kinds = {array.type for array in arrays if len(array) > array.null_count}
    common = pa.large_string()
    if kinds and all(map(arrow.is_number, kinds)):
        common = pa.int64() if all(map(pa.types.is_integer, kinds)) else pa.float64()
    elif kinds and all(map(arrow.is_moment, kinds)):
        common = pa.timestamp("us")
    return [
        replace(chunk, values=array.cast(common, safe=False))
        for chunk, array in zip(chunks, arrays, strict=True)
    ]


def interpret(
    name: str, column: Column, reading: Reading, *, ordered: bool, strict: bool
) -> Column:
    """Read a text column as numbers or times, if it is. With `ordered`, codes count as numbers."""
    if not arrow.is_text(column.values.type):
        return column
    values = _spelled(name, _trimmed(column.values), reading, ordered=ordered, strict=strict)
    return column if values.equals(column.values) else join([column.chunk(values)])


def _trimmed(texts: pa.Array) -> pa.Array:
    texts = pc.utf8_trim_whitespace(texts)
    return arrow.null_where(texts, np.diff(arrow.bytes_of(texts)[1]) == 0)


def _spelled(
    name: str, texts: pa.Array, reading: Reading, *, ordered: bool, strict: bool
) -> pa.Array:
    few = len(texts) <= FEW_VALUES and not ordered
    # A few values, from all over, settle that most columns of names are only names.
    probe = [value or "" for value in texts[:: len(texts) // 50 + 1].to_pylist()]
    if not any(any(map(str.isdigit, value[: 2 if few else 20])) for value in probe):
        return texts
    present = arrow.to_numpy(texts.is_valid()) & ~spells_missing(texts)
    if not (written := texts if present.all() else arrow.pick(texts, present)):
        return texts
    if not _some_fit(written[:: len(written) // 50 + 1]):
        return texts
    try:
        values, fits = read_numbers(written, name, reading.decimal, padded=ordered)
        if values is None and not few and fits.mean() < 0.5:
            values, fits = read_dates(written, name, reading.dates)
    except StratifyError:
        if few or not strict:  # as classes they split the same, however they are read
            return texts
        raise
    if values is not None:
        return values.take(arrow.from_numpy(starts_of(present)[:-1], valid=present))
    strays = np.flatnonzero(~fits)
    mostly = 0 < len(strays) <= max(3, len(fits) // 20) and fits.sum() > FEW_VALUES
    if strict and mostly and (ordered or _measured(arrow.pick(written, fits))):
        raise StratifyError(
            f"{quoted(name)} holds numbers or dates with stray text, such as "
            f"{quoted(written[int(strays[0])])}. Mend or empty those cells, leave them out with "
            "`where`, or set binning='none' to take every value as a class."
        )
    return texts


def _some_fit(texts: pa.Array) -> bool:
    """Whether any text could be a number or a date: a name with a number in it is neither."""
    return bool(arrow.matches(texts, r"[^a-zA-Z]*\d.*|[a-zA-Z]+[-/., ]+.*\d\D+\d.*").any())


def _measured(numbers: pa.Array) -> bool:
    """Whether numbers are too many, or too fine, to be class ids."""
    return len(numbers) > 100 or not arrow.matches(numbers, r"\d{1,2}").all()
