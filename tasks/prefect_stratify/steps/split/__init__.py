"""Step 3: give every row a part. Known rows keep theirs, and the others are drawn by seed."""

from ...core.arrays import Ints
from ...core.errors import StratifyError, counted, listed
from ...options import SplitSpec
from ..bin import Strata
from ..load import Dataset
from .assignment import ALGORITHM, Assignment
from .draw import Draw
from .floor import floor_order
from .history import History, Recall, edit_warnings, extend
from .shares import UNSET, Shares, exact

__all__ = [
    "ALGORITHM",
    "UNSET",
    "Assignment",
    "History",
    "Shares",
    "draw_parts",
    "edit_warnings",
    "exact",
    "extend",
    "floor_order",
    "random_parts",
    "stratified_split",
]


def stratified_split(
    data: Dataset, strata: Strata, spec: SplitSpec, history: History | None = None
) -> Assignment:
    spec, recall, changes, warnings = data.settled(spec), None, None, []
    if history and not spec.restart:
        history.check_options(spec)
        recall = Recall(data, spec, history)
        changes = recall.changes()
        warnings = edit_warnings(changes, spec)
    parts = draw_parts(data, strata, spec, recall)
    return Assignment(
        spec=spec, names=list(spec.parts), parts=parts, changes=changes, warnings=warnings
    )


def draw_parts(
    data: Dataset,
    strata: Strata,
    spec: SplitSpec,
    recall: Recall | None = None,
    *,
    shuffle: bool = True,
) -> Ints:
    """Each row's part, as a position in `spec.parts`. Unshuffled, a class's rows go in order."""
    names = list(spec.parts)
    shares = Shares.of(spec, names, data.rows, 0 if strata.rare is None else int(strata.rare.sum()))
    draw = Draw(data, strata, spec, names, shares, recall, shuffle)
    _refuse_too_few(spec, len(draw.groups.units) if draw.groups else data.rows, bool(draw.groups))
    return draw.parts(spec.method)


def random_parts(
    data: Dataset, strata: Strata, spec: SplitSpec, names: list[str], shares: Shares
) -> Ints:
    """What `method="random"` gives with this seed, for the report to compare with."""
    return Draw(data, strata, spec, names, shares).parts("random")


def _refuse_too_few(spec: SplitSpec, units: int, grouped: bool) -> None:
    if units >= (parts := len(spec.parts)) or spec.method == "floor":
        return
    kind, unit = "folds" if spec.folds else "parts", "group" if grouped else "row"
    holder = listed(spec.key) if grouped and spec.key else "the table"
    raise StratifyError(
        f"{parts} {kind} need at least {counted(parts, unit)}, but {holder} has {units}. "
        f"Ask for fewer {kind}, or {'use a finer key' if grouped else 'bring more rows'}."
    )
