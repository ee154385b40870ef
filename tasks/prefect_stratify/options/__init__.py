"""Every option's name, default and description. Each interface takes them from here."""

import inspect
import json
from collections.abc import Callable, Iterable, Mapping
from typing import TYPE_CHECKING, Annotated, Any, Literal, Self, TypeVar

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, model_validator
from pydantic.fields import FieldInfo

from ..core import limits
from ..core.errors import StratifyError, listed
from . import form, parsing

SOURCE = "A file, folder or glob: a local path, or a URL such as s3://bucket/table."
DESTINATION = "The folder, local or remote, that holds the versions and their history."

Function = TypeVar("Function", bound=Callable[..., Any])
Columns = Annotated[
    list[str], BeforeValidator(parsing.columns, json_schema_input_type=form.COLUMNS)
]
Sizes = Annotated[
    dict[str, int | float | Literal["rest"]],
    BeforeValidator(parsing.sizes, json_schema_input_type=form.SIZES),
]
Bins = Annotated[
    int | list[float] | dict[str, int | list[float]],
    BeforeValidator(parsing.bins, json_schema_input_type=form.BINS),
]
Conditions = Annotated[
    list[tuple[str, str, Any]],
    BeforeValidator(parsing.conditions, json_schema_input_type=form.CONDITIONS),
]


class Options(BaseModel):
    """A set of options, whose faults are raised as `StratifyError`."""

    model_config = ConfigDict(
        frozen=True, extra="forbid", defer_build=True, ser_json_inf_nan="strings"
    )

    def __init__(self, **options: Any) -> None:
        try:
            super().__init__(**options)
        except ValidationError as error:
            raise StratifyError(self._explain(error.errors()[0])) from None

    @classmethod
    def among(cls, options: Mapping[str, Any]) -> Self:
        """Take this set's options out of a flat mapping that holds others too."""
        return cls(**{name: value for name, value in options.items() if name in cls.model_fields})

    @classmethod
    def _explain(cls, fault: Mapping[str, Any]) -> str:
        if fault["type"] == "value_error":
            return str(fault["ctx"]["error"])
        name = str(fault["loc"][0])
        if name not in cls.model_fields:
            return _unknown(name, cls.model_fields)
        meaning = cls.model_fields[name].description
        if fault["type"] == "missing":
            return f"The option `{name}` is required. {meaning}"
        return f"`{name}` cannot be {fault['input']!r}. {fault['msg']}. {meaning}"


class SplitSpec(Options):
    """The options that decide a split."""

    by: Columns = Field(
        description="Column or columns to stratify on. A column of lists is a multi-label target."
    )
    sizes: Sizes = Field(
        default=parsing.DEFAULT_SIZES,
        description="Named parts: shares that sum to 1, or row counts, of which one may be 'rest'.",
    )
    folds: int | None = Field(
        default=None,
        ge=2,
        le=limits.PARTS,
        description="Instead of sizes: this many equal parts, named fold_0, fold_1 and so on.",
    )
    seed: int = Field(
        default=0, ge=0, description="The same seed, input and options give the same split."
    )
    key: Columns = Field(
        default=[],
        description="Column or columns that identify a row or a group. "
        "Rows that share a key share a part.",
    )
    binning: Literal["auto", "quantile", "uniform", "none"] = Field(
        default="auto",
        description="How numbers and times become strata: auto, quantile, uniform (equal widths) "
        "or none (values are classes).",
    )
    bins: Bins = Field(
        default=10,
        description="A count of bins, or their edges (right-closed, lowest included, inf allowed), "
        "or a mapping from column to either.",
    )
    method: Literal["balanced", "floor", "random"] = Field(
        default="balanced",
        description="How rows are drawn: balanced, floor (the textbook rule for two parts) "
        "or random (unstratified).",
    )
    rare: int | None = Field(
        default=None,
        ge=1,
        description="Classes with fewer rows than this go whole to the largest part, "
        "and sizes apply to the other rows.",
    )
    duplicates: Literal["warn", "fail", "together"] = Field(
        default="warn",
        description="Identical rows in two parts, when there is no key: warn, fail, "
        "or keep them together.",
    )
    tolerance: float | None = Field(
        default=None,
        ge=0,
        allow_inf_nan=False,
        description="Fail if a count is further than this from its share (0.05 is 5%), "
        "even where groups, labels or known rows are the cause.",
    )
    where: Conditions = Field(
        default=[], description="Keep rows that meet all conditions, such as 'price > 340000'."
    )
    restart: bool = Field(
        default=False,
        description="Begin a new history in the destination. Earlier versions stay readable.",
    )

    if TYPE_CHECKING:

        def __init__(self, **options: Any) -> None: ...

    @model_validator(mode="after")
    def _agree(self) -> Self:
        if not self.by:
            raise ValueError("`by` is empty. Name the column to stratify on.")
        if self.folds and self.sizes != parsing.DEFAULT_SIZES:
            raise ValueError("`folds` and `sizes` both set the parts. Give one of them.")
        if self.method == "floor":
            if len(self.by) > 1 or len(self.parts) > 2 or self.grouping:
                raise ValueError(
                    "method='floor' takes one column, two parts and no key. Use method='balanced'."
                )
            if self.seed >= 2**32:
                raise ValueError("method='floor' needs a seed below 2**32. Use a smaller one.")
        if isinstance(self.bins, dict) and (stray := [c for c in self.bins if c not in self.by]):
            raise ValueError(f"`bins` names {listed(stray)}, but `by` is {listed(self.by)}.")
        if self.binning == "none" and not isinstance(self.bins, int):
            raise ValueError("binning='none' makes no bins. Drop either it or `bins`.")
        return self

    @property
    def parts(self) -> dict[str, int | float | Literal["rest"]]:
        """Each part's name and size, whether `sizes` or `folds` gave them."""
        if self.folds:
            return {f"fold_{fold}": 1 / self.folds for fold in range(self.folds)}
        return self.sizes

    @property
    def grouping(self) -> bool:
        """Whether rows that are known by the same values must share a part."""
        return bool(self.key) or self.duplicates == "together"

    def bins_for(self, column: str) -> int | list[float]:
        return (
            self.bins.get(column, default_of("bins")) if isinstance(self.bins, dict) else self.bins
        )

    def asks_to_bin(self, column: str) -> bool:
        named = isinstance(self.bins, dict) and column in self.bins
        return named or isinstance(self.bins, list) or self.binning in ("quantile", "uniform")

    def as_json(self) -> dict[str, Any]:
        """The options as they are once stored and read again."""
        return dict(json.loads(self.model_dump_json()))

    def lasting(self) -> dict[str, Any]:
        """The options that stay the same for as long as a history lasts."""
        options = self.as_json()
        del options["tolerance"], options["where"], options["restart"]
        options["duplicates"] = self.duplicates == "together" and not self.key
        return options

    def deciding(self) -> dict[str, Any]:
        """Those, and which rows are split: with the input and the history, they fix the split."""
        return self.lasting() | {"where": self.as_json()["where"]}


