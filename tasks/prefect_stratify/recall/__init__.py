"""Which of today's rows a history knows, however they have changed since.

The pipeline runs this between `load` and the split. It asks `load` for the cells that it compares.
"""

from contextlib import suppress
from dataclasses import replace
from functools import partial

import pyarrow as pa

from ..core.errors import StratifyError, listed
from ..core.parts import UNSET
from ..dataset import Dataset, with_contents
from ..dataset.later_passes import with_key
from ..options import SplitSpec
from ..steps.split import History, Known
from ..tables import Source
from ..tables.columns import fold
from .accounting import accounted, refuse_doubtful
from .guards import ELSEWHERE, Renumbered, changed_columns, changed_options
from .last import Last
from .lookup import look_up
from .rekeying import carried, from_rows, with_key_renamed, with_renames
from .renumbering import carrying

__all__ = ["Last", "recall", "recall_anyhow"]


def recall(data: Dataset, spec: SplitSpec, history: History, last: Last) -> Known:
    """What the history says of each row. Fails where known rows might move unnoticed."""
    spec, history = data.settled(spec), history.upgraded()
    options = changed_options(history, data, spec)
    before: list[tuple[str, str | None]] = [(name, kind) for name, kind in history.schema]
    if not before and (rows := last.rows()):
        before = [(name, None) for name in rows.extent.source.content()]
    columns = changed_columns(before, history, data, spec)
    known = _known(data, spec, _with_links_renamed(history, data), last, "where" in options)
    known.changes = known.changes.model_copy(update={"options": options, "columns": columns})
    return known


def recall_anyhow(data: Dataset, history: History, last: Last) -> Known | None:
    """The same with no guard, for a restart to say how many rows it moves."""
    try:
        return _known(
            data, data.spec.model_copy(update={"turnover": 1}), history.upgraded(), last, True
        )
    except StratifyError:
        return None


def _known(data: Dataset, spec: SplitSpec, history: History, last: Last, filtered: bool) -> Known:
    """Find what both today's rows and the history's can be known by, the surest first."""
    key, old_key, names = data.spec.key, history.key, data.source.names
    compared = partial(accounted, spec=spec, last=last, filtered=filtered)
    old = (
        (history if all(map(names.find, old_key)) else None)
        if old_key
        else with_renames(history, data)
    )
    if history.format == 1 and _decimals_went(data, history, last):
        old = None
    if old and list(map(fold, key)) == list(map(fold, old_key)):
        return compared(data, history=old)

    rows, stored = last.rows(), None
    if rows and key and all(map(rows.extent.source.names.find, key)):
        stored = from_rows(history, rows, key, [])[0]
    if old and (old_key or not stored):  # the table still has what the history knows it by
        with suppress(Renumbered):
            return _carried_over(compared(with_key(data, old_key), history=old), data, stored)
    if stored:  # the last version has the new key
        return compared(data, history=stored)
    if not rows:
        lacking = old_key or [name for name in history.columns if not names.find(name)]
        raise StratifyError(
            f"Earlier rows are known by {listed(lacking)}, which is gone, and the last version's "
            f"rows are not at hand. Bring it back for one run with the new `key`. Or {ELSEWHERE}."
        )
    if key and len(key) == len(old_key) and not old:  # the key may only have been renamed
        held = carrying(data, look_up(data, history).known.parts != UNSET, last, old_key)
        if held and held.same_keys:
            return compared(data, history=with_key_renamed(history, key))

    theirs, former = rows.extent.source.names, set(map(fold, old_key))
    if not (shared := [n for n in data.columns if theirs.find(n) and fold(n) not in former]):
        raise StratifyError(
            f"The table shares no column with the last version. Check the source. Or {ELSEWHERE}."
        )
    by_content, doubtful = from_rows(history, rows, [], shared)
    refuse_doubtful(doubtful, history, spec)
    before = compared(with_key(data, []), history=by_content)
    return _carried_over(before, data, None) if key else before


def _decimals_went(data: Dataset, history: History, last: Last) -> bool:
    """Format 1 hashed long decimals as text, so only its rows can say which keys those were."""

    def decimal(source: Source) -> bool:
        held = [own for own in map(source.names.find, history.key) if own]
        return any(map(pa.types.is_decimal, source.declared(held).types))

    return not decimal(data.source) and bool((rows := last.rows()) and decimal(rows.extent.source))


def _carried_over(before: Known, data: Dataset, stored: History | None) -> Known:
    data = with_contents(data)
    known = look_up(data, carried(before, data, stored)).known
    return replace(known, changes=before.changes, warnings=before.warnings, notes=before.notes)


def _with_links_renamed(history: History, data: Dataset) -> History:
    """A `together` column that takes the place of one that is gone has its values."""
    find, pairs = (
        data.source.names.find,
        zip(history.options.get("together", ()), data.spec.together, strict=False),
    )
    renamed = {old: new for old, new in pairs if find(old) in (None, find(new))}
    ledgers = [
        replace(each, about={"together": renamed[old]})
        if (old := each.about.get("together")) in renamed
        else each
        for each in history.ledgers
    ]
    return replace(history, ledgers=ledgers)
