"""Taking over a split that was made elsewhere."""

from collections.abc import Mapping
from typing import Any, Unpack

import numpy as np

from ..core import limits
from ..core.errors import StratifyError, ValidationFailed, listed
from ..dataset import Dataset
from ..destination import Destination, Manifest
from ..history import Baseline
from ..options import (
    AuditSpec,
    Reading,
    SplitSpec,
    Writing,
    documented,
    refuse_unknown,
)
from ..options.keywords import AdoptOptions
from ..report import Report
from ..steps.bin import bin_if_continuous
from ..steps.load import Loaded, load, loaded_for, source_for
from ..steps.persist import persist
from ..steps.split import Assignment
from ..steps.validate import validate_proportions
from ..storage import Address, Location, by_store
from ..tables import Source
from ..tables.sources.joined import JoinedSource


@documented("adopt")
def adopt(
    parts: Mapping[str, Any],
    destination: Address,
    *,
    storage_options: Mapping[str, Any] | None = None,
    **options: Unpack[AdoptOptions],
) -> Manifest:
    """Publish parts given as tables or paths as a destination's first version, as they are.

    Later runs keep their rows in them. A key in two parts is an error; imbalance only warns.

        ps.adopt({"train": "train.csv", "test": "test.csv"}, "splits/old", by="label", key="id")
    """
    refuse_unknown(options, "adopt")
    spec = AuditSpec.among(options)
    given = list(parts.values()) if isinstance(parts, Mapping) else []
    storage_options = by_store(storage_options, *given, destination)
    data, assignment = adopted(parts, spec, Reading.among(options), storage_options)
    root = Location(destination, storage_options)
    baseline = Baseline(Destination(root).head(spec.restart), data.content_hash, assignment.spec)
    if baseline.parent and not (baseline.repeats and baseline.repeats.parent is None):
        raise StratifyError(
            f"{baseline.store} has a history already. Adopt into another destination, or set "
            "`restart`, which moves its known rows to the parts that you give."
        )
    report = audited(data, assignment, "sizes" in options)
    report.log()
    data = loaded_for(data, assignment.spec, root)
    assignment = assignment.model_copy(update={"built_on": data.known and data.known.digest})
    return persist(data, assignment, report, root, Writing.among(options))


def sources_of(
    parts: Mapping[str, Any],
    spec: SplitSpec,
    reading: Reading,
    storage_options: Mapping[str, Any] | None,
) -> list[Source]:
    if not isinstance(parts, Mapping) or not 2 <= len(parts) <= limits.PARTS:
        raise StratifyError(
            f"Give 2 to {limits.PARTS} named parts, as in {{'train': a, 'test': b}}."
        )
    storage_options = by_store(storage_options, *parts.values())
    sources = [source_for(part, spec, reading, storage_options) for part in parts.values()]
    for name, source in zip(parts, sources, strict=True):
        source.place = f"the part {name!r}" if source.immutable else source.place
    return sources


def refuse_other_sizes(spec: SplitSpec, names: list[str]) -> None:
    if "sizes" in spec.model_fields_set and set(spec.sizes) != set(names):
        raise StratifyError(
            f"`sizes` names {listed(list(spec.sizes))}. Name the parts: {listed(names)}."
        )


def adopted(
    parts: Mapping[str, Any],
    spec: SplitSpec,
    reading: Reading,
    storage_options: Mapping[str, Any] | None = None,
) -> tuple[Loaded, Assignment]:
    """Load the parts as one table, and give its rows' parts. Sizes default to what they are."""
    members, names = sources_of(parts, spec, reading, storage_options), list(parts)
    refuse_other_sizes(spec, names)
    source = JoinedSource("the parts", members, names, members[0].opening)
    data = load(source, spec)
    codes = data.only(np.repeat(np.array(source.member_of, np.uint8), data.extents[0].counts))
    spec = data.spec
    if "sizes" not in spec.model_fields_set:
        shares = np.maximum(np.bincount(codes, minlength=len(names)), 1)
        sizes = dict(zip(names, (shares / shares.sum()).tolist(), strict=True))
        spec = type(spec)(**spec.model_dump(exclude_unset=True), sizes=sizes)
    # No seed drew these parts, so the next run may bring its own, and call them folds.
    free = ["folds", *["seed"] * ("seed" not in spec.model_fields_set)]
    return data, Assignment(
        spec=spec, names=names, drawn=names, parts=codes, made_from=data.order_hash, adopted=free
    )


def audited(data: Dataset, assignment: Assignment, sized: bool) -> Report:
    spec = assignment.spec if sized else data.spec
    report = validate_proportions(
        data,
        bin_if_continuous(data, spec),
        assignment,
        spec,
        audit=True,
        excuse="The split is taken as it was made.",
    )
    if not report.passed:
        raise ValidationFailed(report)
    return report
