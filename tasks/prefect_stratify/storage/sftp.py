"""fsspec's SFTP client, made to behave as an object store's does."""

import posixpath
import secrets
import shutil
import threading
from contextlib import AbstractContextManager
from typing import Any, Self


class _InTurn:
    """Threads that share a connection take each other's answers and hang, unless they queue."""

    def __init__(self, inner: Any, turn: AbstractContextManager[Any]) -> None:
        self._inner, self._turn = inner, turn

    def __getattr__(self, name: str) -> Any:
        found = getattr(self._inner, name)

        def in_turn(*arguments: Any, **options: Any) -> Any:
            with self._turn:
                return found(*arguments, **options)

        return in_turn if callable(found) else found

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class Sftp(_InTurn):
    def __init__(self, fs: Any) -> None:
        super().__init__(fs, threading.RLock())

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self._inner,)

    def open(self, path: str, mode: str, **options: Any) -> Any:
        with self._turn:
            if "r" not in mode:
                self._inner.makedirs(posixpath.dirname(path), exist_ok=True)
            return _InTurn(self._inner.open(path, mode, **options), self._turn)

    def pipe_file(self, path: str, data: bytes, mode: str) -> None:
        """Create a file whole, if it is absent: SFTP's rename replaces nothing."""
        draft = f"{path}.{secrets.token_hex(6)}.draft"
        with self.open(draft, "wb") as file:
            file.write(data)
        with self._turn:
            try:
                self._inner.ftp.rename(draft, path)
            except OSError:
                self._inner.rm_file(draft)
                raise

    def cp_file(self, source: str, target: str) -> None:
        with self.open(source, "rb") as old, self.open(target, "wb") as new:
            shutil.copyfileobj(old, new)
