"""The kinds of value that Prefect's run form offers for the options that take several."""

from typing import Annotated, Any, Literal, get_args, get_origin

from pydantic import WithJsonSchema
from pydantic.fields import FieldInfo

# The form has no input for a mapping, but gives a JSON editor to a kind without a type.
# That kind goes first, because a stored value that matches no type opens the first tab.
_Mapping = Annotated[dict[str, Any], WithJsonSchema({"title": "JSON"})]

COLUMNS: Any = str | list[str] | None
SIZES: Any = _Mapping | str | None
BINS: Any = _Mapping | int | str | list[float | str]
CONDITIONS: Any = str | list[str | list[Any]] | None


def ready_for_typing(kind: Any, field: FieldInfo) -> tuple[Any, dict[str, Any]]:
    """Give a field's type and default for the form, which opens the tab of the default's type.

    Every option can be given as text, and an empty text means that it is not given.
    """
    default, first = field.default, next(iter(get_args(field.annotation)), None)
    if get_origin(field.annotation) is Literal or not first:
        return kind, {}
    if get_origin(first) is Literal:
        kind = Literal["", *get_args(first)] | None
    elif first in (int, float) and default is None:
        kind = str | kind
    if isinstance(default, dict):
        default = ",".join(f"{name}={value}" for name, value in default.items())
    return kind, {"default": str(default or "")}
