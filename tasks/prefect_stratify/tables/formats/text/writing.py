"""Writing text parts: a file's own lines where they fit, and otherwise lines made from columns."""

from abc import abstractmethod
from collections.abc import Collection, Sequence
from dataclasses import replace

import pyarrow as pa
import pyarrow.compute as pc

from ....core import arrow
from ....core.errors import StratifyError
from ....storage import Sink
from ...output import Output, Writer
from ...readers import Batch, Reader
from ...source import Source
from .reading import Dialect


class TextOutput(Output):
    def prepare(self, source: Source, codes: Collection[str]) -> None:
        """Take the first like file's dialect. Where encodings differ, UTF-8 holds them all."""
        _refuse_unwritable(self.schema, self.format)
        own = [reader.style() for reader in source.readers if reader.format == self.format]
        self.dialect: Dialect = own[0] if own else Dialect()
        foreign = len(own) < len(source.readers) or any(each.constants for each in source.readers)
        if len({each.encoding for each in own}) > 1 or (
            foreign and "16" not in self.dialect.encoding
        ):
            self.dialect = replace(self.dialect, encoding="utf-8")

    @abstractmethod
    def lines(self, names: Sequence[str], columns: Sequence[pa.Array]) -> pa.Array: ...

    def copies(self, reader: Reader) -> bool:
        return reader.format == self.format and not reader.constants

    def rows(self, batch: Batch) -> pa.Array:
        if self.copies(batch.readers[0]):
            return batch.lines()
        table = super().rows(batch)
        return self.lines(table.column_names, [arrow.whole(column) for column in table.columns])

    def writer(self, sink: Sink, first: bool, part: str) -> Writer:
        if first:
            start = "\ufeff" * self.dialect.bom + (self.dialect.header or "")
            sink.write(start.encode(self.dialect.encoding))
        return TextWriter(sink, self.dialect.encoding)


class TextWriter(Writer):
    def __init__(self, sink: Sink, encoding: str) -> None:
        self._sink, self._encoding = sink, encoding

    def add(self, rows: pa.Array) -> None:
        data = arrow.bytes_of(rows)[0]
        self._sink.write(
            data if self._encoding == "utf-8" else data.tobytes().decode().encode(self._encoding)
        )


def as_text(array: pa.Array) -> pa.Array:
    written = array.cast(pa.string())
    if pa.types.is_floating(array.type):  # so that it is read back as a float
        return pc.replace_substring_regex(written, r"^-?\d+$", r"\0.0")
    if pa.types.is_duration(array.type):
        return glued(written, array.type.unit)
    return written


def glued(*pieces: pa.Array | str) -> pa.Array:
    terms = (arrow.text(piece) if isinstance(piece, str) else piece for piece in pieces)
    return pc.binary_join_element_wise(*terms, arrow.text(""))


def _refuse_unwritable(schema: pa.Schema, format: str) -> None:
    def writable(kind: pa.DataType) -> bool:
        if isinstance(kind, pa.BaseExtensionType):  # a period's storage is a bare ordinal
            return kind == pa.uuid() or (
                "pandas" not in kind.extension_name and writable(kind.storage_type)
            )
        if pa.types.is_dictionary(kind):
            return writable(kind.value_type)
        inner = all(writable(kind.field(at).type) for at in range(kind.num_fields))
        return (
            not arrow.is_bytes(kind)
            and inner
            and not (pa.types.is_nested(kind) and format == "csv")
        )

    for field in schema:
        if not writable(field.type):
            raise StratifyError(
                f"The column {field.name!r} holds {field.type}, which {format} cannot. "
                "Use format='parquet'."
            )
