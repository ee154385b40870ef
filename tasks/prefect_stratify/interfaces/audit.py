"""Auditing a split that anything made, with the same validate step."""

from collections.abc import Mapping
from typing import Any, Unpack

import numpy as np

from ..core.errors import StratifyError, shortened
from ..dataset import read_dataset
from ..options import AuditSpec, Reading, documented, refuse_unknown, timing
from ..options.keywords import CheckOptions
from ..report import Report
from ..steps.bin import bin_if_continuous
from ..steps.split import Assignment, Groups
from ..steps.validate import validate_proportions
from .adopting import refuse_other_sizes, sources_of


@documented("check")
def check(
    parts: Mapping[str, Any],
    *,
    storage_options: Mapping[str, Any] | None = None,
    **options: Unpack[CheckOptions],
) -> Report:
    """Audit parts given as tables or paths: shares, absent classes, distributions and leaks.

    The parts' sizes are taken as they are, unless `sizes` says what they should be.

        report = ps.check({"train": "train.csv", "test": "test.csv"}, by="label", key="user")
        print(report.passed, report.failures)
    """
    refuse_unknown(options, "check")
    spec = AuditSpec.among(options)
    sources = sources_of(parts, spec, Reading.among(options), storage_options)
    names = [shortened(str(name)) for name in parts]
    refuse_other_sizes(spec, names)
    try:
        sizes = spec.sizes if "sizes" in options else dict.fromkeys(names, 1)
        drawn, cut = timing.plan(sizes) if spec.time else (dict(sizes), {})
    except ValueError as error:
        raise StratifyError(str(error)) from None
    data = read_dataset(sources, spec)
    rows = [extent.rows for extent in data.extents]
    codes = data.only(np.repeat(np.arange(len(names), dtype=np.uint8), rows))
    groups = (
        Groups(data.keys).counts(codes, len(names)) if data.keys and data.keys.repeats else None
    )
    assignment = Assignment(
        spec=data.spec, names=names, drawn=list(drawn), cut=list(cut), parts=codes, groups=groups
    )
    report = validate_proportions(data, bin_if_continuous(data, spec), assignment, spec, audit=True)
    report.log()
    return report
