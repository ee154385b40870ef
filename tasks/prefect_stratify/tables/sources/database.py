"""What the databases have in common: an address, a query, and rows in no fixed order."""

import os
import re
from abc import abstractmethod
from collections.abc import Iterator
from typing import Any

import pyarrow as pa

from ...core.errors import StratifyError, TransientStorageError, gist
from ...storage import refuse_password, without_secrets
from ..readers import Opening
from .spool import SpooledSource

_ADDRESS = re.compile(r"\s*([a-zA-Z]+)(?:\+\w+)?://(.*?)\s*", re.DOTALL)
_SECRET = re.compile(r"password|secret|token|://[^/@]*:[^@]*@", re.IGNORECASE)
_PASSING = re.compile("Connection refused|timeout expired|system is|closed the conn|is locked")


class DatabaseSource(SpooledSource):
    ordered, needs_key, options = False, True, ("query",)
    schemes: tuple[str, ...]

    def __init__(self, address: str, rest: str, opening: Opening) -> None:
        refuse_password(address)
        super().__init__(address.strip(), opening)
        if not (query := (opening.reading.query or "").strip().rstrip("; \t\r\n")):
            raise StratifyError(
                f"The source is a {self.schemes[0]} database. Give a `query`, such as: "
                "SELECT * FROM customers."
            )
        self.rest, self.query = rest, query

    @classmethod
    def opened(cls, given: Any, opening: Opening) -> "DatabaseSource | None":
        found = _ADDRESS.fullmatch(given) if isinstance(given, str) else None
        return cls(given, found[2], opening) if found and found[1].lower() in cls.schemes else None

    @abstractmethod
    def fetched(self) -> Iterator[pa.RecordBatch]:
        """The query's rows, over a connection that cannot write."""

    def batches(self) -> Iterator[pa.RecordBatch]:
        try:
            yield from self.fetched()
        except StratifyError:
            raise
        except Exception as error:  # each driver has its own classes, and they may quote a password
            reason = gist(without_secrets(self.opening.storage_options or {}, str(error)))
            kind = TransientStorageError if _PASSING.search(reason) else StratifyError
            raise kind(
                f"The query on {self.place} failed: {reason}. Check the address and the "
                "credentials, and that `query` is one SELECT that only reads."
            ) from None

    def file(self) -> str:
        """As in SQLAlchemy, three slashes begin a relative path, and four an absolute one."""
        path = os.path.expanduser(self.rest.removeprefix("/"))
        found = next((each for each in (path, self.rest) if os.path.isfile(each)), None)
        if found is None:
            raise StratifyError(
                f"There is no {self.schemes[0]} database at {os.path.abspath(path)}. Write "
                f"{self.schemes[0]}:///relative/path or {self.schemes[0]}:////absolute/path."
            )
        return os.path.abspath(found)

    def described(self) -> list[dict[str, Any]]:
        reading = {} if _SECRET.search(self.query) else {"query": self.query}
        return self.as_one_file(reading)
