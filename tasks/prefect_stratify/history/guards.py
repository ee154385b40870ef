"""What changed since the last version, and which changes a history cannot take."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from ..core.errors import StratifyError, counted, listed, quoted
from ..dataset import Dataset
from ..options import PINNABLE, SplitSpec, use_of
from ..tables.columns import Names
from .last_version import LastVersion
from .model import History

if TYPE_CHECKING:
    from .rekeying import Bridge

ELSEWHERE = "use another destination, or set `restart`; either moves rows between parts"
_MOST_COLUMNS = 100  # in a report


def refuse_crossing(keys: int, key: Sequence[str]) -> None:
    if keys:
        raise StratifyError(
            f"By the new key {listed(key)}, {counted(keys, 'key is', 'keys are')} in two parts "
            f"already, and known rows keep their parts. Keep the old key. Or {ELSEWHERE}."
        )


def changed_options(history: History, data: Dataset, spec: SplitSpec) -> dict[str, tuple[Any, Any]]:
    changed = {}
    for name, now in spec.lasting().items():
        field = SplitSpec.model_fields[name]
        # An adopted history may lack a seed and folds, and any history an option that is newer.
        fixed = use_of(field).history == "fixed"
        then = history.options.get(name, now if fixed else field.default)
        if then != now and fixed:
            raise StratifyError(
                f"`{name}` is {now!r}, but earlier rows were split with {then!r}, and they keep "
                f"their parts. Set it back. Or {ELSEWHERE}."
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
                f"their parts. Name it again. Or {ELSEWHERE}."
            )
    return changed


def changed_columns(
    history: History, last: LastVersion, data: Dataset, spec: SplitSpec
) -> dict[str, tuple[str | None, str | None]]:
    """Give the old and new type of each column that came, went or changed."""
    before: list[tuple[str, str | None]] = [(name, kind) for name, kind in history.schema]
    if not before and last.rows:
        before = [(name, None) for name in last.rows.extent.source.content()]
    now, names, old = dict(data.schema()), data.source.names, Names(name for name, _ in before)
    deciding = {old.find(name) for option in ("by", "key") for name in history.options[option]}
    others = [name for name in old.all if name not in deciding]
    if others and spec.turnover != 1 and not any(map(names.find, others)):
        raise StratifyError(
            f"The table has none of the last version's other columns ({listed(others)}), so it "
            "may be another table. Check the source, or use another destination. If it is the "
            "same one, turnover=1 allows it."
        )
    changed: dict[str, tuple[str | None, str | None]] = {}
    for name, kind in before:
        if (own := now.get(names.find(name) or "")) is None or (kind and own != kind):
            changed[name] = kind or "unknown", own
    changed |= {name: (None, kind) for name, kind in now.items() if before and not old.find(name)}
    return dict(list(changed.items())[:_MOST_COLUMNS])


def check(data: Dataset, spec: SplitSpec, bridge: "Bridge", appeared: int) -> list[str]:
    """Fail if too many rows are unaccounted for, or give the warnings."""
    accounting = bridge.accounting
    last, vanished, recognised = accounting.total, accounting.vanished, accounting.recognised
    if bridge.lookalikes > (0.01 if spec.turnover is None else spec.turnover) * last:
        raise StratifyError(
            f"In the columns that are left, {counted(bridge.lookalikes, 'row')} look like rows of "
            "another part, and could change places with them. Bring back what told them apart, or "
            "set `turnover` to the share of rows that may move."
        )
    if spec.turnover != 1 and (held := accounting.carrying) and held.renumbered:
        raise StratifyError(
            f"Known keys now carry other keys' rows ({held.other:,} of {held.own + held.other:,} "
            f"in a sample), so {listed(data.spec.key)} may be a row number. Set `key` to an id "
            "that stays with its row, or drop both `key` and that column."
        )
    # If many of the vanished rows are here under new keys, the keys were replaced.
    by_key = bool(accounting.lookup.data.keys) and 9 * (recognised or 0) <= vanished
    story = f"Of {last:,}, {counted(vanished, 'row')} vanished and {appeared:,} appeared"
    if recognised is not None:
        story += f", besides {recognised:,} that were recognised"
    elif appeared:
        story += ", and none could be recognised without that version's rows"
    if spec.turnover is not None:
        too_many = vanished > spec.turnover * last + 1e-9
    else:
        too_many = 2 * vanished > last or (not by_key and 100 * min(vanished, appeared) > last)
    if too_many:
        key = (
            "" if spec.key or not appeared else " If they were edited, name an id column as `key`."
        )
        raise StratifyError(
            f"{story}. Check that the source is whole, and is the same table.{key} If those rows "
            f"did leave, set `turnover` to {min(1, (100 * vanished // last + 1) / 100):g} or more; "
            "any that only look new may then change their part."
        )
    if vanished and appeared and not by_key and spec.turnover is None:
        remedy = "" if spec.key else " A `key` prevents that."
        return [f"{story}. If they are the same rows, they may have changed their part.{remedy}"]
    return []
