"""Splitting a table in memory."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any

import numpy as np

from ..core.arrays import Ints
from ..core.errors import StratifyError, listed
from ..options import Reading, SplitSpec, fields_for, refuse_unknown, spelled_out
from ..report import Report
from ..steps.bin import bin_if_continuous
from ..steps.load import Dataset, completed, read_dataset
from ..steps.split import History, extend, stratified_split
from ..steps.validate import validate_proportions
from ..tables import Opening
from ..tables.frames import is_frame
from ..tables.sources.frame import FrameSource


class Split:
    """A table and each row's part. Rows, strata and the report are made when they are asked for."""

    def __init__(self, source: FrameSource, spec: SplitSpec, previous: History | None) -> None:
        self._frame, self.spec, self._previous = source.frame, spec, previous
        self._data = read_dataset([source], spec, whole=False)
        self._strata = bin_if_continuous(self._data, spec)
        self._assignment = stratified_split(self._data, self._strata, spec, previous)

    def __repr__(self) -> str:
        sizes = ", ".join(f"{name!r}: {len(self.indices(name))}" for name in self.parts)
        return f"Split({{{sizes}}})"

    def __iter__(self) -> Iterator[str]:
        return iter(self.parts)

    def __len__(self) -> int:
        return len(self.parts)

    def __getitem__(self, part: str) -> Any:
        """A part's rows, in input order, as the same kind of table."""
        return self._frame.take(self.indices(part))

    @property
    def parts(self) -> list[str]:
        return list(self._assignment.names)

    def indices(self, part: str) -> Ints:
        """The positions of a part's rows in the table."""
        if part not in self.parts:
            raise StratifyError(
                f"There is no part {part!r}. Ask for {listed(self.parts, most=10)}."
            )
        rows = np.flatnonzero(self._assignment.parts == self.parts.index(part))
        return rows if self._data.kept is None else np.flatnonzero(self._data.kept)[rows]

    @cached_property
    def strata(self) -> Ints:
        """Each row's stratum, as a number; -1 for a row that `where` left out."""
        codes = np.full(self._data.source_rows, -1, np.int64)
        codes[slice(None) if self._data.kept is None else self._data.kept] = self._strata.codes()
        return codes

    @cached_property
    def _whole(self) -> Dataset:
        return completed(self._data)

    @cached_property
    def report(self) -> Report:
        report = validate_proportions(self._whole, self._strata, self._assignment, self.spec)
        report.log()
        return report

    @cached_property
    def history(self) -> History:
        """Every row's part so far. It holds no data, and will do as `previous`."""
        return extend(self._previous, self._whole, self._assignment)


@spelled_out(fields_for("split"))
def split(table: Any, *, previous: Split | History | None = None, **options: Any) -> Split:
    """Split a pandas, pyarrow or polars table. Rows that `previous` knows keep their part."""
    refuse_unknown(options, "split")
    spec = SplitSpec.among(options)
    if not is_frame(table):
        raise StratifyError(
            f"`split` takes a pandas, pyarrow or polars table, not a {type(table).__name__}. "
            "Use split_file for files, and train_test_split for arrays."
        )
    if not isinstance(previous, Split | History | None):
        raise StratifyError(
            "`previous` must be what an earlier `split` returned, or its `history`."
        )
    history = previous.history if isinstance(previous, Split) else previous
    return Split(
        FrameSource(table, Opening(Reading.among(options))), spec, None if spec.restart else history
    )