class Reading(Options):
    """How to read text files and workbooks, where the file leaves room for doubt."""

    delimiter: Annotated[str | None, BeforeValidator(parsing.delimiter)] = Field(
        default=None, description="A text file's separator. Found from the header if not given."
    )
    encoding: Annotated[str | None, BeforeValidator(parsing.encoding)] = Field(
        default=None,
        description="A text file's encoding. UTF-8, UTF-16 and cp1252 need not be given.",
    )
    header: int | None = Field(
        default=None,
        ge=0,
        description="The line that holds the column names, from 1; or 0 if there is none, "
        "and the columns are column_1, column_2 and so on.",
    )
    sheet: str | None = Field(
        default=None, description="A workbook's sheet. By default, the one with the by column."
    )
    decimal: Literal[".", ","] | None = Field(
        default=None, description="The decimal mark, where numbers such as 1,234 leave it open."
    )
    dates: Literal["day-first", "month-first"] | None = Field(
        default=None,
        description="day-first or month-first, where dates such as 03/04/2025 leave it open.",
    )


class Writing(Options):
    """How a version is stored."""

    format: Literal["parquet", "csv", "jsonl"] | None = Field(
        default=None,
        description="parquet, csv or jsonl. By default the source's, or else parquet.",
    )
    keep: int | None = Field(
        default=None,
        ge=1,
        description="How many versions keep their data files. By default, all.",
    )


class Access(Options):
    """How the tasks and the command reach remote storage."""

    credentials: str | None = Field(
        default=None,
        pattern=r"^(secret|aws-credentials)/[a-z0-9-]+$",
        description="A Prefect block, as secret/NAME or aws-credentials/NAME. "
        "By default, credentials come from the environment.",
    )


def default_of(name: str) -> Any:
    return SplitSpec.model_fields[name].default


def fields_of(*models: type[Options]) -> dict[str, FieldInfo]:
    return {name: field for model in models for name, field in model.model_fields.items()}


_DRAWING = ("folds", "method", "restart")
#: The options of `split`, `split_file`, the flow, and `check`.
MEMORY_FIELDS = fields_of(SplitSpec) | {n: Reading.model_fields[n] for n in ("decimal", "dates")}
FILE_FIELDS = fields_of(SplitSpec, Writing, Reading)
FLOW_FIELDS = FILE_FIELDS | Access.model_fields
AUDIT_FIELDS = {n: field for n, field in fields_of(SplitSpec, Reading).items() if n not in _DRAWING}


def refuse_unknown(given: Iterable[str], known: Mapping[str, FieldInfo]) -> None:
    for name in given:
        if name not in known:
            raise StratifyError(_unknown(name, known))


def _unknown(name: str, known: Iterable[str]) -> str:
    return f"There is no option `{name}` here. The options are {', '.join(known)}."


def _declared(name: str, field: FieldInfo) -> tuple[Any, Any]:
    kind = Annotated[field.annotation, *field.metadata, Field(description=field.description)]  # type: ignore[name-defined]
    return kind, inspect.Parameter.empty if field.is_required() else field.default


def spelled_out(
    fields: Mapping[str, FieldInfo],
    declare: Callable[[str, FieldInfo], tuple[Any, Any]] = _declared,
) -> Callable[[Function], Function]:
    """Show a function's `**options` as one parameter each, to help(), Prefect and the command.

    `declare` gives a parameter's annotation and default.
    """

    def decorate(function: Function) -> Function:
        signature = inspect.signature(function)
        *own, _ = signature.parameters.values()
        added = [
            inspect.Parameter(
                name, inspect.Parameter.KEYWORD_ONLY, default=default, annotation=kind
            )
            for name, field in fields.items()
            for kind, default in [declare(name, field)]
        ]
        positional = [p for p in own if p.kind != p.KEYWORD_ONLY]
        parameters = [*positional, *added, *own[len(positional) :]]
        vars(function)["__signature__"] = signature.replace(parameters=parameters)
        function.__annotations__ = {p.name: p.annotation for p in parameters}
        return function

    return decorate
