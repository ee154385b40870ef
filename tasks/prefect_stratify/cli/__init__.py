"""The command `prefect-stratify`."""

from .commands import main

__all__ = ["main"]
