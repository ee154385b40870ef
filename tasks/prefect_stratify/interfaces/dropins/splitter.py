"""What scikit-learn asks of any splitter."""

from typing import Any

import numpy as np

from ...core.errors import StratifyError


class Splitter:
    def __init__(self, n_splits: int) -> None:
        if not isinstance(n_splits, int | np.integer) or n_splits < 2:
            raise StratifyError(
                "k-fold cross-validation requires at least one train/test split by setting "
                f"n_splits=2 or more, got n_splits={n_splits}."
            )
        self.n_splits = n_splits

    def get_n_splits(self, X: Any = None, y: Any = None, groups: Any = None) -> int:
        return int(self.n_splits)

    def get_metadata_routing(self) -> Any:
        """Ask scikit-learn's metadata routing for `groups`. Only scikit-learn calls this."""
        from sklearn.utils.metadata_routing import MetadataRequest

        request = MetadataRequest(owner=type(self).__name__)
        request.split.add_request(param="groups", alias=True)
        return request

    def _shown(self, names: list[str]) -> str:
        values = ", ".join(f"{name}={getattr(self, name)!r}" for name in sorted(names))
        return f"{type(self).__name__}({values})"
