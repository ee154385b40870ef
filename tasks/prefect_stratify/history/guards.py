"""The guards, which stop a run whose source is broken or whose known rows might move unnoticed."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ..core.arrays import Ints
from ..core.errors import StratifyError, counted, listed, quoted
from ..tables.columns import Names
from .night import Night

_NO_ROWS = np.zeros(0)
_CHECK = "Check that the source is whole, and is the same table."


class Objection(NamedTuple):
    guard: str
    saw: str
    remedy: str  # one that moves no row
    at_risk: Ints = _NO_ROWS  # for each part, the rows that might be drawn again


def check(night: Night) -> dict[str, str]:
    """Fail if a guard objects. If this version is accepted, give each guard's warning instead."""
    guards = (_another_table, _broken_target, _row_numbers, _lookalikes, _vanished_rows)
    objections = [objection for guard in guards for objection in guard(night)]
    version = night.history.version + 1
    if night.spec.accept == version or not objections:
        return {
            each.guard: f"{each.saw} accept={version} lets this pass"
            + (f": {night.price(each.at_risk)}." if each.at_risk.any() else ".")
            for each in objections
        }
    at_risk = max([night.at_risk * night.unexplained, *(o.at_risk for o in objections)], key=np.sum)
    remedies = dict.fromkeys(each.remedy for each in objections)
    raise StratifyError(
        f"{' '.join([*(each.saw for each in objections), *remedies])} "
        f"To publish it as it is, as version {version}, set accept={version}: "
        f"{night.price(at_risk)}."
    )


def _another_table(night: Night) -> Iterator[Objection]:
    old, options = Names(dict(night.schema)), night.history.options
    deciding = {old.find(name) for option in ("by", "key") for name in options[option]}
    others = [name for name in old.all if name not in deciding]
    if others and night.spec.turnover != 1 and not any(map(night.data.source.names.find, others)):
        yield Objection(
            "columns",
            f"The table has none of the last version's other columns ({listed(others)}), so it "
            "may be another table.",
            _CHECK,
            night.at_risk,
        )


def _broken_target(night: Night) -> Iterator[Objection]:
    for name, before, now in night.targets if 2 * night.appeared < night.data.rows else ():
        remedy, target = "Check how the source was made.", f"The target {quoted(name)}"
        if now.values == 1 < before.values:
            common = [value for value, share in (now.shares or {}).items() if share]
            value = f": {listed(common)}" if common else ""
            saw = f"{target} had several values, and now has only one{value}."
            yield Objection(f"target {name}", saw, remedy)
        elif now.values and round(now.missing - before.missing, 6) > 0.5:
            saw = f"{target} is missing in {now.missing:.0%} of the rows"
            saw += f", up from {before.missing:.0%}."
            yield Objection(f"target {name}", saw, remedy)


def _row_numbers(night: Night) -> Iterator[Objection]:
    accounting, at_risk = night.accounting, np.zeros(len(night.history.parts))
    if not accounting.lookup.data.keys:
        return
    if (keys := accounting.carrying) and keys.renumbered:
        saw = f"{keys.other:,} of {keys.own + keys.other:,} sampled rows are"
        at_risk += night.sizes * keys.changed * keys.sampled_from
    elif displaced := accounting.displaced:
        # Keys may well go back to what they were, but then they lead to the same parts.
        places = accounting.lookup.places[accounting.lookup.identity.units_of(displaced.rows)]
        strays = np.count_nonzero(accounting.index["part"][places] != displaced.parts)
        saw = f"{counted(len(displaced.rows), 'row is', 'rows are')}"
        at_risk += np.bincount(displaced.parts, minlength=len(at_risk)) * (
            strays > max(2, 0.01 * accounting.total)
        )
    if not at_risk.any():
        return
    remedy = "Restore its values, or set `key` to an id that stays with its row."
    if not night.last.changed_rows:
        remedy = (
            "Restore its values. While they are restored, you can set `key` to an id that stays "
            "with its row."
        )
    at_risk[: len(night.at_risk)] += night.at_risk
    yield Objection(
        "row numbers",
        f"{saw} under another known key than before, so {listed(night.data.spec.key)} may be a "
        "row number.",
        remedy,
        np.minimum(night.sizes, np.ceil(at_risk)),
    )


def _lookalikes(night: Night) -> Iterator[Objection]:
    total, turnover = night.accounting.total, night.spec.turnover
    if night.lookalikes > (0.01 if turnover is None else turnover) * total:
        saw, at_risk = night.confusion()
        yield Objection("lookalikes", saw, "Bring back the column that told them apart.", at_risk)


def _vanished_rows(night: Night) -> Iterator[Objection]:
    total, vanished = night.accounting.total, night.accounting.vanished
    if (turnover := night.spec.turnover) is not None:
        too_many = vanished > turnover * total + 1e-9
    else:
        too_many = 2 * vanished > total or night.unexplained
    if too_many:
        limit = "" if turnover is None else f" That is more than turnover={turnover:g} allows."
        yield Objection("vanished", night.churn() + limit, _after_vanishing(night), night.at_risk)


def _after_vanishing(night: Night) -> str:
    accounting, version, remedies = night.accounting, night.history.version, [_CHECK]
    arrived_last = accounting.vanished_by("since")[version:].sum()
    if 2 * arrived_last > accounting.vanished and (earlier := night.last.restorable()):
        remedies.append(
            f"Most of those rows came with version {version}. If that version was wrong, use "
            f"`rollback` to restore version {earlier}, and run again."
        )
    if not night.spec.key and night.appeared and night.last.changed_rows:
        remedies.append("If the rows were edited, name an id column as `key`.")
    replaced = 2 * night.appeared >= accounting.vanished and accounting.vanished < accounting.total
    usual = night.history.churned or (replaced and (night.trusts_keys or accounting.slides))
    if night.appeared and usual:
        share = min(1, (100 * accounting.vanished // accounting.total + 1) / 100)
        remedies.append(
            f"If so many rows leave on every run, set `turnover` to {share:g} or more, which has "
            "the same risk as `accept` on each of those runs."
        )
    return " ".join(remedies)
