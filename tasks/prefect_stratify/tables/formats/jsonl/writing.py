"""Writing JSON Lines, a column at a time."""

import json
from collections.abc import Collection, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ....core import arrow
from ....core.arrays import starts_of
from ....core.errors import StratifyError, quoted
from ...file import File
from ...notes import packed_schema
from ...output import Stored
from ...readers import Reader
from ...source import Source
from ..text.writing import TextOutput, as_text, glued
from .reading import JsonReader


class JsonOutput(TextOutput):
    format = suffix = "jsonl"

    def prepare(self, source: Source, codes: Collection[str]) -> None:
        super().prepare(source, codes)
        # Lines that are copied lack the keys that they lacked, so one part may never show a column.
        copied = all(reader.format == self.format for reader in source.readers)
        self.stored = Stored(
            encoding=self.dialect.encoding,
            delimiter=",",
            header=False,
            columns=self.schema.names,
            arrow_schema=packed_schema(self.schema) if copied else None,
        )

    def copies(self, reader: Reader) -> bool:
        """Tell whether lines can be copied, which they cannot if files spell a key differently."""
        return super().copies(reader) and not reader.renamed

    def lines(self, names: Sequence[str], columns: Sequence[pa.Array]) -> pa.Array:
        for name, column in zip(names, columns, strict=True):
            _refuse_broken_json(name, column)
        return glued(_objects(names, columns), self.dialect.line_end)

    @staticmethod
    def part_readers(files: Sequence[File], stored: Stored | None) -> list[Reader]:
        assert stored
        return [JsonReader.stored(file, stored) for file in files]


def _refuse_broken_json(name: str, column: pa.Array) -> None:
    """Check a JSON column's text, which Arrow does not, since it goes into the line as it is."""
    for leaf in arrow.leaves(column):
        try:
            if leaf.type == pa.json_():
                list(map(json.loads, leaf.storage.unique().drop_null().to_pylist()))
        except ValueError:
            raise StratifyError(
                f"The column {quoted(name)} is typed as JSON, but holds text that is not. "
                "Mend it, or cast it to text."
            ) from None


def _objects(names: Sequence[str], columns: Sequence[pa.Array]) -> pa.Array:
    pieces: list[pa.Array | str] = []
    for name, column in zip(names, columns, strict=True):
        pieces += [
            f"{',' if pieces else '{'}{json.dumps(name, ensure_ascii=False)}:",
            _json(column),
        ]
    return glued(*pieces, "}")


def _json(array: pa.Array) -> pa.Array:
    if array.type == pa.json_():
        return pc.coalesce(
            pc.replace_substring_regex(array.storage, r"[\r\n]", " "), arrow.text("null")
        )
    array = arrow.plain(array)
    kind = array.type
    if pa.types.is_map(kind):
        return _json(array.cast(pa.list_(pa.struct([kind.key_field, kind.item_field]))))
    if pa.types.is_struct(kind):
        names = [field.name for field in kind]
        values = (
            _objects(names, array.flatten()) if names else pa.repeat(arrow.text("{}"), len(array))
        )
    elif arrow.is_list(kind):
        starts = arrow.from_numpy(starts_of(arrow.list_lengths(array)).astype(np.int32))
        items = pa.ListArray.from_arrays(starts, _json(array.flatten()))
        values = glued("[", pc.binary_join(items, arrow.text(",")), "]")
    elif pa.types.is_floating(kind):
        if arrow.where_true(pc.is_inf(array)).any():
            raise StratifyError(
                "The table holds an infinity, which JSON cannot. Use format='parquet'."
            )
        values = pc.replace_substring(as_text(array), "nan", "null")
    elif arrow.is_number(kind) or kind == pa.bool_():
        values = as_text(array)
    else:
        values = pc.replace_substring_regex(as_text(array), r'["\\]', r"\\\0")
        octets = arrow.bytes_of(values)[0]
        for control in map(chr, np.unique(octets[octets < 32]).tolist()):
            values = pc.replace_substring(values, control, json.dumps(control)[1:-1])
        values = glued('"', values, '"')
    return pc.if_else(array.is_valid(), values, arrow.text("null"))
