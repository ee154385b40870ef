"""Which options and columns have changed since the last version, and which may not."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ..core.errors import StratifyError, counted, listed, quoted
from ..dataset import Dataset
from ..options import PINNABLE, SplitSpec, use_of
from ..tables.columns import Names
from .last_version import LastVersion
from .model import History
from .price import or_restart

Columns = dict[str, tuple[str | None, str | None]]
Schema = Sequence[tuple[str, str | None]]
_MOST_COLUMNS = 100  # in a report


def refuse_crossing(keys: int, key: Sequence[str], history: History) -> None:
    if keys:
        raise StratifyError(
            f"With {listed(key)} as the new key, {counted(keys, 'key is', 'keys are')} in two "
            f"parts already, and known rows keep their parts. Keep the old key. "
            f"{or_restart(history)}"
        )


def changed_options(history: History, data: Dataset, spec: SplitSpec) -> dict[str, tuple[Any, Any]]:
    """Give each changed option's old and new value, or fail if the history cannot take it."""
    changed = {}
    for name, now in spec.lasting().items():
        field = SplitSpec.model_fields[name]
        # An adopted history may lack a seed and folds, and any history an option that is newer.
        fixed = use_of(field).history == "fixed"
        then = history.options.get(name, now if fixed else field.default)
        if then != now and fixed:
            raise StratifyError(
                f"`{name}` is {now!r}, but earlier rows were split with {then!r}, and they keep "
                f"their parts. Set it back. {or_restart(history)}"
            )
        if then != now:
            changed[name] = then, now
    for number, name in enumerate(history.parts):
        named = name in spec.parts or (data.pins and name in PINNABLE)
        if not named and any(
            np.any(i.columns.get("part") == number) for i in history.indexes.values()
        ):
            raise StratifyError(
                f"`sizes` has no part {quoted(name)}, but earlier rows are in it, and they keep "
                f"their parts. Name it again. {or_restart(history)}"
            )
    return changed


def last_schema(history: History, last: LastVersion) -> Schema:
    if history.schema or not last.rows:
        return history.schema
    return [(name, None) for name in last.rows.extent.source.content()]


def changed_columns(before: Schema, now: Schema) -> Columns:
    """Give the old and new type of each column that went, changed or came."""
    if not (before and now):
        return {}
    kinds, old, new = dict(now), Names(dict(before)), Names(dict(now))
    changed: Columns = {}
    for name, kind in before:
        if (own := kinds.get(new.find(name) or "")) is None or (kind and own != kind):
            changed[name] = kind or "unknown", own
    changed |= {name: (None, kind) for name, kind in now if not old.find(name)}
    return dict(sorted(changed.items(), key=lambda pair: bool(pair[1][1]))[:_MOST_COLUMNS])
