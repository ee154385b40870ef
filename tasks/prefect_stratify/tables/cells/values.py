"""A column's distinct texts as the numbers or dates that they spell."""

import numpy as np
import pyarrow as pa

from ...core import arrow
from ...core.arrays import starts_of
from ...core.errors import StratifyError, quoted
from ...options import Reading
from .dates import read_dates
from .numbers import read_numbers
from .plain import FEW_VALUES, WORDS, spells, spells_missing


def read_values(
    texts: pa.Array, column: str, reading: Reading, *, ordered: bool, strict: bool
) -> pa.Array:
    """Read texts as numbers or times if all of them are, and otherwise leave them.

    With `ordered`, codes such as `007` count as numbers. With `strict`, doubt is an error.
    """
    few = len(texts) <= FEW_VALUES and not ordered
    # A few values, from all over, settle that most columns of names are only names.
    probe = [value or "" for value in texts[:: len(texts) // 50 + 1].to_pylist()]
    if not any(any(map(str.isdigit, value[: 2 if few else 20])) for value in probe):
        return texts
    present = arrow.to_numpy(texts.is_valid()) & ~spells_missing(texts)
    if present.sum() <= FEW_VALUES and not ordered and spells(texts, WORDS).any():
        return texts
    if not (written := texts if present.all() else arrow.pick(texts, present)):
        return texts
    if not _some_fit(written[:: len(written) // 50 + 1]):
        return texts
    try:
        values, fits = read_numbers(written, column, reading.decimal, padded=ordered)
        if values is None and not few and fits.mean() < 0.5:
            values, fits = read_dates(written, column, reading.dates)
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
            f"{quoted(column)} holds numbers or dates with stray text, such as "
            f"{quoted(written[int(strays[0])])}. Mend or empty those cells, or leave them out with "
            "`where`. If it is a target whose every value is a class, set binning='none'."
        )
    return texts


def _some_fit(texts: pa.Array) -> bool:
    """Tell whether any text could be a number or a date: a name with a number in it is neither."""
    return bool(arrow.matches(texts, r"[^a-zA-Z]*\d.*|[a-zA-Z]+[-/., ]+.*\d\D+\d.*").any())


def _measured(numbers: pa.Array) -> bool:
    """Tell whether numbers are too many, or too fine, to be class ids."""
    return len(numbers) > 100 or not arrow.matches(numbers, r"\d{1,2}").all()
