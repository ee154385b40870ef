"""Auditing a split that anything made, with the same validate step."""

from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np

from ..core import limits
from ..core.errors import StratifyError, listed, shortened
from ..options import Reading, SplitSpec, fields_for, refuse_unknown, spelled_out
from ..report import Report
from ..steps.bin import bin_if_continuous
from ..steps.load import keys_of, read_dataset, source_for
from ..steps.split import Assignment
from ..steps.validate import validate_proportions


@spelled_out(fields_for("check"))
def check(
    parts: Mapping[str, Any], *, storage_options: Mapping[str, Any] | None = None, **options: Any
) -> Report:
    """Audit parts given as tables or paths: shares, absent classes, distributions and leaks.

    The parts' sizes are taken as they are, unless `sizes` says what they should be.
    """
    refuse_unknown(options, "check")
    if not isinstance(parts, Mapping) or not 2 <= len(parts) <= limits.PARTS:
        raise StratifyError(
            f"`check` needs 2 to {limits.PARTS} named parts, as in {{'train': a, 'test': b}}."
        )
    spec, reading = SplitSpec.among(options), Reading.among(options)
    names = [shortened(str(name)) for name in parts]
    if "sizes" in options and set(spec.sizes) != set(names):
        raise StratifyError(
            f"`sizes` names {listed(list(spec.sizes))}. Name the parts: {listed(names)}."
        )
    sources = [source_for(part, spec, reading, storage_options) for part in parts.values()]
    for name, source in zip(names, sources, strict=True):
        source.place = f"the part {name!r}" if source.steadfast else source.place
    data = read_dataset(sources, spec)
    sizes = [extent.rows for extent in data.extents]
    codes = np.repeat(np.arange(len(names), dtype=np.uint8), sizes)
    assignment = Assignment(
        spec=spec, names=names, parts=codes if data.kept is None else codes[data.kept]
    )
    report = validate_proportions(
        data,
        bin_if_continuous(data, spec),
        assignment,
        spec,
        audit=True,
        naming=partial(keys_of, data),
    )
    report.log()
    return report
