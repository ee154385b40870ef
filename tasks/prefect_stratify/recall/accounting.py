"""Accounting for every row of the last version, on a history that knows rows as today's do."""

from ..core.arrays import places_among
from ..core.errors import StratifyError, counted, listed
from ..core.parts import UNSET
from ..dataset import Dataset, Identity
from ..options import SplitSpec
from ..report import Changes
from ..steps.split import History, Known
from .guards import Renumbered, check_turnover
from .last import Last
from .lookup import Lookup, look_up
from .recognition import recognise
from .renumbering import carrying


def accounted(
    data: Dataset, spec: SplitSpec, history: History, last: Last, filtered: bool
) -> Known:
    """`filtered` is whether `where` has changed, so that what it leaves out has not vanished."""
    lookup = look_up(data, history)
    known, changes, by_key = lookup.known, lookup.known.changes, bool(data.keys)
    if by_key and changes.kept and spec.turnover != 1:
        _refuse_renumbered(lookup, last)
    vanished = changes.gone - (_filtered_out(lookup) if filtered else 0)
    recognised = None
    if vanished and lookup.strangers.any():
        if rows := last.changed_rows():
            found = recognise(lookup, rows)
            recognised = min(found.rows, vanished, changes.new + changes.returned)
            by_key &= 10 * (recognised - found.respelled) <= vanished  # or the keys were replaced
            known.likely, vanished = found.likely, vanished - recognised
            known.changes = _with_recognised(known, recognised)
        else:
            known.notes.append(
                "The last version's rows are not at hand, so no changed row is recognised."
            )
    total = int(history.rows.sum())
    known.warnings += check_turnover(
        spec, total, vanished, known.changes.new, recognised, by_key=by_key
    )
    return known


def refuse_doubtful(rows: int, history: History, spec: SplitSpec) -> None:
    if rows > (0.01 if spec.turnover is None else spec.turnover) * history.rows.sum():
        raise StratifyError(
            f"In the columns that are left, {counted(rows, 'row')} look like rows of another part, "
            "and could change places with them. Bring back what told them apart, or set "
            "`turnover` to the share of rows that may move."
        )


def _refuse_renumbered(lookup: Lookup, last: Last) -> None:
    known, data = lookup.known, lookup.data
    stayed = known.parts != UNSET
    if known.changes.returned or known.changes.recognised:
        stayed = known.identity.to_rows(~lookup.strangers)
    if (held := carrying(data, stayed, last, known.history.key)) and held.renumbered:
        raise Renumbered(
            f"Known keys now carry other keys' rows ({held.other:,} of {held.own + held.other:,} "
            f"in a sample), so {listed(data.spec.key)} may be a row number. Set `key` to an id "
            "that stays with its row, or drop both `key` and that column."
        )


def _filtered_out(lookup: Lookup) -> int:
    if lookup.vanished is None or lookup.data.excluded is None:
        return 0
    excluded = Identity(lookup.data.excluded)
    units = excluded.units if lookup.data.keys else excluded.by_occurrence.units
    places = places_among(units, lookup.known.history.units)[1]
    rows = int(lookup.vanished[places].sum())
    lookup.vanished[places] = 0
    return rows


def _with_recognised(known: Known, rows: int) -> Changes:
    """A recognised row looked new or, if its edit was undone, like one that returned."""
    changes = known.changes
    back = (
        0 if known.likely is None else int(((known.likely != UNSET) & (known.parts != UNSET)).sum())
    )
    back = min(max(back, rows - changes.new), changes.returned, rows)
    return Changes(
        kept=changes.kept + rows,
        new=changes.new - rows + back,
        returned=changes.returned - back,
        gone=changes.gone - rows,
        recognised=changes.recognised + rows,
    )
