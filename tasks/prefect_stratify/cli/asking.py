"""The commands that only read a destination. Each imports the rest once it has work to do."""

from typing import TYPE_CHECKING, Annotated, Any

from cyclopts import Parameter

from ..core.errors import StratifyError, listed
from ..options import Access, spelled_out
from .app import Folder, Json, app, typed_in
from .connecting import store_of
from .showing import say

if TYPE_CHECKING:
    from ..destination import Manifest

Version = Annotated[
    int | None, Parameter(help="The version to look in. By default, the latest.", metavar="VERSION")
]


@app.command
@spelled_out(Access.model_fields, typed_in)
def history(destination: Folder, /, **options: Any) -> int:
    """List a destination's versions."""
    from ..report.terminal import aligned

    store, notes = store_of(destination, options), ["notes"]
    table = [["version", "published (UTC)", "rows", "kept", "new", "gone", "parts"]]
    for version in range(1, (store.head(restart=True).version or store.manifest().version) + 1):
        try:
            manifest = store.manifest(version)
        except StratifyError:
            table.append([str(version), *["?"] * 6])
            notes.append("manifest lost or damaged")
            continue
        counts = (0, manifest.rows, 0)
        if changes := manifest.report.changes:
            counts = (changes.kept + changes.returned, changes.new, changes.gone)
        table.append(
            [
                str(version),
                f"{manifest.created:%Y-%m-%d %H:%M}",
                *(f"{count:,}" for count in (manifest.rows, *counts)),
                " / ".join(f"{part.rows:,}" for part in manifest.parts.values()),
            ]
        )
        notes.append(_notes_on(manifest, store.marked(version, "pruned")))
    lines = zip(aligned(table), notes, strict=True)
    say("\n".join(f"{line}  {note}".rstrip() for line, note in lines))
    return 0


@app.command
@spelled_out(Access.model_fields, typed_in)
def diff(
    destination: Folder,
    first: Annotated[int, Parameter(help="The version to compare with.")],
    second: Annotated[int, Parameter(help="The version to describe.")],
    /,
    *,
    json: Json = False,
    **options: Any,
) -> int:
    """Count the rows that stayed, came, went and moved between two versions."""
    from ..interfaces.versions import diff
    from ..report.wording import changes_in_words, printable

    changes = diff(store_of(destination, options).root, first, second)
    lines = changes_in_words(changes, f"version {first}")
    lines.insert(1, "No row changed its part." * (not changes.moved))
    words = "\n".join(map(printable, filter(None, lines)))
    say(changes.model_dump_json(indent=2) if json else words)
    return 0


@app.command(version_flags=[])
@spelled_out(Access.model_fields, typed_in)
def which(
    destination: Folder,
    keys: Annotated[list[str], Parameter(help="Keys. Put commas between one key's columns.")],
    /,
    *,
    version: Version = None,
    **options: Any,
) -> int:
    """Tell which part each key is in, and which it has been in. Absent keys are known too."""
    from ..history.queries import whereabouts
    from ..report import printable

    store, unknown = store_of(destination, options), []
    asked = "the latest version" if version is None else f"version {version}"
    for key, found in zip(keys, whereabouts(store, keys, version), strict=True):
        if found is None:
            unknown.append(key)
            continue
        since = f"since version {found.since}" if found.since else "since an unrecorded version"
        absence = [] if found.present else [f"absent from {asked}"]
        earlier = [f"{part} in {_span(first, last)}" for part, first, last in found.earlier]
        say("\t".join([printable(key), found.part, since, *absence, *earlier]))
    if unknown:
        seen = "has never seen" if version is None else f"had by version {version} never seen"
        raise StratifyError(f"{store} {seen} {listed(unknown)}. Check the spelling.")
    return 0


@app.command(version_flags=[])
@spelled_out(Access.model_fields, typed_in)
def path(
    destination: Folder,
    part: Annotated[str, Parameter(help="A part's name, such as train.")],
    /,
    *,
    version: Version = None,
    **options: Any,
) -> int:
    """Print where a version keeps a part."""
    from ..destination.reading import part_named, refuse_missing

    store = store_of(destination, options)
    found = part_named(manifest := store.manifest(version), part).path
    if version and store.marked(version, "pruned"):
        raise refuse_missing(store, manifest, found)
    say(found)
    return 0


def _notes_on(manifest: "Manifest", pruned: bool) -> str:
    from ..core.errors import counted
    from ..report import moves_in_words

    changes, warnings = manifest.report.changes, len(manifest.report.warnings)
    notes = [
        "restart" * (manifest.version > 1 and not manifest.parent),
        f"rollback to version {manifest.restores}" * bool(manifest.restores),
        moves_in_words(changes.moves).rstrip(".") if changes and changes.moves else "",
        counted(warnings, "warning") * bool(warnings),
        "pruned" * pruned,
    ]
    return "; ".join(filter(None, notes))


def _span(first: int | None, last: int) -> str:
    if first == last:
        return f"version {last}"
    return f"versions {first} to {last}" if first else f"versions up to {last}"
