"""The command `prefect-stratify`. It imports the rest only once it has work to do."""

import gc
import inspect
import io
import logging
import os
import sys
import traceback
from collections.abc import Callable
from pathlib import PurePath
from typing import TYPE_CHECKING, Annotated, Any

from cyclopts import App, CycloptsError, Parameter
from pydantic.fields import FieldInfo

from ..core.errors import StratifyError, ValidationFailed, listed
from ..options import (
    DESTINATION,
    FLOW_FIELDS,
    SOURCE,
    Access,
    Reading,
    SplitSpec,
    Writing,
    fields_for,
    spelled_out,
)
from .showing import progress, say, summary

if TYPE_CHECKING:
    from ..destination import Destination, Manifest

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
Parts = Annotated[
    list[str], Parameter(help="Two files or folders or more, each as PATH or NAME=PATH.")
]
Json = Annotated[bool, Parameter(help="Print JSON alone on standard output.")]


def _typed_in(name: str, field: FieldInfo) -> tuple[Any, Any]:
    """Options arrive as text, and their models read it as they do for every other interface."""
    kind: Any = list[str] if name in _REPEATABLE else str
    text = field.description or ""
    if name in _REPEATABLE:
        text += " Repeat it for several."
    if type(field.default) in (int, str):
        text += f" The default is {field.default}."
    parameter = Parameter(help=text, allow_leading_hyphen=name == "bins")
    if field.is_required():
        return Annotated[kind, parameter], inspect.Parameter.empty
    if field.annotation is bool:
        return Annotated[bool, parameter], False
    return Annotated[kind | None, parameter], None


@app.command
@spelled_out(FLOW_FIELDS, _typed_in)
def split(
    source: Annotated[str, Parameter(help=SOURCE)],
    destination: Annotated[str, Parameter(help=DESTINATION)],
    /,
    *,
    direct: Annotated[bool, Parameter(help="Run without Prefect.")] = False,
    json: Json = False,
    **options: Any,
) -> int:
    """Split a table, and publish the parts as the destination's next version."""
    from ..storage import refuse_password

    # Nothing that is wrong on its face reaches a server, or waits for one to start.
    refuse_password(source)
    refuse_password(destination)
    for model in (SplitSpec, Reading, Writing, Access):
        model.among(options)
    return _published(lambda: (_direct if direct else _flow)(source, destination, options), json)


@app.command
@spelled_out(fields_for("check") | Access.model_fields, _typed_in)
def check(
    parts: Parts,
    /,
    *,
    json: Json = False,
    **options: Any,
) -> int:
    """Audit a split that any tool made: shares, absent classes, distributions and leaks."""
    from ..interfaces.audit import check

    storage = _storage_options(options.pop("credentials", None))
    report = check(_named(parts), storage_options=storage, **options)
    say(report.model_dump_json(indent=2) if json else report)
    return 0 if report.passed else 1


@app.command
@spelled_out(fields_for("adopt") | Access.model_fields, _typed_in)
def adopt(
    destination: Annotated[str, Parameter(help=DESTINATION)],
    parts: Parts,
    /,
    *,
    json: Json = False,
    **options: Any,
) -> int:
    """Publish a split that was made elsewhere as the destination's first version."""
    from ..interfaces.adopting import adopt

    storage = _storage_options(options.pop("credentials", None))
    return _published(
        lambda: (adopt(_named(parts), destination, storage_options=storage, **options), ""), json
    )


@app.command
@spelled_out(Access.model_fields, _typed_in)
def history(destination: Annotated[str, Parameter(help=DESTINATION)], /, **options: Any) -> int:
    """List a destination's versions."""
    from ..report.terminal import aligned

    store = _store(destination, options)
    table = [["version", "published (UTC)", "rows", "kept", "new", "gone", "parts", "notes"]]
    for version in range(1, (store.head(restart=True).version or store.manifest().version) + 1):
        try:
            manifest = store.manifest(version)
        except StratifyError:
            table.append([str(version), *["?"] * 6, "manifest lost or damaged"])
            continue
        changes = manifest.report.changes
        counts = (
            (changes.kept + changes.returned, changes.new, changes.gone)
            if changes
            else (0, manifest.rows, 0)
        )
        notes = ["restart"] * (version > 1 and not manifest.parent) + ["pruned"] * store.marked(
            version, "pruned"
        )
        table.append(
            [
                str(version),
                f"{manifest.created:%Y-%m-%d %H:%M}",
                *(f"{count:,}" for count in (manifest.rows, *counts)),
                " / ".join(f"{part.rows:,}" for part in manifest.parts.values()),
                ", ".join(notes),
            ]
        )
    say("\n".join(line.rstrip() for line in aligned(table)))
    return 0


