"""Temporary files that stand in for a source which can be read only once."""

import os
import shutil
import tempfile
import weakref
from collections.abc import Mapping
from typing import Any

from ....storage import Location
from ...file import File


class Scratch:
    """A temporary folder, which lasts as long as this object.

    A pickle carries the files' bytes, because the folder may be gone or on another machine.
    """

    def __init__(self, contents: Mapping[str, bytes] = {}) -> None:
        self.folder = Location(tempfile.mkdtemp(prefix="stratify-"))
        weakref.finalize(self, shutil.rmtree, self.folder.path, ignore_errors=True)
        for name, data in contents.items():
            (self.folder / name).write(data)

    def __reduce__(self) -> tuple[Any, ...]:
        return Scratch, ({name: (self.folder / name).read() for name in self.folder.paths()},)

    def file(self, name: str, place: str) -> File:
        """Describe one of its files. Messages call it `place`."""
        return _ScratchFile(self, name, place)


class _ScratchFile(File):
    def __init__(self, scratch: Scratch, name: str, place: str) -> None:
        location = scratch.folder / name
        super().__init__(location, {"size": os.path.getsize(location.path)}, place=place)
        self._scratch, self._name = scratch, name

    def __reduce__(self) -> tuple[Any, ...]:
        return _ScratchFile, (self._scratch, self._name, self.place)
