"""Which options an interface takes, and how its signature shows them."""

import inspect
import textwrap
from collections.abc import Callable, Iterable, Mapping
from typing import Annotated, Any, TypeVar

from pydantic import Field
from pydantic.fields import FieldInfo

from ..core.errors import StratifyError
from . import form
from .base import Interface, unknown, use_of
from .display import GROUP_OF
from .models import Access, Reading, SplitSpec, Writing

Function = TypeVar("Function", bound=Callable[..., Any])


def fields_for(interface: Interface) -> dict[str, FieldInfo]:
    fields = SplitSpec.model_fields | Writing.model_fields | Reading.model_fields
    return in_order({n: f for n, f in fields.items() if interface in use_of(f).interfaces})


def in_order(fields: Mapping[str, FieldInfo]) -> dict[str, FieldInfo]:
    return {name: fields[name] for name in sorted(fields, key=list(GROUP_OF).index)}


FLOW_FIELDS = in_order(fields_for("split_file") | Access.model_fields)


def refuse_unknown(given: Iterable[str], interface: Interface) -> None:
    known = fields_for(interface)
    for name in given:
        if name not in known:
            raise StratifyError(unknown(name, known))


def _in_the_form(name: str, field: FieldInfo) -> tuple[Any, Any]:
    kind, shown = form.ready_for_typing(Annotated[field.annotation, *field.metadata], field)
    shown["title"] = f"{name} · {GROUP_OF[name]}"
    return Annotated[
        kind, Field(description=field.description, json_schema_extra=shown)
    ], field.default


def documented(interface: Interface) -> Callable[[Function], Function]:
    """Show each option to help(): its name and default in the signature, and its meaning below."""
    fields = fields_for(interface)

    def decorate(function: Function) -> Function:
        hints = function.__annotations__
        spelled_out(fields, lambda _, field: (inspect.Parameter.empty, field.default))(function)
        signature = inspect.signature(function)
        bare = [each.replace(annotation=each.empty) for each in signature.parameters.values()]
        vars(function)["__signature__"] = inspect.Signature(bare)
        function.__annotations__ = hints
        meanings = (
            textwrap.fill(
                f"{name}: {field.description}",
                88,
                initial_indent=" " * 4,
                subsequent_indent=" " * 8,
            )
            for name, field in fields.items()
        )
        function.__doc__ = "\n".join([inspect.getdoc(function) or "", "", "Options:", *meanings])
        return function

    return decorate


def spelled_out(
    fields: Mapping[str, FieldInfo],
    declare: Callable[[str, FieldInfo], tuple[Any, Any]] = _in_the_form,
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
