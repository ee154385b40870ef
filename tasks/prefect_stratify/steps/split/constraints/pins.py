"""`pin`: the parts that a column asks for."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from ....core import arrow
from ....core.arrays import Ints, gather
from ....core.errors import StratifyError, listed, quoted
from ....core.parts import UNSET
from ....dataset import Dataset
from ....options import PINNABLE, SplitSpec
from ....tables.cells import spells_missing


def part_names(data: Dataset, spec: SplitSpec, earlier: Sequence[str]) -> list[str]:
    """List the parts of `sizes`, and those that only pins fill, today or `earlier`."""
    names = list(spec.parts)
    if data.pins is None:
        return names
    taken, pinned = {name.casefold() for name in names}, {*_spelled(data), *earlier}
    return names + [name for name in PINNABLE if name in pinned and name not in taken]


def pinned_parts(data: Dataset, names: list[str]) -> Ints:
    """Give each row's part, or UNSET for one that is to be drawn."""
    assert data.pins
    numbers = {"": UNSET} | {name.casefold(): at for at, name in enumerate(names)}
    spelled = _spelled(data)
    for at in [at for at, value in enumerate(spelled) if value not in numbers][:1]:
        raise StratifyError(
            f"`pin` has {quoted(data.pins.values[at])} in "
            f"{data.row_name(int((data.pins.codes == at).argmax()))}. Leave it empty, or name one "
            f"of {listed(list(dict.fromkeys([*names, *PINNABLE])), most=12)}."
        )
    return gather(np.array([*map(numbers.get, spelled), UNSET], np.uint8), data.pins.codes)


def _spelled(data: Dataset) -> list[str]:
    assert data.pins
    texts = data.pins.values[:1000].cast(pa.string())  # among more, one is surely wrong
    values = arrow.null_where(texts, spells_missing(texts, words=False)).to_pylist()
    return [(value or "").strip().casefold() for value in values]
