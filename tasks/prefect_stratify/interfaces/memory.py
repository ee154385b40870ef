"""Splitting a table in memory."""

import sys
from collections.abc import Callable, Iterator, Mapping
from functools import cached_property
from typing import Any, TypeVar, Unpack

import numpy as np
import pyarrow as pa

from ..core.arrays import Ints
from ..core.errors import NoSuchPart, StratifyError, listed
from ..dataset import completed, read_dataset, with_contents, with_copies
from ..history import (
    History,
    LastVersion,
    TableInMemory,
    changes_after,
    combined,
    recall,
    recall_unguarded,
)
from ..options import AuditSpec, Reading, SplitSpec, documented, refuse_unknown
from ..options.keywords import SplitOptions
from ..report import Report
from ..steps.bin import bin_if_continuous
from ..steps.split import stratified_split
from ..steps.validate import restarted, validate_proportions
from ..tables import Opening
from ..tables.frames import is_a, is_frame
from ..tables.sources.common.frame_source import FrameSource
from ..tables.sources.common.streams import collected, is_stream
from .adopting import adopted, audited

Table = TypeVar("Table")


class Split(Mapping[str, Table]):
    """A table and each row's part. Rows, strata and the report are made when they are asked for."""

    def __init__(
        self,
        source: FrameSource,
        spec: SplitSpec,
        previous: tuple[History, LastVersion] | None,
        restored: Callable[[Any], Table] | None = None,
    ) -> None:
        self._restored = restored
        self._frame, data = source.frame, read_dataset([source], spec, whole=False)
        self.spec, self._strata = data.spec, bin_if_continuous(data, spec)
        self._data = with_copies(with_contents(data) if previous else data, spec)
        self._recall = self._known = self._before_restart = None
        self._restarts = bool(previous and spec.restart)
        #: This split's number in its history, from 1, which is what `accept` names.
        self.version = previous[0].version + 1 if previous else 1
        if previous and spec.restart:
            self._before_restart = recall_unguarded(self._data, *previous)
        elif previous:
            self._recall = recall(self._data, spec, *previous)
            self._known = self._recall.known
        self._assignment = stratified_split(self._data, self._strata, spec, self._known)

    def __repr__(self) -> str:
        sizes = ", ".join(f"{name!r}: {len(self.indices(name))}" for name in self.parts)
        return f"Split({{{sizes}}})"

    def __iter__(self) -> Iterator[str]:
        return iter(self.parts)

    def __len__(self) -> int:
        return len(self.parts)

    def __getitem__(self, part: str) -> Table:
        """Get a part's rows, in input order, as the same kind of table."""
        return self._take(self.indices(part))

    def _take(self, rows: Ints) -> Table:
        taken: Table = self._frame.take(rows)
        return self._restored(taken) if self._restored else taken

    def _repr_html_(self) -> str:
        return self.report._repr_html_()

    def __contains__(self, part: object) -> bool:
        return part in self.parts

    # Tables have no one truth of equality, so a split is equal only to itself.
    __eq__, __hash__ = object.__eq__, object.__hash__

    def folds(self) -> Iterator[tuple[Table, Table]]:
        """Give a (train, test) pair for each part: the rows of all the others, and its own."""
        for part in self.parts:
            others = np.concatenate([self.indices(other) for other in self.parts if other != part])
            yield self._take(np.sort(others)), self[part]

    @property
    def parts(self) -> list[str]:
        return list(self._assignment.names)

    def indices(self, part: str) -> Ints:
        """Give the positions of a part's rows in the table."""
        if part not in self.parts:
            raise NoSuchPart(f"There is no part {part!r}. Ask for {listed(self.parts, most=10)}.")
        rows = np.flatnonzero(self._assignment.parts == self.parts.index(part))
        return rows if self._data.kept is None else np.flatnonzero(self._data.kept)[rows]

    @cached_property
    def strata(self) -> Ints:
        """Each row's stratum, as a number; -1 for a row that `where` left out."""
        codes = np.full(self._data.source_rows, -1, np.int64)
        codes[slice(None) if self._data.kept is None else self._data.kept] = self._strata.codes()
        return codes

    @cached_property
    def report(self) -> Report:
        self._data = completed(self._data)
        report = validate_proportions(
            self._data, self._strata, self._assignment, self.spec, self._known
        )
        report = (
            restarted(report, self._before_restart, self._assignment) if self._restarts else report
        )
        report.log()
        return report

    @cached_property
    def history(self) -> History:
        """Every row's part so far, which will do as `previous`. It is as sensitive as the keys."""
        self._data = with_contents(self._data)
        before = self._recall.stored if self._recall else History()
        changes = changes_after(
            self._recall, self._data, self._assignment, self.version, sampled=True
        )
        return combined([before, changes])


@documented("split")
def split(
    table: Table,
    *,
    previous: Split[Any] | History | Mapping[str, Any] | None = None,
    **options: Unpack[SplitOptions],
) -> Split[Table]:
    """Split a pandas, pyarrow, polars or Hugging Face table into parts that keep the target's mix.

    Rows that `previous` knows keep their part.

        split = ps.split(loans, by="defaulted", key="customer_id", seed=42)
        train, test = split["train"], split["test"]
        later = ps.split(more_loans, by="defaulted", key="customer_id", seed=42, previous=split)
    """
    refuse_unknown(options, "split")
    spec = SplitSpec.among(options)
    rows, restored = _collected(table) if is_stream(table) else (table, None)
    if not is_frame(rows):
        raise StratifyError(
            f"`split` takes a table or an Arrow stream, not a {type(table).__name__}. "
            "Use split_file for files, and train_test_split for arrays."
        )
    reading = Reading.among(options)
    return Split(
        FrameSource(rows, Opening(reading)), spec, _earlier(previous, spec, reading), restored
    )


def _collected(stream: Any) -> tuple[Any, Callable[[Any], Any] | None]:
    """Collect all of a stream's rows, and the way back to its kind, if there is one."""
    table = collected(stream)
    if is_a(stream, "polars", "LazyFrame"):
        polars = sys.modules["polars"]
        return polars.from_arrow(table), polars.DataFrame.lazy
    if is_a(stream, "pyarrow.dataset", "Dataset"):
        return table, sys.modules["pyarrow.dataset"].dataset
    return table, pa.Table.to_reader if isinstance(stream, pa.RecordBatchReader) else None


def _earlier(
    previous: Any, spec: SplitSpec, reading: Reading
) -> tuple[History, LastVersion] | None:
    if isinstance(previous, Split):
        return previous.history, TableInMemory(
            previous._data, previous._assignment.parts, previous.parts
        )
    if isinstance(previous, History):
        return previous, LastVersion()
    if isinstance(previous, Mapping):
        given = spec.model_dump(include={"by", "key", "together", "binning", "bins"})
        data, assignment = adopted(previous, AuditSpec(**given), reading)
        audited(data, assignment, sized=False)
        return changes_after(None, data, assignment, 1, sampled=False), TableInMemory(
            data, assignment.parts, assignment.names
        )
    if previous is not None:
        raise StratifyError(
            "`previous` must be what an earlier `split` returned, its `history`, or parts such as "
            "{'train': a, 'test': b}."
        )
    return None
