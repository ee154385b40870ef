"""The options."""

import json
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Literal, Self, Unpack

from pydantic import BeforeValidator, model_validator

from ..core import limits
from ..core.errors import listed
from . import form, parsing, timing
from .base import DRAWING, FROM_FILES, TO_FILES, Options, option, split_names, use_of
from .conditions import conditions
from .keywords import SpecOptions

SOURCE = (
    "A file, folder or glob, local or such as s3://bucket/table; "
    "or a database, such as postgresql://host/name."
)
PINNABLE = ("train", "valid", "test")  # these may be parts of pinned rows alone
DESTINATION = "The folder, local or remote, that holds the versions and their history."

Columns = Annotated[
    list[str], BeforeValidator(parsing.columns, json_schema_input_type=form.COLUMNS)
]
Sizes = Annotated[
    dict[str, timing.Size],
    BeforeValidator(parsing.sizes, json_schema_input_type=form.SIZES),
]
Bins = Annotated[
    int | list[float] | dict[str, int | list[float]],
    BeforeValidator(parsing.bins, json_schema_input_type=form.BINS),
]
Conditions = Annotated[
    list[tuple[str, str, Any]], BeforeValidator(conditions, json_schema_input_type=form.CONDITIONS)
]


class SplitSpec(Options):
    """The options that decide a split, as the tasks take them.

    For example:

        spec = ps.SplitSpec(by="defaulted", key="customer_id", sizes="train=0.7,test=0.3")
    """

    by: Columns = option(
        [],
        "Column or columns to stratify on, as in: label, city. "
        "A column of lists is a multi-label target. Optional with time.",
        history="noted",
    )
    sizes: Sizes = option(
        parsing.DEFAULT_SIZES,
        "The parts and their sizes, as in: train=0.8, test=0.2. "
        "Give shares that sum to 1, or row counts; one size may be 'rest'. "
        "With time, a size can also be a duration such as 30d, or the date that a part begins on.",
        history="noted",
    )
    folds: int | None = option(
        None,
        "Instead of sizes: this many equal parts, named fold_0, fold_1 and so on.",
        DRAWING,
        "fixed",
        ge=2,
        le=limits.PARTS,
    )
    seed: int = option(
        0, "The same seed, input and options give the same split.", history="fixed", ge=0
    )
    key: Columns = option(
        [],
        "Column or columns that identify a row or a group. Rows that share a key share a part.",
        history="noted",
    )
    binning: Literal["auto", "quantile", "uniform", "none"] = option(
        "auto",
        "How a target of numbers or times is cut into bins: auto, quantile (equal numbers of "
        "rows), uniform (equal widths) or none (each value is a class).",
        history="noted",
    )
    bins: Bins = option(
        10,
        "How many bins, as in: 5. Or their edges, as in: 0, 3, inf; a value on an edge is in the "
        "bin below. Or either for each column: price=0,3,inf; age=4.",
        history="noted",
    )
    method: Literal["balanced", "floor", "random", "ordered"] = option(
        "balanced",
        "How rows are drawn: balanced, floor (each class's share of test, rounded down), "
        "random (ignoring the target) or ordered (each class in time order).",
        DRAWING,
        "noted",
    )
    rare: int | None = option(
        None,
        "Classes with fewer rows than this go whole to the largest part, "
        "and sizes apply to the other rows.",
        history="noted",
        ge=1,
    )
    duplicates: Literal["auto", "warn", "fail", "together"] = option(
        "auto",
        "What to do with identical rows when there is no key. 'together' keeps them in one part. "
        "So does 'auto', unless they are identical by chance. 'warn' and 'fail' only check.",
        history="noted",
    )
    together: Columns = option(
        [],
        "Rows that share a value in any one of these columns share a part, as in: video, author.",
        history="noted",
    )
    pin: str | None = option(
        None,
        "A column that names the part that a row must be in. Rows where it is empty are drawn.",
        (*DRAWING, "check"),
        "noted",
    )
    time: str | None = option(
        None,
        "A column of dates, times or numbers. Later parts then hold later rows.",
        (*DRAWING, "check"),
        "noted",
    )
    gap: Annotated[str | float | None, BeforeValidator(timing.gap)] = option(
        None,
        "With time: how long to leave out before each cut, as in: 7d.",
        (*DRAWING, "check"),
        "noted",
    )
    turnover: float | None = option(
        None,
        "The share of the last version's rows that may leave in one run, as in: 0.1. "
        "Set it where many rows come and go every time.",
        DRAWING,
        ge=0,
        le=1,
    )
    accept: int | None = option(
        None,
        "Publish the version with this number even if a guard objects. "
        "It has no effect on any other version, so it is safe to leave in a schedule.",
        DRAWING,
        ge=1,
    )
    redraw: str | None = option(
        None,
        "After a change of sizes: the part to move rows out of to reach them, as in: train.",
        DRAWING,
    )
    tolerance: float | None = option(
        None,
        "Fail if a part's size, or a class's count in it, is further than this from its share "
        "(0.05 is 5%), even where groups or known rows are the cause.",
        ge=0,
        allow_inf_nan=False,
    )
    where: Conditions = option(
        [],
        "Keep rows that meet all conditions, as in: price > 340000 and city in (Oslo, Lima).",
        history="noted",
    )
    restart: bool = option(
        False,
        "Begin a new history, in which rows move between parts. Earlier versions stay readable.",
        (*DRAWING, "adopt"),
    )

    needs_target: ClassVar[bool] = True

    if TYPE_CHECKING:

        def __init__(self, **options: Unpack[SpecOptions]) -> None: ...

    @model_validator(mode="after")
    def _agree(self) -> Self:
        if not self.by and self.needs_target and (not self.time or self.method == "ordered"):
            raise ValueError(
                "`by` is empty. Name the column to stratify on (--by), or give `time`."
            )
        self._agree_in_time()
        if self.folds and self.sizes != parsing.DEFAULT_SIZES:
            raise ValueError("`folds` and `sizes` both set the parts. Give one of them.")
        if self.method == "floor":
            if len(self.by) > 1 or len(self.parts) > 2 or self.grouping:
                raise ValueError(
                    "method='floor' takes one column, two parts and no key. Use method='balanced'."
                )
            if self.seed >= 2**32:
                raise ValueError("method='floor' needs a seed below 2**32. Use a smaller one.")
        if isinstance(self.bins, dict) and (
            stray := sorted(set(self.bins) - {*self.by, *split_names(self.by)})
        ):
            raise ValueError(f"`bins` names {listed(stray)}, but `by` is {listed(self.by)}.")
        if self.redraw and self.redraw not in self.parts:
            raise ValueError(
                f"`redraw` is {self.redraw!r}. Name one of {listed(list(self.parts))}."
            )
        if self.binning == "none" and not isinstance(self.bins, int):
            raise ValueError("binning='none' makes no bins. Drop either it or `bins`.")
        return self

    def _agree_in_time(self) -> None:
        spans = any(map(timing.in_time, self.sizes.values()))
        if not self.time:
            if spans or self.gap or self.method == "ordered":
                asked = "A size in time" if spans else "`gap`" if self.gap else "method='ordered'"
                raise ValueError(f"{asked} needs `time`. Name the column of dates or times.")
            return
        if self.folds:
            raise ValueError("`folds` cannot be cut by time. Use ps.TimeSeriesSplit, or `sizes`.")
        if spans and self.method == "ordered":
            raise ValueError("method='ordered' takes shares or row counts as `sizes`, not times.")
        if self.redraw in self.plan.cut:
            raise ValueError(f"`redraw` is {self.redraw!r}, which time decides. Drop it.")

    @property
    def plan(self) -> timing.Plan:
        """Which parts are drawn, and which are cut by time."""
        return timing.plan(self.sizes) if self.time else timing.Plan(self.parts, {})

    @property
    def takes_classes(self) -> bool:
        """Whether every value of a target is a class, whatever it looks like."""
        return self.binning == "none" or self.method == "ordered"

    @property
    def parts(self) -> dict[str, timing.Size]:
        """Each part's name and size, whether `sizes` or `folds` gave them."""
        if self.folds:
            return {f"fold_{fold}": 1 / self.folds for fold in range(self.folds)}
        return self.sizes

    @property
    def grouping(self) -> bool:
        """Whether rows that are known by the same values must share a part."""
        return bool(self.key or self.together) or self.duplicates == "together"

    def bins_for(self, column: str) -> int | list[float]:
        return (
            self.bins.get(column, default_of("bins")) if isinstance(self.bins, dict) else self.bins
        )

    def asks_to_bin(self, column: str) -> bool:
        named = isinstance(self.bins, dict) and column in self.bins
        asked = named or isinstance(self.bins, list) or self.binning in ("quantile", "uniform")
        return asked and not self.takes_classes

    def counts_bins(self) -> bool:
        """Tell whether `bins` is a count that was asked for. It bins what can be binned."""
        return (
            isinstance(self.bins, int)
            and self.bins != default_of("bins")
            and not self.takes_classes
        )

    def as_json(self) -> dict[str, Any]:
        """Give the options as they are once stored and read again."""
        return dict(json.loads(self.model_dump_json()))

    def lasting(self) -> dict[str, Any]:
        """Give the options that a history records."""
        fields = type(self).model_fields
        return {name: own for name, own in self.as_json().items() if use_of(fields[name]).history}

    def deciding(self) -> dict[str, Any]:
        """Give the options that, with the input and the history, fix the split."""
        options = self.lasting()
        options |= {name: split_names(options[name]) for name in ("by", "key", "together")}
        if not self.restart:  # known copies stay where they are
            options["duplicates"] = self.duplicates == "together"
        return options


