"""The report as users hold it: the findings, with a method for each rendering."""

import logging
from collections.abc import Mapping

from .findings import (
    Findings,
)
from .markdown import as_markdown
from .page import as_page, framed
from .terminal import as_text
from .wording import printable


class Report(Findings):
    """Whether a split is sound, and why not."""

    def __str__(self) -> str:
        return as_text(self)

    def _repr_html_(self) -> str:
        return framed(self.html())

    def markdown(self, heading: str = "", about: Mapping[str, str] | None = None) -> str:
        """Render the report as Markdown. `about` adds facts by name, such as the source."""
        return as_markdown(self, heading, about or {})

    def html(
        self, heading: str = "", versions: Mapping[int, Mapping[str, int]] | None = None
    ) -> str:
        """Render one page that needs no network.

        `versions` are the parts' sizes in recent versions.
        """
        return as_page(self, heading, versions or {})

    def log(
        self, logger: logging.Logger | logging.LoggerAdapter[logging.Logger] | None = None
    ) -> None:
        for message in self.failures + self.warnings:
            (logger or logging.getLogger("prefect_stratify")).warning("%s", printable(message))
