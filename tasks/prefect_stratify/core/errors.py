"""The errors that a user can mend."""

from collections.abc import Sequence
from typing import Any


class StratifyError(ValueError):
    """Bad input or usage. The message names the cause and the remedy."""


class ValidationFailed(StratifyError):
    """The split did not pass the gate. `report` is the `Report` that says why."""

    def __init__(self, report: Any) -> None:
        super().__init__(report)
        self.report = report

    def __str__(self) -> str:
        return " ".join(
            ["The split failed validation and is not published.", *self.report.failures]
        )


class NoSuchPart(StratifyError, KeyError):
    """As a mapping must raise it."""

    __str__ = StratifyError.__str__


class StorageError(StratifyError):
    """Storage refused a read or a write."""


class TransientStorageError(StorageError):
    """Storage failed in a way that waiting may cure."""


class StaleHistory(StratifyError):
    """An assignment was not built on the destination's current history."""

    @classmethod
    def always(cls, destination: object) -> "StaleHistory":
        return cls(f"Other runs kept publishing in {destination} first. Run again when they end.")


def listed(items: Sequence[object], total: int | None = None, most: int = 5) -> str:
    """Quote the first few items, quoted, and how many more there are."""
    shown = items[:most]
    more = (len(items) if total is None else total) - len(shown)
    return ", ".join(quoted(item) for item in shown) + (f" and {more:,} more" if more else "")


def quoted(item: object) -> str:
    return f"'{shortened(storable(str(item)))}'"


def storable(text: str) -> str:
    """Escape what UTF-8 cannot hold, such as the accents in a Latin-1 file name."""
    return text.encode(errors="backslashreplace").decode()


def shortened(text: str, most: int = 80) -> str:
    return text if len(text) <= most else text[: most - 1] + "…"


def gist(error: BaseException | str) -> str:
    """Take the first line of another library's message."""
    return shortened(str(error).strip().partition("\n")[0].rstrip("."), 300)


def counted(number: int, noun: str, plural: str = "") -> str:
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"
