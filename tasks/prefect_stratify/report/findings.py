"""What validation finds, as data of bounded size."""

from collections.abc import Callable
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, model_serializer


class Record(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True, ser_json_inf_nan="strings")


class PartSize(Record):
    rows: int
    share: float
    wanted: float
    groups: int | None = None
    first: str | None = None
    """With `time`: the earliest, and the latest."""
    last: str | None = None


class Stratum(Record):
    """One class, bin or label. An error is how far a share is from the overall one, in percent."""

    column: str
    name: str
    rows: int
    overall: float
    counts: dict[str, int]
    shares: dict[str, float]
    errors: dict[str, float]
    random_shares: dict[str, float]
    random_errors: dict[str, float]
    missed: bool
    rank: int
    """0 for the worst."""

    @property
    def error(self) -> float:
        return max(map(abs, self.errors.values()))

    @property
    def random_error(self) -> float:
        return max(map(abs, self.random_errors.values()))


class Histogram(Record):
    """Each part's share of rows in equal steps from `low` to `high`."""

    low: float
    high: float
    ticks: list[tuple[float, str]]
    shares: dict[str, list[float]]


class Target(Record):
    """How one `by` column, or all the labels, became strata."""

    column: str
    kind: Literal["classes", "bins", "labels"]
    strata: int
    missing: int = 0
    """For bins, the rows without a value, which are one more stratum."""
    binning: str | None = None
    edges: list[float] | None = None
    ks: float | None = None
    """The largest Kolmogorov-Smirnov distance between two parts."""
    random_ks: float | None = None
    histogram: Histogram | None = None
    means: dict[str, float | str] = {}
    """For bins, each part's mean. That of times is text."""


class Timeline(Record):
    """Rows in steps of time from `first` to `last`. In a large table, from a sample."""

    column: str
    first: str
    last: str
    counts: dict[str, list[int]]
    left_out: list[int]
    per: str = "step"
    """The unit of the steps' lengths, such as a day."""
    lengths: list[float] = []
    cuts: dict[str, float] = {}
    """Where each later part begins, from 0 at the first step's start to 1 at the last one's end."""


class Absence(Record):
    column: str
    name: str
    rows: int
    parts: list[str]


class Changes(Record):
    """Rows since the last version. `returned` rows were absent from it, and keep their part."""

    kept: int
    new: int
    returned: int
    gone: int
    recognised: int = 0
    """Of the kept rows, those that were edited or came under another key."""
    moved: int = 0
    """Of the known rows, those in another part now: by `redraw`, by ageing, or by a restart."""
    moves: dict[str, dict[str, int]] = {}
    """The same rows, by the part that they left and the part that they went to."""
    options: dict[str, tuple[Any, Any]] = {}
    """Each changed option's old and new value."""
    columns: dict[str, tuple[str | None, str | None]] = {}
    """The old and new type of each column that came, went or changed."""

    def __str__(self) -> str:
        from .wording import changes_in_words, printable

        return "\n".join(map(printable, changes_in_words(self, "the earlier version")))

    @model_serializer(mode="wrap")
    def _only_what_happened(self, dump: Callable[..., dict[str, Any]]) -> dict[str, Any]:
        fields = type(self).model_fields
        return {name: own for name, own in dump(self).items() if own or fields[name].is_required()}


class Correlations(Record):
    """With the target, in the largest part alone. For many classes, the correlation ratio."""

    target: str
    part: str
    rows: int
    measure: Literal["pearson", "ratio"]
    columns: dict[str, float]
    left_out: int


class Findings(Record):
    passed: bool
    failures: list[str]
    warnings: list[str]
    notes: list[str] = []
    """What was decided on the user's behalf, and options that had nothing to act on."""
    rows: int
    left_out: int
    """Rows in no part."""
    left_out_by: dict[str, int] = {}
    """Of those, by the reason, the ones that did meet `where`."""
    source: str | None = None
    key: list[str] = []
    where: str | None = None
    """The conditions, as they would be typed."""
    seed: int | None = None
    """None for a split that was made elsewhere."""
    parts: dict[str, PartSize]
    targets: list[Target]
    strata: list[Stratum]
    """In their own order. Where there are many, only the worst."""
    strata_total: int
    misses: int
    largest_gap: float
    """In rows, between a stratum's count in a part and its exact share."""
    error: float
    """The mean size of the errors, over all strata and parts."""
    random_error: float
    absent: list[Absence]
    absent_total: int
    crossing_keys: int | None
    crossing_rows: int | None
    """Sets of identical rows that are in several parts. Counted when there is no key."""
    changes: Changes | None
    correlations: Correlations | None
    timeline: Timeline | None = None

    def sizes(self) -> dict[str, int]:
        return {name: part.rows for name, part in self.parts.items()}

    def worst(self, most: int | None = None) -> list[Stratum]:
        return sorted(self.strata, key=lambda stratum: stratum.rank)[:most]