class AuditSpec(SplitSpec):
    """An audit may look for leaks alone."""

    needs_target = False


class Reading(Options):
    """How to read a source, where it leaves room for doubt."""

    delimiter: Annotated[str | None, BeforeValidator(parsing.delimiter)] = option(
        None, "A text file's separator. Found from the header if not given.", FROM_FILES
    )
    quoting: Literal["double", "backslash", "none"] | None = option(
        None,
        "How a text file writes a quote inside a cell, if that cannot be detected: double, "
        "backslash, or none if quotes are plain text.",
        FROM_FILES,
    )
    encoding: Annotated[str | None, BeforeValidator(parsing.encoding)] = option(
        None, "A text file's encoding. UTF-8, UTF-16 and cp1252 need not be given.", FROM_FILES
    )
    header: int | None = option(
        None,
        "The line that holds the column names, from 1; or 0 if there is none, "
        "and the columns are column_1, column_2 and so on.",
        FROM_FILES,
        ge=0,
    )
    sheet: str | None = option(
        None, "A workbook's sheet. By default, the one with the by column.", FROM_FILES
    )
    query: str | None = option(
        None, "For a database: the SELECT that gives the rows. It runs read-only.", FROM_FILES
    )
    decimal: Literal[".", ","] | None = option(
        None, "The decimal mark, if numbers such as 1,234 are ambiguous."
    )
    dates: Literal["day-first", "month-first"] | None = option(
        None, "day-first or month-first, if dates such as 03/04/2025 are ambiguous."
    )


class Writing(Options):
    """How a version is stored."""

    format: Literal["parquet", "csv", "jsonl", "assignment"] | None = option(
        None,
        "parquet, csv or jsonl; or assignment, for only each key and its part. "
        "By default the source's, or else parquet.",
        TO_FILES,
    )
    keep: int | None = option(
        None, "How many versions keep their data files. By default, all.", TO_FILES, ge=1
    )
    dry_run: bool = option(
        False, "Show what the run would publish, and write nothing.", ("split_file",)
    )


class Access(Options):
    """How the tasks and the command reach remote storage."""

    credentials: str | None = option(
        None,
        "A Prefect block, as secret/NAME or aws-credentials/NAME. "
        "By default, credentials come from the environment.",
        pattern=r"^((secret|aws-credentials)/[a-z0-9-]+)?$",
    )


def default_of(name: str) -> Any:
    return SplitSpec.model_fields[name].default
