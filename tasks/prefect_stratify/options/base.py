"""What an option declares, and how a set of options reports its faults."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError
from pydantic.fields import FieldInfo

from ..core.errors import StratifyError

#: The flow takes what `split_file` does. Each command takes what its function does.
Interface = Literal["split", "split_file", "check", "adopt"]
EVERYWHERE: tuple[Interface, ...] = ("split", "split_file", "check", "adopt")
DRAWING: tuple[Interface, ...] = ("split", "split_file")
FROM_FILES: tuple[Interface, ...] = ("split_file", "check", "adopt")
TO_FILES: tuple[Interface, ...] = ("split_file", "adopt")


@dataclass(frozen=True)
class Use:
    interfaces: tuple[Interface, ...]
    history: Literal["fixed", "noted"] | None
    """A history keeps a `fixed` option for good. A change of a `noted` one is reported."""


def option(
    default: Any,
    description: str,
    interfaces: tuple[Interface, ...] = EVERYWHERE,
    history: Literal["fixed", "noted"] | None = None,
    **bounds: Any,
) -> Any:
    field: Any = Field(default, description=description, **bounds)
    field.metadata.append(Use(interfaces, history))
    return field


def use_of(field: FieldInfo) -> Use:
    return next(each for each in field.metadata if isinstance(each, Use))


class Options(BaseModel):
    """A set of options, whose faults are raised as `StratifyError`."""

    model_config = ConfigDict(
        frozen=True, extra="forbid", defer_build=True, ser_json_inf_nan="strings"
    )

    def __init__(self, **options: Any) -> None:
        # A form's field may end in a line break, and one that was cleared is not given.
        typed = {n: v.strip("\r\n") if isinstance(v, str) else v for n, v in options.items()}
        try:
            super().__init__(
                **{n: v for n, v in typed.items() if not (isinstance(v, str) and not v)}
            )
        except ValidationError as error:
            raise StratifyError(self._explain(error.errors()[0])) from None

    @classmethod
    def among(cls, options: Mapping[str, Any]) -> Self:
        """Take this set's options out of a flat mapping that holds others too."""
        return cls(**{name: value for name, value in options.items() if name in cls.model_fields})

    def given(self) -> list[str]:
        """List the options that differ from their defaults."""
        return [
            n for n, field in type(self).model_fields.items() if getattr(self, n) != field.default
        ]

    @classmethod
    def _explain(cls, fault: Mapping[str, Any]) -> str:
        if fault["type"] == "value_error":
            return str(fault["ctx"]["error"])
        name = str(fault["loc"][0])
        if name not in cls.model_fields:
            return unknown(name, cls.model_fields)
        meaning = cls.model_fields[name].description
        if fault["type"] == "missing":
            return f"The option `{name}` is required. {meaning}"
        return f"`{name}` cannot be {fault['input']!r:.200}. {fault['msg']}. {meaning}"


def unknown(name: str, known: Iterable[str]) -> str:
    return f"There is no option `{name}` here. The options are {', '.join(known)}."


def split_names(names: Iterable[str]) -> list[str]:
    """Read `a, b` as two names, which it is unless a column is called that."""
    return [each.strip() for name in names for each in name.split(",") if each.strip()]
