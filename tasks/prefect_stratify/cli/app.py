"""The command `prefect-stratify`: its arguments' common forms, and its exit status."""

import gc
import io
import logging
import os
import sys
import traceback
from typing import Annotated, Any

from cyclopts import App, CycloptsError, Group, Parameter
from pydantic.fields import FieldInfo

from ..core.errors import StratifyError
from ..options import DESTINATION
from ..options.display import GROUP_OF, GROUPS, OUTPUT, kind_of_value

app = App(
    name="prefect-stratify",
    help="Split a dataset into parts that keep the target's distribution.\n\n"
    "Exit status: 0 done, 1 the split failed validation, 2 bad input or usage, "
    "3 an unexpected fault.",
    help_format="plaintext",
    default_parameter=Parameter(negative=(), show_default=False),
    result_action="return_value",
)

_REPEATABLE = ("by", "key", "together", "where")
_PANELS = {name: Group(name, sort_key=at) for at, name in enumerate(GROUPS)}
Folder = Annotated[str, Parameter(help=DESTINATION)]
Json = Annotated[
    bool, Parameter(help="Print JSON alone on standard output.", group=_PANELS[OUTPUT])
]
Direct = Annotated[bool, Parameter(help="Run without Prefect.", group=_PANELS[OUTPUT])]


def typed_in(name: str, field: FieldInfo) -> tuple[Any, Any]:
    """Declare an option as text, which its model then reads as it does for any interface."""
    kind: Any = list[str] if name in _REPEATABLE else str
    text = field.description or ""
    if name in _REPEATABLE:
        text += " Repeat it for several."
    if type(field.default) in (int, str):
        text += f" The default is {field.default}."
    parameter = Parameter(
        help=text,
        group=_PANELS[GROUP_OF[name]],
        metavar=None if field.annotation is bool else kind_of_value(name, field),
        allow_leading_hyphen=name == "bins",
    )
    if field.annotation is bool:
        return Annotated[bool, parameter], False
    return Annotated[kind | None, parameter], None


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    gc.set_threshold(100_000)  # imports make many objects and next to no garbage
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # its idle threads spin, and take ours' time
    if "--json" not in sys.argv:  # the summary has the warnings
        logging.getLogger("prefect_stratify").addHandler(logging.NullHandler())
    try:
        status = app(exit_on_error=False) or 0
    except CycloptsError:
        status = 2
    except StratifyError as error:
        from ..report import printable

        print(f"Error: {printable(str(error))}", file=sys.stderr)
        status = 2
    except Exception:  # a fault of ours, which Python would report as status 1
        traceback.print_exc()
        status = 3
    gc.freeze()  # or Python would sift every object once more on its way out
    sys.exit(status)
