"""A file, a folder, a pattern or a list of those."""

from typing import Any

from ..readers import Opening
from ..source import Source
from .common.file_source import FileSource
from .common.listing import list_files, places_in
from .common.table_logs import refuse_logged


def open_source(given: Any, opening: Opening) -> Source | None:
    if (places := places_in(given, opening.storage_options)) is None:
        return None
    source = FileSource(list_files(places), opening)
    refuse_logged(places, source.files, source.new_files())
    return source
