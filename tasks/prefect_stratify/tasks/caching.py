"""The cache key of `stratified-split`."""

from dataclasses import dataclass
from typing import Any
from weakref import WeakKeyDictionary

from prefect.cache_policies import CachePolicy

from ..core.errors import StratifyError
from ..core.hashing import fingerprint
from ..options import SplitSpec
from ..steps.bin import Strata
from ..steps.persist import Destination, Head
from ..steps.split import ALGORITHM
from ..storage import Address
from .credentials import locate

# The key and the task must see the same head. If another run published between two looks,
# a split on one history would be stored under the key of another.
_keyed_heads: WeakKeyDictionary[Strata, dict[str, Head]] = WeakKeyDictionary()


@dataclass
class SplitCache(CachePolicy):
    """The input's content, the seed and other options, the algorithm, and the history built on."""

    def compute_key(
        self, task_ctx: Any, inputs: dict[str, Any], flow_parameters: dict[str, Any], **_: Any
    ) -> str | None:
        data, spec, destination = inputs["data"], inputs["spec"], inputs.get("destination")
        basis = None
        if destination is not None:
            try:
                head = _head(spec, destination, inputs.get("credentials"))
            except StratifyError:
                return None  # the task meets the same error, and reports or retries it
            _keyed_heads.setdefault(inputs["strata"], {})[str(destination)] = head
            basis = head.basis(data.content_hash, spec)
        options = [spec.as_json(), data.spec.as_json()]
        key = fingerprint([ALGORITHM, data.content_hash, options, list(spec.parts), basis])
        return f"stratify-{key}"


def head_for(
    strata: Strata, spec: SplitSpec, destination: Address | None, credentials: str | None
) -> Head | None:
    if destination is None:
        return None
    keyed = _keyed_heads.get(strata, {}).get(str(destination))
    return keyed or _head(spec, destination, credentials)


def _head(spec: SplitSpec, destination: Address, credentials: str | None) -> Head:
    return Destination(locate(destination, credentials)).head(spec.restart)
