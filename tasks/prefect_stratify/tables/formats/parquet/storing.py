"""How a Parquet file stores its columns, so that its parts can do likewise."""

from dataclasses import dataclass, field
from typing import Any

_WIDTHS = {"INT32": 4, "FLOAT": 4, "INT64": 8, "DOUBLE": 8}
_CODECS = {"UNCOMPRESSED": "none", "LZ4_RAW": "lz4", "UNKNOWN": "lz4"}


@dataclass
class Storing:
    """How a file stores its columns, where that paid off. Its parts are stored the same way."""

    dictionaries: list[str] = field(default_factory=list)
    codecs: dict[str, str] = field(default_factory=dict)
    batch_rows: int = 1024
    int96: bool = False
    integer_decimals: bool = False


def storing_of(footer: Any, groups: list[int], row_bytes: float, int96_unit: str) -> Storing:
    storing = Storing(batch_rows=max(64, min(1 << 14, int((4 << 20) / max(1, row_bytes)))))
    leaves = [footer.schema.column(at) for at in range(footer.num_columns)]
    # Far dates are safer as the usual timestamps, which no reader overflows.
    storing.int96 = (
        int96_unit == "ns"
        and any(leaf.physical_type == "INT96" for leaf in leaves)
        and all(leaf.logical_type.type != "TIMESTAMP" for leaf in leaves)
    )
    storing.integer_decimals = any(
        leaf.logical_type.type == "DECIMAL" and leaf.physical_type.startswith("INT")
        for leaf in leaves
    )
    for at in range(footer.num_columns if groups else 0):
        chunk = footer.row_group(groups[0]).column(at)
        packed, unpacked = chunk.total_compressed_size, chunk.total_uncompressed_size
        codec = _CODECS.get(chunk.compression, chunk.compression.lower())
        storing.codecs[chunk.path_in_schema] = "none" if packed > 0.97 * unpacked else codec
        if _dictionary_pays(chunk):
            storing.dictionaries.append(chunk.path_in_schema)
    return storing


def _dictionary_pays(chunk: Any) -> bool:
    """Tell whether a dictionary was worth it. Writers try one on every column, until it is full."""
    if not chunk.has_dictionary_page:
        return any("DICTIONARY" in encoding for encoding in chunk.encodings)
    dictionary = chunk.data_page_offset - chunk.dictionary_page_offset
    rest = chunk.total_compressed_size - dictionary
    squeeze = chunk.total_uncompressed_size / max(1, chunk.total_compressed_size)
    indexed = rest <= 2.5 * chunk.num_values + 256  # no value has fallen back to plain
    width = _WIDTHS.get(chunk.physical_type, 16)
    return bool(indexed and dictionary * squeeze < min(1 << 20, width * chunk.num_values / 4 + 64))
