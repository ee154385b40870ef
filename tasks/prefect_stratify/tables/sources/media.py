"""A folder of images, recordings or other files, with a subfolder for each class."""

import os
import re
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import xxhash

from ...core import arrow
from ...core.arrays import Hashes
from ...core.errors import StratifyError, listed, storable
from ...core.hashing import checksum, fingerprint
from ...core.parallel import THREADS, on_threads
from ...storage import Location, storage_errors
from ..formats import FORMATS, format_named
from ..readers import SMALL_BYTES, Opening
from ..source import Source
from .common.frame_source import FrameSource
from .common.listing import VERSION_FOLDER, Place

# Cameras begin names with "_", so only a system's own files and a destination's are passed over.
_HIDDEN = re.compile(
    rf"/(\.|(__MACOSX|_manifests|_history|_attempts|_marks|{VERSION_FOLDER.pattern})/"
    r"|(Thumbs\.db|desktop\.ini)$)"
)
_PARTS = re.compile(r"(train(ing)?|test(ing)?|val|valid(ation)?|dev)/[^/]+/", re.IGNORECASE)
_HEADER = re.compile(rb'(^|[,;|\t{])\s*"?label"?\s*([,;|\t:]|$)', re.IGNORECASE)
_BLOCK = 1 << 16
_READING = os.O_RDONLY | getattr(os, "O_BINARY", 0)


class MediaSource(FrameSource):
    immutable, key = False, ("path",)

    def __init__(
        self, folder: Location, paths: list[str], loose: list[str], opening: Opening
    ) -> None:
        if not "".join(paths).isascii() and (odd := [p for p in paths if storable(p) != p]):
            raise StratifyError(
                f"The file name {listed(odd)} is not UTF-8, so no part could list it. Rename it."
            )
        names = arrow.texts(paths)
        labels = pc.replace_substring_regex(names, "(?s)/.*", "")
        super().__init__(pa.table([names, labels], ["path", "label"]), opening)
        self.place, self._folder, self._paths, self._loose = (
            storable(str(folder)),
            folder,
            paths,
            loose,
        )
        self.frame.categorical = ["label"]

    @cached_property
    def content_hash(self) -> str:
        return fingerprint([super().content_hash, checksum(self._payloads)])

    def payloads(self) -> Hashes:
        return self._payloads

    def described(self) -> list[dict[str, Any]]:
        return self.as_one_file({})

    def warnings(self) -> list[str]:
        passed = (
            f"Passed over {listed(self._loose)} in {self.place}, for not being in a class's folder."
        )
        return [passed] * bool(self._loose)

    @cached_property
    def _payloads(self) -> Hashes:
        folder, paths = self._folder, self._paths

        def near(path: str) -> int:
            file, digest = os.open(f"{folder.path}/{path}", _READING), xxhash.xxh3_64()
            try:
                while block := os.read(file, _BLOCK):
                    digest.update(block)
            finally:
                os.close(file)
            return digest.intdigest()

        def far(path: str) -> int:
            digest = xxhash.xxh3_64()
            for block in (folder / path).blocks():
                digest.update(block)
            return digest.intdigest()

        with storage_errors(f"read {self.place}"):
            if not folder.local:
                return np.array(on_threads(far, paths, 32), np.uint64)
            # Threads that read small local files only wait for each other.
            small = os.path.getsize((folder / paths[len(paths) // 2]).path) < SMALL_BYTES
            return np.array(
                list(map(near, paths)) if small else on_threads(near, paths, THREADS), np.uint64
            )


def open_source(given: Place, opening: Opening) -> Source | None:
    folder = given.location
    with storage_errors(f"list {folder}"):
        top = folder.names() if folder.local else {path.partition("/")[0] for path in given.files}
        if any(format_named(name) or "=" in name for name in top):
            return None
        every = folder.paths() if folder.local else given.files
        found = sorted(path for path in every if not _HIDDEN.search(f"/{path}"))
        paths, loose = [p for p in found if "/" in p], [p for p in found if "/" not in p]
        endings = {path.partition(".")[2]: path for path in paths}
        if (
            not paths
            or any(map(format_named, endings.values()))
            or _holds_a_table(folder / paths[0])
        ):
            return None
    if unlabelled := [name for name in loose if "." in name and name.partition(".")[2] in endings]:
        raise StratifyError(
            f"{listed(unlabelled)} in {folder} would have no label. Move such files into their "
            "classes' folders, or out of this one."
        )
    if all(map(_PARTS.match, paths)):
        raise StratifyError(
            f"{folder} is split already: its subfolders are parts, not classes. Name one of them, "
            "or keep them as they are with `adopt`."
        )
    return MediaSource(folder, paths, loose, opening)


def _holds_a_table(file: Location) -> bool:
    with file.open() as stream:
        start = stream.read(4096)
    magic = tuple(each.magic for each in FORMATS.values() if each.magic)
    line = start.removeprefix(b"\xef\xbb\xbf").partition(b"\n")[0]
    return bool(start.startswith(magic) or (b"\0" not in line and _HEADER.search(line)))
