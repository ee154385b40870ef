"""Sending files to a remote store in bounded memory."""

from contextlib import closing
from io import BytesIO
from tempfile import SpooledTemporaryFile
from typing import Any

_HELD_BYTES = 32 << 20  # in memory, by the files that are open together
_LEAST_BLOCK = 8 << 20  # S3 takes no piece under 5 MiB


class Upload:
    """Gives the client only whole blocks, which it sends at once instead of holding them.

    A block that outgrows its file's share of the memory waits on the local disk.
    """

    def __init__(self, fs: Any, path: str, together: int) -> None:
        share = _HELD_BYTES // together
        self._block, self._sent = max(share, _LEAST_BLOCK), 0
        self._remote = fs.open(path, "wb", block_size=self._block)
        self._waiting = BytesIO() if share >= _LEAST_BLOCK else SpooledTemporaryFile(share)  # noqa: SIM115

    def write(self, data: memoryview) -> None:
        self._waiting.write(data)
        # S3 takes 10,000 pieces at most, so those of a huge file grow with it.
        if self._waiting.tell() >= max(self._block, self._sent // 1000):
            self._send()

    def close(self) -> None:
        with closing(self._remote), self._waiting:
            self._send()

    def _send(self) -> None:
        self._sent += self._waiting.tell()
        self._waiting.seek(0)
        block = self._waiting.read()
        self._waiting.seek(0)
        self._waiting.truncate()
        self._remote.write(block)
