"""The split itself: a part for each row. It is what Prefect caches, as JSON."""

import base64
from collections.abc import Sequence
from typing import Annotated, Any

import numpy as np
from pydantic import BaseModel, ConfigDict, PlainSerializer, PlainValidator

from ...core.arrays import Ints
from ...core.hashing import checksum
from ...options import SplitSpec
from ...report import Changes

ALGORITHM = 3  # rises whenever a seed would give another split


def _packed(parts: Ints) -> str:
    # Eight planes of one bit a row; those that no part's number uses are left off.
    planes = [np.packbits(parts & (1 << bit)) for bit in range(int(parts.max()).bit_length() or 1)]
    data = np.concatenate(planes).tobytes()
    return f"{len(parts)}:{checksum(data)}:{base64.b64encode(data).decode()}"


def _unpacked(value: Any) -> Ints:
    if isinstance(value, np.ndarray):
        return value
    rows, expected, text = value.split(":")
    data = base64.b64decode(text)
    if checksum(data) != expected:
        raise ValueError("the stored assignment is damaged")
    parts = np.zeros(int(rows), np.uint8)
    for bit, plane in enumerate(np.frombuffer(data, np.uint8).reshape(-1, (len(parts) + 7) // 8)):
        parts |= np.unpackbits(plane, count=len(parts)) << bit
    return parts


class Assignment(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True)

    spec: SplitSpec
    names: list[str]
    drawn: list[str]
    """The parts that `sizes` shares rows out to: not those of a cut in time, or of pins alone."""
    cut: list[str] = []
    """The parts that time decides, the earliest first."""
    cuts: dict[str, int | float] = {}
    """The times that they begin at, as a history has them."""
    parts: Annotated[Any, PlainValidator(_unpacked), PlainSerializer(_packed, when_used="json")]
    """Each row's part, as a position in `names`."""
    made_from: str | None = None
    """The hash of the source, with its rows in this order."""
    built_on: str | None = None
    """The digest of what the history said of these rows."""
    resized: list[str] = []
    """The parts that have still not been drawn to their present size."""
    adopted: Sequence[str] = ()
    """For a split that was made elsewhere, the options that a later run is free to choose."""
    changes: Changes | None = None
    left_out: dict[str, int] = {}
    """The rows in no part, by the reason."""
    groups: list[int] | None = None
    """How many each part has, if any has several rows."""
    coincidences: bool = False
    """Whether identical rows were taken for that, and not kept together."""
    warnings: list[str] = []
    notes: list[str] = []

    def __repr__(self) -> str:
        return f"Assignment({len(self.parts)} rows in {', '.join(self.names)})"
