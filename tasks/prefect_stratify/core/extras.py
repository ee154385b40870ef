"""Libraries that only some users need."""

from importlib import import_module
from typing import Any

from .errors import StratifyError


def optional(module: str, extra: str, purpose: str) -> Any:
    try:
        return import_module(module)
    except ImportError:
        raise StratifyError(
            f"{purpose} needs {module.partition('.')[0]}. "
            f"Install prefect-stratify's extra `{extra}`."
        ) from None
