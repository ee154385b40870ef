"""Train, validation and test splits that keep the target's distribution."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .core.errors import StratifyError, ValidationFailed
    from .destination import Manifest
    from .interfaces.adopting import adopt
    from .interfaces.audit import check
    from .interfaces.dropins import StratifiedKFold, TimeSeriesSplit, train_test_split
    from .interfaces.memory import Split, split
    from .interfaces.pipeline import split_file
    from .interfaces.reading import read_assignment, read_manifest, read_split
    from .interfaces.versions import diff, rollback
    from .options import SplitSpec
    from .report import Report

__all__ = [
    "Manifest",
    "Report",
    "Split",
    "SplitSpec",
    "StratifiedKFold",
    "StratifyError",
    "TimeSeriesSplit",
    "ValidationFailed",
    "adopt",
    "check",
    "diff",
    "read_assignment",
    "read_manifest",
    "read_split",
    "rollback",
    "split",
    "split_file",
    "train_test_split",
]

# Names load on first use, so that the command's --help need not import NumPy and Arrow.
_HOMES = {
    "Manifest": "destination",
    "Report": "report",
    "Split": "interfaces.memory",
    "SplitSpec": "options",
    "StratifiedKFold": "interfaces.dropins",
    "StratifyError": "core.errors",
    "TimeSeriesSplit": "interfaces.dropins",
    "ValidationFailed": "core.errors",
    "adopt": "interfaces.adopting",
    "check": "interfaces.audit",
    "diff": "interfaces.versions",
    "read_assignment": "interfaces.reading",
    "read_manifest": "interfaces.reading",
    "read_split": "interfaces.reading",
    "rollback": "interfaces.versions",
    "split": "interfaces.memory",
    "split_file": "interfaces.pipeline",
    "train_test_split": "interfaces.dropins",
}


def _loaded(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    globals()[name] = getattr(import_module(f".{_HOMES[name]}", __name__), name)
    return globals()[name]


if not TYPE_CHECKING:  # a type checker that saw this would accept any misspelt name
    __getattr__ = _loaded


def __dir__() -> list[str]:
    return __all__
