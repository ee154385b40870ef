"""What changed since the last version, and which changes a history cannot take."""

from typing import Any

from ..core.errors import StratifyError, counted, listed, quoted
from ..dataset import Dataset
from ..options import SplitSpec, use_of
from ..steps.split import History, part_names
from ..tables.columns import Names

ELSEWHERE = "use another destination, or set `restart`; either moves rows between parts"
_MOST_COLUMNS = 100  # in a report


class Renumbered(StratifyError):
    """Known keys carry other keys' rows."""


def changed_options(history: History, data: Dataset, spec: SplitSpec) -> dict[str, tuple[Any, Any]]:
    changed = {}
    for name, now in spec.lasting().items():
        field = SplitSpec.model_fields[name]
        # A history of format 1 lacks the later options. An adopted one may lack a seed and folds.
        fixed = use_of(field).history == "fixed"
        then = history.options.get(name, now if fixed else field.default)
        if then != now and fixed:
            raise StratifyError(
                f"`{name}` is {now!r}, but earlier rows were split with {then!r}, and they keep "
                f"their parts. Set it back. Or {ELSEWHERE}."
            )
        if then != now and not (history.format == 1 and (then, now) == ("warn", "auto")):
            changed[name] = then, now
    names, codes = (
        part_names(data, spec, history.parts),
        [history.codes, *(each.codes for each in history.ledgers)],
    )
    for at, name in enumerate(history.parts):
        if name not in names and any((own == at).any() for own in codes):
            raise StratifyError(
                f"`sizes` has no part {quoted(name)}, but earlier rows are in it, and they keep "
                f"their parts. Name it again. Or {ELSEWHERE}."
            )
    return changed


def changed_columns(
    before: list[tuple[str, str | None]], history: History, data: Dataset, spec: SplitSpec
) -> dict[str, tuple[str | None, str | None]]:
    """`before` has the last version's columns, with their types if those are known."""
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


def check_turnover(
    spec: SplitSpec,
    last: int,
    vanished: int,
    appeared: int,
    recognised: int | None,
    *,
    by_key: bool,
) -> list[str]:
    """Fail if too many rows are unaccounted for, or warn. `recognised` is None if none could be."""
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
