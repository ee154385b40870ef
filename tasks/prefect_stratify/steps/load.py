"""Step 1: open a source, hash it, read the columns that decide, and look the rows up."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from ..dataset import Dataset, read_dataset, with_copies
from ..destination import Destination
from ..history import Baseline, Known, Recall
from ..options import Reading, SplitSpec, split_names
from ..storage import Location
from ..tables import Opening, Source, open_source
from .split import ALGORITHM


@dataclass(frozen=True, repr=False, eq=False)
class Loaded(Dataset):
    """A dataset with what a destination's history says of it: all that the later steps need."""

    baseline: Baseline | None = None
    recall: Recall | None = None
    dry_run: bool = False  # whether a task that refuses this data keeps that out of the events

    @property
    def destination(self) -> Location | None:
        return self.baseline.store.root if self.baseline else None

    @property
    def known(self) -> Known | None:
        return self.recall.known if self.recall else None


def load(source: Source, spec: SplitSpec, destination: Location | None = None) -> Loaded:
    """Hold the deciding columns and a hash for each row, and no feature column."""
    order_hash = source.order_hash  # before any row is read, so that a later change is seen
    data = with_copies(replace(read_dataset([source], spec), order_hash=order_hash), spec)
    return loaded_for(Loaded(**vars(data)), spec, destination)


def loaded_for(data: Loaded, spec: SplitSpec, destination: Location | None) -> Loaded:
    """Bring the data up to date with a spec and a destination, if `load` had others or older ones.

    Without a destination, the one that `load` was given stays as it stood then.
    """
    spec, before = data.settled(spec), data.baseline
    if spec.as_json() != data.spec.as_json():
        plain = replace(data, spec=spec, copies=None, coincidences=False)
        data = Loaded(**vars(with_copies(plain, spec)))
        destination, before = destination or data.destination, None
    if destination is None:
        return data
    head = Destination(destination).head(spec.restart)
    if before and before.head.same_as(head):
        return data
    baseline = Baseline(head, data.content_hash, spec)
    return replace(data, baseline=baseline, recall=baseline.recall(data, spec, ALGORITHM))


def source_for(
    given: Any,
    spec: SplitSpec,
    reading: Reading,
    storage_options: Mapping[str, Any] | None = None,
    stamps: Mapping[str, str] | None = None,
) -> Source:
    """Open what a user gave. `stamps` give the hashes of files that an earlier run read."""
    named = [*spec.by, *spec.key, *spec.together, *filter(None, [spec.time])]
    required = [*named, *split_names(named)]
    return open_source(
        given, Opening(reading, spec.by or named[:1], required, storage_options, stamps or {})
    )
