"""Reading a published part back."""

from collections.abc import Iterator
from contextlib import suppress

import pyarrow as pa

from ..core.errors import StratifyError, listed
from ..core.hashing import checksum, fingerprint
from ..core.parallel import on_threads
from ..storage import storage_errors
from ..tables import File, Stored, output_kind
from .manifest import Manifest, Part, StoredFile
from .versions import Destination

#: A large CSV version's types take a look at every part. Its next part is spared that.
found_types: dict[str, Stored] = {}


def part_named(manifest: Manifest, name: str) -> Part:
    if name not in manifest.parts:
        raise StratifyError(
            f"{manifest.destination} has no part {name!r}. "
            f"Ask for {listed(list(manifest.parts), most=10)}."
        )
    return manifest.parts[name]


def read_part(
    store: Destination, manifest: Manifest, name: str, columns: list[str] | None = None
) -> pa.Table:
    part = part_named(manifest, name)
    content = fingerprint([manifest.page, [file.checksum for file in manifest.files()]])
    stored = found_types.get(content, manifest.text)

    def others() -> Iterator[File]:
        for file in manifest.files():
            if file not in part.files:
                with suppress(StratifyError):
                    yield _verified(store, manifest, file)

    with storage_errors(f"read {part.path}"):
        own = on_threads(lambda file: _verified(store, manifest, file), part.files)
        table = output_kind(manifest.format).read_back(own, others(), stored, columns)
    if manifest.format == "csv" and stored and stored.types is None and columns is None:
        types = {each.name: str(each.type) for each in table.schema if each.type != pa.string()}
        found_types.clear()
        found_types[content] = stored.model_copy(update={"types": types})
    return table


def refuse_missing(store: Destination, manifest: Manifest, path: str) -> StratifyError:
    if store.marked(manifest.version, "pruned"):
        return StratifyError(
            f"Version {manifest.version} of {store} was pruned: `keep` deleted its data files. "
            "Read a later version."
        )
    return StratifyError(f"{path} is missing. {_remedy(store, manifest, 'Split')}")


def _verified(store: Destination, manifest: Manifest, file: StoredFile) -> File:
    location = store.file(file.path)
    try:
        data = location.read()
    except FileNotFoundError:
        raise refuse_missing(store, manifest, file.path) from None
    if checksum(data) != file.checksum:
        remedy = _remedy(store, manifest, "Delete it, and split")
        raise StratifyError(f"{file.path} is not as it was published. {remedy}")
    return File(location, {"size": file.size}, held=data)


def _remedy(store: Destination, manifest: Manifest, doing: str) -> str:
    if manifest.version == max(store.versions()):
        return f"{doing} the same input again to restore it."
    return "A run can restore only the latest version. Bring this file back from a copy."
