"""The cache key of `stratified-split`, which covers everything that the split is a function of."""

from dataclasses import dataclass
from typing import Any

from prefect.cache_policies import CachePolicy

from ..core.errors import StratifyError
from ..core.hashing import fingerprint
from ..options import SplitSpec
from ..steps.bin import Strata
from ..steps.load import Loaded
from ..steps.split import ALGORITHM
from .credentials import loaded_with

PREFIX = "stratify-"


@dataclass
class SplitCache(CachePolicy):
    """The input's content, the strata, the options, and what the history says of these rows."""

    def compute_key(
        self, task_ctx: Any, inputs: dict[str, Any], flow_parameters: dict[str, Any], **_: Any
    ) -> str | None:
        spec, where = inputs["spec"], (inputs.get("destination"), inputs.get("credentials"))
        try:
            return cache_key(loaded_with(inputs["data"], spec, *where), inputs["strata"], spec)
        except StratifyError:
            return None  # the task meets the same error, and reports or retries it


def cache_key(data: Loaded, strata: Strata, spec: SplitSpec) -> str:
    options = [data.settled(spec).as_json(), list(spec.parts)]
    history = data.known and data.known.digest
    return PREFIX + fingerprint([ALGORITHM, data.order_hash, strata.digest(), options, history])
