"""A bounded sample of a source's rows, for the report's correlations."""

import math
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..core import arrow
from ..core.arrays import Floats, Ints, Mask, starts_of
from ..core.errors import StratifyError
from ..options import Reading
from ..tables import Batch, Source
from ..tables.cells import read_numbers, spells_missing

_ROWS, _COLUMNS, _PLACES = 25_000, 500, 32
_WHOLE_BYTES, _DECODED_BYTES = 16 << 20, 96 << 20


@dataclass
class Sampling:
    """Which readers to sample, and how much of each."""

    wanted: pa.Schema
    readers: set[int]
    share: float
    rows_a_byte: float

    @classmethod
    def of(cls, source: Source) -> "Sampling | None":
        # In CSV every column is text, numbers included.
        untyped = not all(reader.typed for reader in source.readers)
        numeric = [
            each
            for each in source.select(source.content()[: 4 * _COLUMNS])
            if arrow.is_number(each.type) or (untyped and arrow.is_text(each.type))
        ][:_COLUMNS]
        chosen = source.worth_sampling()
        if not (numeric and chosen):
            return None
        if (
            total := sum(reader.weight for reader in chosen)
        ) > _WHOLE_BYTES and not source.immutable:
            cost = min(total / len(chosen), len(numeric) * chosen[0].least_bytes)
            chosen = chosen[
                :: math.ceil(len(chosen) / min(_PLACES, max(2, _DECODED_BYTES // cost)))
            ]
        total = sum(reader.weight for reader in chosen) or 1
        budget = min(reader.quick_bytes for reader in chosen)
        share = 1 if source.immutable else min(1, budget / total)
        return cls(pa.schema(numeric), {reader.number for reader in chosen}, share, _ROWS / total)

    def take(self, batch: Batch) -> tuple[Ints, pa.Table] | None:
        weight = sum(each.weight for each in batch.readers if each.number in self.readers)
        if not weight:
            return None
        table, stands_for = batch.sample(
            self.wanted, self.share * weight / sum(r.weight for r in batch.readers)
        )
        if not table:
            return None
        rows = np.arange(
            0, len(table), math.ceil(len(table) / (self.rows_a_byte * min(weight, stands_for) + 1))
        )
        return rows, table.take(arrow.from_numpy(rows))


@dataclass
class Sample:
    rows: Ints  # positions among the rows that are split; -1 for one that is not
    tables: list[pa.Table]
    reading: Reading

    def among(self, test: Callable[[Ints], Mask]) -> tuple[Ints, dict[str, Floats]]:
        """Pick the rows that pass a test, and their numeric columns."""
        chosen = np.flatnonzero(self.rows >= 0)
        chosen = chosen[test(self.rows[chosen])]
        return self.rows[chosen], _numeric_columns(self.tables, chosen, self.reading)


def _numeric_columns(tables: list[pa.Table], rows: Ints, reading: Reading) -> dict[str, Floats]:
    """Convert some rows of tables laid end to end, as floats with NaN for what is missing."""
    starts = starts_of(np.array([table.num_rows for table in tables], int))
    holding = np.unique(np.searchsorted(starts, rows, "right") - 1)
    if not len(holding):
        return {}
    # The rows of one part are all of one source, so the tables that they span have one schema.
    table = pa.concat_tables(tables[holding[0] : holding[-1] + 1])
    table = table.take(arrow.from_numpy(rows - starts[holding[0]]))
    columns = {name: _floats(arrow.whole(table[name]), reading) for name in table.column_names}
    return {name: values for name, values in columns.items() if values is not None}


def _floats(array: pa.Array, reading: Reading) -> Floats | None:
    array = arrow.plain(array)
    present = arrow.to_numpy(array.is_valid())
    numbers = None
    with suppress(pa.ArrowInvalid):
        array[:8].cast(pa.float64(), safe=False)
        numbers = array.cast(pa.float64(), safe=False).drop_null()
    if numbers is None and any(
        str(cell)[-1:].isdigit() and not str(cell)[0].isalpha() for cell in array[:8]
    ):
        array = pc.utf8_trim_whitespace(array)
        present = present & ~spells_missing(array)
        with suppress(StratifyError):
            numbers = read_numbers(arrow.pick(array, present), "", reading.decimal, padded=True)[0]
    if numbers is None:
        return None
    values = np.full(len(array), np.nan)
    values[present] = arrow.to_numpy(numbers)
    return values
