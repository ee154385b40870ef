"""The kinds of value that Prefect's run form offers for the options that take several."""

from typing import Annotated, Any

from pydantic import WithJsonSchema

# The form has no input for a mapping, but gives a JSON editor to a kind without a type.
# That kind goes first, because a stored value that matches no type opens the first tab.
_Mapping = Annotated[dict[str, Any], WithJsonSchema({"title": "JSON"})]

COLUMNS: Any = str | list[str] | None
SIZES: Any = _Mapping | str | None
BINS: Any = _Mapping | int | str | list[float | str]
CONDITIONS: Any = str | list[str | list[Any]] | None
