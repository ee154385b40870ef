"""One run's table beside the last version's, as the guards and the warnings see it."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from ..core.arrays import Ints
from ..core.errors import counted
from ..dataset import Dataset
from ..options import SplitSpec
from .accounting import Accounting
from .known import NEW
from .last_version import LastVersion
from .model import History
from .price import price, rows_by_part
from .settings import Schema
from .targets import Outline, before_and_now


@dataclass(frozen=True)
class Night:
    data: Dataset
    spec: SplitSpec
    history: History  # as it was stored
    last: LastVersion
    schema: Schema  # the last version's
    options: Mapping[str, Any]  # those that changed
    accounting: Accounting
    lookalikes: int  # rows that the columns which are left cannot tell from another part's
    status: Ints  # of each row

    @cached_property
    def appeared(self) -> int:
        return int(np.count_nonzero(self.status == NEW))

    @cached_property
    def sizes(self) -> Ints:
        return rows_by_part(self.history)

    @cached_property
    def targets(self) -> list[tuple[str, Outline, Outline]]:
        """Each target's name, and its outline before and now. Changed options explain anything."""
        same = not self.options.keys() & {"by", "where"}
        return before_and_now(self.history.targets, self.data) if same else []

    @property
    def trusts_keys(self) -> bool:
        """Whether a key that vanished is a row that left. If many turn up anew, it is not."""
        recognised = self.accounting.recognised or 0
        replaced = recognised > 2 and 9 * recognised > self.accounting.vanished
        return bool(self.accounting.lookup.data.keys) and not replaced

    @property
    def unexplained(self) -> bool:
        """Whether over 1% of the rows vanished and appeared, and may be the same rows."""
        accounting = self.accounting
        many = 100 * min(accounting.vanished, self.appeared) > accounting.total
        return many and not self.trusts_keys and not accounting.slides

    @property
    def at_risk(self) -> Ints:
        """Each part's vanished rows that could be among the new ones."""
        share = min(1, self.appeared / max(1, self.accounting.vanished))
        return np.ceil(self.accounting.vanished_by("part") * share)

    def price(self, at_risk: Ints) -> str:
        return price(self.history.parts, self.sizes, at_risk)

    def confusion(self) -> tuple[str, Ints]:
        """Say how many rows can no longer be told apart, and give each part's that are at risk."""
        saw = (
            f"In the columns that are left, {counted(self.lookalikes, 'row')} look like rows of "
            "another part, and could change places with them."
        )
        return saw, np.minimum(self.sizes, self.lookalikes / 2)

    def churn(self) -> str:
        """Say how many rows came and went."""
        accounting = self.accounting
        story = (
            f"Of the last version's {counted(accounting.total, 'row')}, "
            f"{counted(accounting.vanished, 'row')} vanished and {self.appeared:,} appeared"
        )
        if accounting.recognised:
            return f"{story}, besides {accounting.recognised:,} that changed and were recognised."
        if accounting.recognised is None and self.appeared:
            return f"{story}. None could be recognised, since that version's rows are not at hand."
        return f"{story}."
