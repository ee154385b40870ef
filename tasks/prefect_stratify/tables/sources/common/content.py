"""Hashing rows that are not in a file, so that any change of a value, type or note is seen."""

from typing import Any

import numpy as np
import pyarrow as pa

from ....core.arrays import Hashes
from ....core.hashing import checksum, mix
from ...hashes import exact_hashes


def row_hashes(batch: pa.RecordBatch) -> Hashes:
    """Hash each row, whatever its layout in memory.

    The cells' sum is mixed, or a sum over rows could not tell which row holds which cell.
    """
    if not (len(batch) and batch.num_columns):
        return np.empty(0, np.uint64)
    return mix(exact_hashes(batch.to_struct_array()))


def schema_terms(schema: pa.Schema) -> list[Any]:
    """List the names, types and metadata at every depth, in a form that JSON can hold."""
    return [list(map(_field_terms, schema)), _sorted(schema.metadata)]


def category_terms(batch: pa.RecordBatch, *, unordered_too: bool = False) -> list[str]:
    """Hash the lists of categories that are part of a column's type, and not only of its layout."""
    return [
        checksum(exact_hashes(column.dictionary))
        for column in batch.columns
        if pa.types.is_dictionary(column.type) and (column.type.ordered or unordered_too)
    ]


def _field_terms(field: pa.Field) -> list[Any]:
    children = [_field_terms(field.type.field(at)) for at in range(field.type.num_fields)]
    return [field.name, str(field.type), field.nullable, _sorted(field.metadata), children]


def _sorted(metadata: dict[bytes, bytes] | None) -> str:
    """Sort metadata, which some libraries give in another order each time."""
    return repr(sorted((metadata or {}).items()))
