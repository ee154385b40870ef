"""What is unusual enough about a run to warn of, though no guard objects."""

from collections.abc import Collection, Iterator

import numpy as np

from ..core.errors import counted, listed, quoted
from .known import NEW
from .night import Night

_TENTH = 0.1 + 1e-9


def warnings(night: Night, accepted: Collection[str]) -> Iterator[str]:
    """Give each warning, unless an `accepted` guard has said the same."""
    accounting, turnover = night.accounting, night.spec.turnover
    if "vanished" not in accepted:
        if turnover is None and accounting.vanished > _TENTH * accounting.total:
            yield f"{night.churn()} If that is usual, set `turnover` to the share that may leave."
        elif turnover is not None and night.unexplained:
            yield (
                f"{night.churn()} Only `turnover` lets this pass: if they are the same rows, "
                f"{night.price(night.at_risk)}.{' A `key` prevents that.' * (not night.spec.key)}"
            )
    if "lookalikes" not in accepted and night.lookalikes > 0.01 * accounting.total:
        saw, at_risk = night.confusion()
        yield f"{saw} Only `turnover` lets this pass: {night.price(at_risk)}."
    if (
        "by" not in night.options
        and "row numbers" not in accepted
        and accounting.relabelled > _TENTH
    ):
        yield (
            f"About {accounting.relabelled:.0%} of the known rows changed label in "
            f"{listed(night.data.spec.by)}. They keep their parts."
        )
    yield from _repeats(night)
    gone = [name for name, _ in night.schema if not night.data.source.names.find(name)]
    if gone and "columns" not in accepted:
        yield f"{counted(len(gone), 'column is', 'columns are')} gone: {listed(gone)}."
    for name, before, now in night.targets:
        if f"target {name}" in accepted:
            continue
        values = [] if before.shares is None else [*(now.shares or ()), *before.shares]
        shares = [(quoted(value), before.share(value), now.share(value)) for value in values]
        shares += [("missing values", before.missing, max(before.missing, now.missing))]
        value, old, new = max(shares, key=lambda share: abs(share[2] - share[1]))
        if round(abs(new - old), 6) > 0.1:
            yield f"In {quoted(name)}, the share of {value} went from {old:.0%} to {new:.0%}."


def notes(night: Night) -> Iterator[str]:
    accounting = night.accounting
    if not (accounting.vanished and accounting.strangers.any()):
        return
    few = 100 * min(accounting.vanished, night.appeared) <= accounting.total
    if night.appeared and few and not night.trusts_keys:
        yield f"{night.churn()} If they are the same rows, {night.price(night.at_risk)}."
    elif accounting.recognised is None:
        yield "The last version's rows are not at hand, so no changed row is recognised."


def _repeats(night: Night) -> Iterator[str]:
    """Warn of rows that were loaded twice. Without a key, a few may be identical by chance."""
    data = night.accounting.lookup.data
    if "key" in night.options or not (rows := data.keys or data.contents) or not rows.repeats:
        return
    if data.keys:
        if night.accounting.index["rows"].max(initial=0) == 1:
            repeated = counted(int((rows.sizes > 1).sum()), "key is", "keys are")
            yield (
                f"Every key in {listed(data.spec.key)} was unique, and now {repeated} repeated. "
                "Check whether rows were loaded twice."
            )
    elif 4 * night.appeared > data.rows:
        known = rows.total(night.status != NEW)
        copies = int((rows.sizes - known)[known > 0].sum())
        if 4 * copies > data.rows and np.count_nonzero(known) > 0.9 * known.sum():
            yield f"{copies:,} new rows repeat known ones. Check whether rows were loaded twice."
