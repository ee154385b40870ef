"""The commands that make or audit a split. Each imports the rest only once it has work to do."""

import os
from collections.abc import Callable
from datetime import UTC, datetime
from pathlib import PurePath
from typing import TYPE_CHECKING, Annotated, Any

from cyclopts import Parameter

from ..core.errors import ValidationFailed
from ..options import (
    FLOW_FIELDS,
    SOURCE,
    Access,
    Reading,
    SplitSpec,
    Writing,
    fields_for,
    spelled_out,
)
from .app import Direct, Folder, Json, app, typed_in
from .connecting import reach_prefect, storage_of, store_of
from .showing import progress, say, summary

if TYPE_CHECKING:
    from ..destination import Manifest

Parts = Annotated[
    list[str], Parameter(help="Two files or folders or more, each as PATH or NAME=PATH.")
]


@app.command
@spelled_out(FLOW_FIELDS, typed_in)
def split(
    source: Annotated[str, Parameter(help=SOURCE)],
    destination: Folder,
    /,
    *,
    direct: Direct = False,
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
@spelled_out(fields_for("check") | Access.model_fields, typed_in)
def check(
    parts: Parts,
    /,
    *,
    json: Json = False,
    **options: Any,
) -> int:
    """Audit a split that any tool made: shares, absent classes, distributions and leaks."""
    from ..interfaces.audit import check

    storage = storage_of(options)
    report = check(_named(parts), storage_options=storage, **options)
    say(report.model_dump_json(indent=2) if json else report)
    return 0 if report.passed else 1


@app.command
@spelled_out(fields_for("adopt") | Access.model_fields, typed_in)
def adopt(
    destination: Folder,
    parts: Parts,
    /,
    *,
    json: Json = False,
    **options: Any,
) -> int:
    """Publish a split that was made elsewhere as the destination's first version."""
    from ..interfaces.adopting import adopt

    storage = storage_of(options)
    return _published(
        lambda: (adopt(_named(parts), destination, storage_options=storage, **options), ""), json
    )


@app.command
@spelled_out(Access.model_fields, typed_in)
def rollback(
    destination: Folder,
    version: Annotated[int, Parameter(help="The version to restore.")],
    /,
    *,
    direct: Direct = False,
    json: Json = False,
    **options: Any,
) -> int:
    """Publish an earlier version's parts again, as the next version. No key changes its part."""
    from ..storage import refuse_password

    def run() -> tuple["Manifest", str]:
        if direct:
            from ..interfaces.versions import rollback

            return rollback(store_of(destination, options).root, version), ""
        reach_prefect()
        from ..flows import roll_back_dataset

        return roll_back_dataset(destination, version, **options), ""

    refuse_password(destination)
    return _published(run, json)


def _published(run: Callable[[], tuple["Manifest", str]], json: bool) -> int:
    started = datetime.now(UTC)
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
    say(
        manifest.model_dump_json(indent=2)
        if json
        else summary(manifest, note, manifest.created < started)
    )
    return 0


def _direct(source: str, destination: str, options: dict[str, Any]) -> tuple["Manifest", str]:
    from ..interfaces.pipeline import split_file

    storage = storage_of(options)
    return split_file(source, destination, storage_options=storage, **options), ""


def _flow(source: str, destination: str, options: dict[str, Any]) -> tuple["Manifest", str]:
    reach_prefect()
    from ..flows import split_dataset
    from ..tasks import stratified_split

    states = []
    stratified_split.on_completion(lambda _task, _run, state: states.append(state.name))
    manifest = split_dataset(source, destination, **options)
    return manifest, f"The task stratified-split ended as {states[-1]}."


def _named(parts: list[str]) -> dict[str, str]:
    """Name each part as it was given, or else after its file, or by its path if those clash."""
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