@app.command
@spelled_out(Access.model_fields, _typed_in)
def which(
    destination: Annotated[str, Parameter(help=DESTINATION)],
    keys: Annotated[list[str], Parameter(help="Keys. Put commas between one key's columns.")],
    /,
    **options: Any,
) -> int:
    """Tell which part each key is in, and since which version. Absent keys are known too."""
    from ..history.queries import whereabouts
    from ..report import printable

    store, unknown = _store(destination, options), []
    for key, found in zip(keys, whereabouts(store, keys), strict=True):
        if found is None:
            unknown.append(key)
            continue
        since = f"since version {found.since}" if found.since else "since an unrecorded version"
        absence = [] if found.present else ["absent from the latest version"]
        say("\t".join([printable(key), found.part, since, *absence]))
    if unknown:
        raise StratifyError(f"{store} has never seen {listed(unknown)}. Check the spelling.")
    return 0


@app.command
@spelled_out(Access.model_fields, _typed_in)
def path(
    destination: Annotated[str, Parameter(help=DESTINATION)],
    part: Annotated[str, Parameter(help="A part's name, such as train.")],
    /,
    **options: Any,
) -> int:
    """Print where the latest version keeps a part."""
    from ..destination.reading import part_named

    say(part_named(_store(destination, options).manifest(), part).path)
    return 0


def _store(destination: str, options: dict[str, Any]) -> "Destination":
    from ..destination import Destination

    return Destination(destination, _storage_options(options.get("credentials")))


def _published(run: Callable[[], tuple["Manifest", str]], json: bool) -> int:
    try:
        with progress():
            manifest, note = run()
    except ValidationFailed as error:
        say(
            error.report.model_dump_json(indent=2)
            if json
            else f"{error.report}\n\nNothing is published."
        )
        return 1
    say(manifest.model_dump_json(indent=2) if json else summary(manifest, note))
    return 0


def _direct(source: str, destination: str, options: dict[str, Any]) -> tuple["Manifest", str]:
    from ..interfaces.pipeline import split_file

    storage = _storage_options(options.pop("credentials", None))
    return split_file(source, destination, storage_options=storage, **options), ""


def _flow(source: str, destination: str, options: dict[str, Any]) -> tuple["Manifest", str]:
    _prepare_prefect()
    from prefect.client.orchestration import get_client
    from prefect.settings import get_current_settings

    from ..flows import split_dataset
    from ..tasks import stratified_split

    if url := get_current_settings().api.url:
        with get_client(sync_client=True) as client:
            if client.api_healthcheck():
                raise StratifyError(
                    f"No Prefect server answers at {url.rpartition('@')[2]}. "
                    "Start it, unset PREFECT_API_URL, or add --direct."
                )
    states = []
    stratified_split.on_completion(lambda _task, _run, state: states.append(state.name))
    manifest = split_dataset(source, destination, **options)
    return manifest, f"The task stratified-split ended as {states[-1]}."


def _prepare_prefect() -> None:
    # The command reports for itself; the server still gets the whole log.
    os.environ.setdefault("PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL", "CRITICAL")
    # These reach the embedded server, which this command starts.
    os.environ.update(PREFECT_SERVER_ANALYTICS_ENABLED="false", DO_NOT_TRACK="1")


def _storage_options(credentials: str | None) -> dict[str, Any] | None:
    if credentials is None:
        return None
    _prepare_prefect()
    from ..tasks.credentials import storage_options

    return storage_options(credentials)


def _named(parts: list[str]) -> dict[str, str]:
    """Each part under the name given for it, or else its file's, or its path if those clash."""
    pairs = [part.partition("=") for part in parts]
    given = [
        name.isidentifier() and bool(path) and not os.path.exists(f"{name}={path}")
        for name, _, path in pairs
    ]
    paths = [
        pair[2] if named else part for part, pair, named in zip(parts, pairs, given, strict=True)
    ]
    names = [
        p[0] if n else PurePath(path).name.partition(".")[0]
        for p, n, path in zip(pairs, given, paths, strict=True)
    ]
    return dict(zip(names if len(set(names)) == len(names) else parts, paths, strict=True))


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
