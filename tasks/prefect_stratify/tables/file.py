"""One file of a source, as it was listed."""

from dataclasses import dataclass, field
from typing import ClassVar

import pyarrow as pa

from ..core.errors import storable
from ..storage import Info, Location


@dataclass
class File:
    COMPRESSIONS: ClassVar = {"gz": "gzip", "zst": "zstd", "zstd": "zstd", "bz2": "bz2"}

    location: Location
    info: Info
    constants: dict[str, str | None] = field(default_factory=dict)  # from hive folders
    place: str = ""  # what messages and manifests call it
    held: bytes | None = None  # its bytes, if they have been read already
    real_path: str | None = None  # on a disk, once links are followed

    def __post_init__(self) -> None:
        self.place = self.place or storable(str(self.location))

    @property
    def size(self) -> int:
        return int(self.info["size"] or 0)

    @property
    def compression(self) -> str | None:
        return self.COMPRESSIONS.get(self.place.rpartition(".")[2].lower())

    @property
    def near(self) -> bool:
        """Whether many small reads are as quick as one large one."""
        return self.location.local or self.held is not None

    def open(self) -> pa.NativeFile:
        return self.location.open() if self.held is None else pa.BufferReader(self.held)

    def read(self) -> bytes:
        return self.location.read() if self.held is None else self.held
