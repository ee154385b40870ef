"""The split, as a pure function of the data, the strata, the options and the history."""

import math

import numpy as np

from ...core.arrays import Ints, tally
from ...core.errors import StratifyError, counted, listed, quoted
from ...core.parts import UNSET
from ...dataset import Dataset
from ...history import Known
from ...options import SplitSpec
from ..bin import Strata
from .allocate.shares import Shares
from .assignment import Assignment
from .constraints.ageing import Ageing
from .constraints.groups import Groups
from .constraints.pins import part_names, pinned_parts
from .constraints.settled import Constraints
from .draw import Draw
from .placing import Placing

_CONFLICTS = 0.05  # of a part's rows


def stratified_split(
    data: Dataset, strata: Strata, spec: SplitSpec, known: Known | None = None
) -> Assignment:
    spec = data.settled(spec)
    names = part_names(data, spec, known.names if known else [])
    constraints = Constraints(data, names, known)
    if data.pins:
        constraints.pin(pinned_parts(data, names))
    if ageing := Ageing(constraints, spec) if spec.time else None:
        ageing.settle(strata)
    constraints.follow_ties()
    placing = Placing(data, strata, spec, constraints, ageing.drawn if ageing else spec.parts)
    parts = placing.parts()
    left_out = {**(ageing.left_out if ageing else {}), "conflict": constraints.conflicts}

    sizes = tally(parts, UNSET + 1)[: len(names)] if known or constraints.conflicts else None
    if sizes is not None:
        _refuse_costly_conflicts(spec, names, sizes, constraints)
    if known and known.changed("sizes") and sizes is not None and not (sizes.all() or spec.time):
        empty, largest = [names[at] for at in np.flatnonzero(sizes == 0)], names[sizes.argmax()]
        shares = Shares.of(spec.parts, int(sizes.sum()))
        wanted = shares.weights[list(spec.parts).index(largest)] if largest in spec.parts else 0
        rows = max(1, round(sizes.max() - sizes.sum() * wanted / shares.total))
        raise StratifyError(
            f"Known rows keep their parts, so {listed(empty)} would be empty. Set `redraw` to "
            f"{quoted(largest)} to fill it, which moves about {counted(rows, 'row')} out of "
            "that part."
        )
    return Assignment(
        spec=spec,
        names=names,
        drawn=list(spec.parts if spec.method == "ordered" else spec.plan.drawn),
        cut=list(spec.plan.cut),
        cuts=ageing.cuts if ageing else {},
        parts=parts,
        left_out={why: rows for why, rows in left_out.items() if rows},
        groups=constraints.groups.counts(parts, len(names)) if constraints.groups else None,
        coincidences=data.coincidences,
        made_from=data.order_hash,
        built_on=known.digest if known else None,
        changes=known.changes_after(parts, names) if known else None,
        resized=placing.still_resized(parts),
        warnings=list(known.warnings) if known else [],
        notes=list(known.notes) if known else [],
    )


def draw_parts(data: Dataset, strata: Strata, spec: SplitSpec, *, shuffle: bool = True) -> Ints:
    """Choose each row's part, as a position in `spec.parts`.

    Unshuffled, a class's rows go in order.
    """
    constraints = Constraints(data, list(spec.parts), None)
    constraints.follow_ties()
    return Placing(data, strata, spec, constraints, spec.parts, shuffle).parts()


def random_parts(
    data: Dataset, strata: Strata, seed: int, names: list[str], shares: Shares
) -> Ints:
    """Draw as `method="random"` would with this seed and key, for the report to compare with."""
    groups = Groups(data.keys) if data.keys and data.keys.repeats else None
    return Draw.of(data, strata, groups, seed).parts(names, shares, "random")


def _refuse_costly_conflicts(
    spec: SplitSpec, names: list[str], sizes: Ints, constraints: Constraints
) -> None:
    lost, sizes = np.append(constraints.lost, constraints.conflicts), np.append(sizes, sizes.sum())
    shares = lost / np.maximum(sizes + lost, 1)
    if shares[part := int(shares.argmax())] > max(_CONFLICTS, spec.tolerance or 0):
        remedy = "the history has each in two parts. Check the source and `key`"
        if spec.together:
            remedy = "each is tied to another part too. Name fewer columns in `together`"
        if spec.time and spec.key:
            remedy = "their keys also have rows in an earlier part. Use an id for each row as `key`"
        elif spec.time and not spec.together:
            remedy = "they are rows of an earlier part, with a later time. Restore their times"
        if shares[part] <= 0.5:
            allowed = math.ceil(100 * shares[part]) / 100
            remedy += f". To go on without those rows, set `tolerance` to {allowed:g}"
        raise StratifyError(
            f"Conflicts leave out {counted(lost[part], 'row')}, {shares[part]:.0%} of "
            f"{[*map(quoted, names), 'the table'][part]}, because {remedy}."
        )
