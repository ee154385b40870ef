"""The cache key of `stratified-split`."""

from dataclasses import dataclass
from typing import Any
from weakref import WeakKeyDictionary

from prefect.cache_policies import CachePolicy

from ..core.errors import StratifyError
from ..core.hashing import fingerprint
from ..dataset import Dataset
from ..interfaces import pipeline
from ..options import SplitSpec
from ..steps.bin import Strata
from ..steps.persist import Basis
from ..steps.split import ALGORITHM
from ..storage import Address
from .credentials import locate

# The key and the task must see the same basis. If another run published between two looks,
# a split on one history would be stored under the key of another.
_keyed: WeakKeyDictionary[Strata, dict[str, Basis]] = WeakKeyDictionary()


@dataclass
class SplitCache(CachePolicy):
    """The input's content, the seed and other options, the algorithm, and the history built on."""

    def compute_key(
        self, task_ctx: Any, inputs: dict[str, Any], flow_parameters: dict[str, Any], **_: Any
    ) -> str | None:
        data, spec, destination = inputs["data"], inputs["spec"], inputs.get("destination")
        built_on = None
        if destination is not None:
            try:
                basis = pipeline.basis_for(
                    data, spec, locate(destination, inputs.get("credentials"), data.source.place)
                )
            except StratifyError:
                return None  # the task meets the same error, and reports or retries it
            _keyed.setdefault(inputs["strata"], {})[str(destination)] = basis
            built_on = basis.built_on
        options = [spec.as_json(), data.spec.as_json()]
        key = fingerprint([ALGORITHM, data.source.order_hash, options, list(spec.parts), built_on])
        return f"stratify-{key}"


def basis_for(
    data: Dataset,
    strata: Strata,
    spec: SplitSpec,
    destination: Address | None,
    credentials: str | None,
) -> Basis | None:
    if destination is None:
        return None
    keyed = _keyed.get(strata, {}).get(str(destination))
    return keyed or pipeline.basis_for(
        data, spec, locate(destination, credentials, data.source.place)
    )
