"""From scanned batches to the columns that decide: text becomes the values that it spells."""

from dataclasses import dataclass, field, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..core import arrow
from ..core.arrays import Ints, Mask, run_heads, starts_of
from ..core.errors import StratifyError, listed, quoted
from ..options import Reading, SplitSpec
from ..tables.cells import FEW_VALUES, read_values, trimmed
from .column import Coded, Column, Labels, join


@dataclass
class Deciding:
    """The scanned columns that decide a split, and what reading their text needs."""

    batches: dict[str, list[Coded]]
    categorical: set[str]
    reading: Reading
    file_starts: Ints  # where each file's rows begin
    codes: list[str] = field(default_factory=list)  # columns that stay text, so as not to merge
    warnings: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    from_text: set[str] = field(default_factory=set)  # "decimal", "dates": what text was read as

    def as_is(self, name: str, kept: Mask | None) -> Column:
        if any(batch.lengths is not None for batch in self.batches[name]):
            raise StratifyError(
                f"{quoted(name)} is a column of lists, which only `by` takes. Use another."
            )
        column = join(alike(name, self.batches[name], self.reading))
        return column if kept is None else column.only(kept)

    def column(
        self, name: str, kept: Mask | None, *, ordered: bool, strict: bool, codes: bool = False
    ) -> Column:
        """Build a column, reading text as numbers or times unless that would merge `codes`."""
        column = self.as_is(name, kept)
        if name in self.categorical and not ordered:
            return replace(column, categorical=True)
        if not arrow.is_text(column.values.type):
            return column
        if not (texts := trimmed(column.values)).equals(column.values):
            column = join([column.coded(texts)])
        values = read_values(column.values, name, self.reading, ordered=ordered, strict=strict)
        if arrow.is_text(values.type):
            return column
        read = join([column.coded(values)])
        if arrow.is_number(values.type) and (pair := self._two_spellings(column, read, kept)):
            if codes or (len(column.values) <= FEW_VALUES and not ordered):
                self.codes.append(name)
                return column
            self.notes.append(
                f"In {quoted(name)}, spellings such as {listed(pair)} are one number."
            )
        self.from_text.add("decimal" if arrow.is_number(values.type) else "dates")
        return read

    def _two_spellings(self, texts: Column, read: Column, kept: Mask | None) -> list[str]:
        """Find two spellings of one number in one file. Another file may well write 1 as 1.0."""
        numbers = np.full(len(texts.values) + 1, len(read.values))
        if len(texts.values) == len(read.values):
            return []
        numbers[texts.codes] = read.codes
        shared = (np.bincount(numbers)[numbers] > 1) & (numbers < len(read.values))
        rows = np.flatnonzero(shared[texts.codes])
        positions = rows if kept is None else np.flatnonzero(kept)[rows]
        files = np.searchsorted(self.file_starts, positions, "right")
        file, spelling = np.divmod(
            np.unique(files * len(numbers) + texts.codes[rows]), len(numbers)
        )
        order = np.lexsort((numbers[spelling], file))
        file, spelling = file[order], spelling[order]
        twice = np.flatnonzero((np.diff(file) == 0) & (np.diff(numbers[spelling]) == 0))
        return [str(texts.values[at]) for first in twice[:1] for at in spelling[first : first + 2]]


def targets(deciding: Deciding, kept: Mask | None, spec: SplitSpec) -> dict[str, Column | Labels]:
    """Build the targets.

    Columns of lists are labels. So are 0/1 columns, unless there is only one.
    """
    batches = {name: deciding.batches[name] for name in spec.by}

    def column(name: str) -> Column:
        classes = spec.takes_classes
        ordered = spec.asks_to_bin(name)
        return deciding.column(name, kept, ordered=ordered, strict=not classes, codes=classes)

    found: dict[str, Column | Labels] = {}
    flags: dict[str, Labels] = {}
    for name, own in batches.items():
        if any(batch.lengths is not None for batch in own):
            found[name] = _only(_tags(name, own), kept)
        elif all(batch.ones is not None for batch in own):
            starts = starts_of(np.array([batch.rows for batch in own])).tolist()
            ones = [
                c.ones + start for c, start in zip(own, starts, strict=False) if c.ones is not None
            ]
            flags[name] = _only(_flag(name, np.concatenate(ones)), kept)
        else:
            found[name] = dense = column(name)
            if len(batches) > 1 and not dense.counts[-1] and len(dense.values) == 2:
                spelled = [
                    str(value).lower().removesuffix(".0") for value in dense.values.to_pylist()
                ]
                if spelled in (["0", "1"], ["false", "true"]):
                    flags[name] = _flag(name, np.flatnonzero(dense.codes))
    found |= flags if len(flags) > 1 else {name: column(name) for name in flags}
    return {name: found[name] for name in batches}


def _flag(name: str, rows: Ints) -> Labels:
    return Labels(arrow.texts([name]), rows, np.zeros(len(rows), np.uint8))


def _tags(name: str, batches: list[Coded]) -> Labels:
    lengths = [batch.lengths for batch in batches if batch.lengths is not None]
    if len(lengths) < len(batches):
        raise StratifyError(
            f"{quoted(name)} holds lists in one part and not in another. Use one form."
        )
    column = join(alike(name, batches, Reading()))
    if arrow.is_text(column.values.type):
        column = join([column.coded(trimmed(column.values))])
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


def alike(name: str, batches: list[Coded], reading: Reading) -> list[Coded]:
    """Give batches one type. They differ when `check` reads parts in several formats."""
    kinds = {batch.values.type for batch in batches}
    if len(kinds) == 1:
        return batches
    # By its digits, a 32-bit 0.1 is the 0.1 that a text file holds.
    arrays = [
        c.values.cast(pa.string()) if c.values.type == pa.float32() else c.values for c in batches
    ]
    if any(arrow.is_number(kind) or arrow.is_moment(kind) for kind in kinds):
        arrays = [
            read_values(trimmed(a), name, reading, ordered=True, strict=False)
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
        replace(batch, values=array.cast(common, safe=False))
        for batch, array in zip(batches, arrays, strict=True)
    ]
