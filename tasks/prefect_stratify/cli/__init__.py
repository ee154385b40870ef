"""The command `prefect-stratify`."""

from . import asking, publishing
from .app import main

__all__ = ["asking", "main", "publishing"]
