"""What the databases have in common: an address, a query, and rows in no fixed order."""

import os
import re
from abc import abstractmethod
from collections.abc import Iterator
from typing import Any

import pyarrow as pa

from ....core.errors import StratifyError, TransientStorageError, gist
from ....storage import refuse_password, without_secrets
from ...readers import Opening
from .spool import SpooledSource

_SECRET = re.compile(r"password|secret|token|://[^/@]*:[^@]*@", re.IGNORECASE)
_TOKEN = re.compile(
    r"""(?P<idle> \s+ | ; | --[^\n]* | /\*.*?\*/ )
    | [eE]'(?:\\.|[^'\\])*' | '[^']*' | "[^"]*" | (?P<tag>\$\w*\$).*?(?P=tag) | \w[\w$]* | .""",
    re.DOTALL | re.VERBOSE,
)


class DatabaseSource(SpooledSource):
    ordered, needs_key, options = False, True, ("query",)
    scheme: str
    passing: re.Pattern[str]  # finds, in a driver's message, a failure that waiting may cure

    def __init__(self, address: str, opening: Opening) -> None:
        refuse_password(address)
        super().__init__(address.strip(), opening)
        if not (query := _without_ending(opening.reading.query or "")):
            raise StratifyError(
                f"The source is a {self.scheme} database. Give a `query`, such as: "
                "SELECT * FROM customers."
            )
        self.rest, self.query = self.place.partition("://")[2], query

    @abstractmethod
    def fetched(self) -> Iterator[pa.RecordBatch]:
        """Give the query's rows, over a connection that cannot write."""

    def batches(self) -> Iterator[pa.RecordBatch]:
        try:
            yield from self.fetched()
        except StratifyError:
            raise
        except Exception as error:  # each driver has its own classes, and they may quote a password
            reason = gist(without_secrets(self.opening.storage_options or {}, str(error)))
            story = f"The query on {self.place} failed: {reason}."
            if self.passing.search(f"{error} SQLSTATE: {getattr(error, 'sqlstate', '')}"):
                raise TransientStorageError(f"{story} Run again once it is free.") from None
            raise StratifyError(
                f"{story} Check the address and the credentials, and that `query` is one SELECT "
                "that only reads."
            ) from None

    def file(self) -> str:
        """Find the database's file.

        As in SQLAlchemy, three slashes begin a relative path, and four an absolute one.
        """
        path = os.path.expanduser(self.rest.removeprefix("/"))
        found = next((each for each in (path, self.rest) if os.path.isfile(each)), None)
        if found is None:
            raise StratifyError(
                f"There is no {self.scheme} database at {os.path.abspath(path)}. Write "
                f"{self.scheme}:///relative/path or {self.scheme}:////absolute/path."
            )
        return os.path.abspath(found)

    def described(self) -> list[dict[str, Any]]:
        reading = {} if _SECRET.search(self.query) else {"query": self.query}
        return self.as_one_file(reading)


def _without_ending(query: str) -> str:
    """Drop the semicolons and comments at the end, so that the query can be a subquery."""
    ends = [token.end() for token in _TOKEN.finditer(query) if not token["idle"]]
    return query[: max(ends, default=0)].strip()
