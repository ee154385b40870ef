"""Parts that hold no copy of the data: only each key and its part's name, as Parquet."""

from collections.abc import Collection, Sequence

import numpy as np
import pyarrow as pa

from ...core import arrow
from ...core.errors import StratifyError, quoted
from ...storage import Sink
from ..columns import fold
from ..output import Writer
from ..source import Source
from .parquet.writing import ParquetOutput, ParquetWriter

PART = pa.field("part", pa.string())
_CODED = PART.with_type(pa.dictionary(pa.int8(), pa.string()))


class AssignmentOutput(ParquetOutput):
    format, once_per_key = "assignment", True

    def columns(self, source: Source, key: Sequence[str]) -> pa.Schema:
        refuse_unfit(key)
        return source.declared(source.names.require_all(key, source.place))

    def prepare(self, source: Source, codes: Collection[str]) -> None:
        self.schema = self.schema.append(PART)
        super().prepare(source, codes)
        self.written = (
            self.written.set(len(self.read), _CODED) if self.types else self.written.append(_CODED)
        )
        self.settings |= {"use_dictionary": [PART.name], "write_statistics": self.read.names}

    def writer(self, sink: Sink, first: bool, part: str) -> Writer:
        return _Writer(sink, self, part)


class _Writer(ParquetWriter):
    def __init__(self, sink: Sink, output: ParquetOutput, part: str) -> None:
        super().__init__(sink, output)
        self._part = arrow.texts([part]).cast(pa.string())

    def add(self, rows: pa.Table) -> None:
        codes = arrow.from_numpy(np.zeros(len(rows), np.int8))
        super().add(rows.append_column(_CODED, pa.DictionaryArray.from_arrays(codes, self._part)))


def refuse_unfit(key: Sequence[str], taken: Sequence[str] = (PART.name,)) -> None:
    if not key:
        raise StratifyError(
            "An assignment lists keys and their parts, so it needs a `key`. "
            "Split with one, or publish the rows themselves."
        )
    if clash := [name for name in key if fold(name) in taken]:
        raise StratifyError(
            f"The key {quoted(clash[0])} is named like a column of the assignment. Rename it."
        )


OUTPUT = AssignmentOutput
