"""Several sources, or several files that are already open, as one."""

import copy
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa

from ...core.arrays import Hashes
from ...core.hashing import fingerprint
from ..readers import Opening, Reader
from ..source import Source


class JoinedSource(Source):
    def __init__(
        self, place: str, members: Sequence[Source], labels: Sequence[str], opening: Opening
    ) -> None:
        self.place, self.opening, self._members, self._labels = place, opening, members, labels
        self.key, self.options = members[0].key, members[0].options
        self.needs_key = any(member.needs_key for member in members)
        self.member_of: list[int] = []  # for each reader

    def open(self) -> list[Reader]:
        found: list[Reader] = []
        for at, member in enumerate(self._members):
            files = found[-1].file + 1 if found else 0
            for reader in map(copy.copy, member.open()):
                reader.file += files
                found.append(reader)
                self.member_of.append(at)
        return found

    def schema(self) -> pa.Schema:
        for member in self._members:
            member.schema()  # which refuses what files cannot hold
        return super().schema()

    @cached_property
    def content_hash(self) -> str:
        return fingerprint([list(self._labels), [member.content_hash for member in self._members]])

    @cached_property
    def order_hash(self) -> str:
        return fingerprint([list(self._labels), [member.order_hash for member in self._members]])

    def payloads(self) -> Hashes | None:
        each = [own for member in self._members if (own := member.payloads()) is not None]
        return np.concatenate(each) if len(each) == len(self._members) else None

    def verify(self) -> None:
        for member in self._members:
            member.verify()

    def described(self) -> list[dict[str, Any]]:
        return [file for member in self._members for file in member.described()]


class OpenSource(Source):
    """Files that we wrote, and whose readers are known."""

    content_hash = ""

    def __init__(self, place: str, readers: list[Reader], opening: Opening) -> None:
        self.place, self.opening, self._given = place, opening, readers

    def open(self) -> list[Reader]:
        for at, reader in enumerate(self._given):
            reader.file = at
        return self._given
