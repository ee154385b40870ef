"""The numbers in a sample of rows."""

from contextlib import suppress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ...core import arrow
from ...core.arrays import Floats, Ints, starts_of
from ...core.errors import StratifyError
from ...options import Reading
from .spelling import read_numbers, spells_missing


def numeric_columns(tables: list[pa.Table], rows: Ints, reading: Reading) -> dict[str, Floats]:
    """Some rows of tables laid end to end, as floats with NaN for what is missing."""
    starts = starts_of(np.array([table.num_rows for table in tables]))
    holding = np.unique(np.searchsorted(starts, rows, "right") - 1)
    if not len(holding):
        return {}
    # The rows are all of one source, so the tables that they span have one schema.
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
