"""The folder that a Hugging Face Dataset was saved to. Its rows are in plain Arrow files."""

import json
from typing import Any

from ...core.errors import StratifyError
from ...storage import storage_errors
from ..notes import class_labels
from ..readers import Opening, Reader
from ..source import Source
from .files import FileSource
from .listing import folder_with, list_files


class SavedSource(FileSource):
    def open(self) -> list[Reader]:
        readers = super().open()
        for reader in readers:
            reader.categorical = class_labels(reader.schema)
        return readers


def open_source(given: Any, opening: Opening) -> Source | None:
    if folder := folder_with(given, "dataset_dict.json"):
        raise StratifyError(
            f"{folder} holds a DatasetDict, whose splits are its subfolders. Name one of them, or "
            "keep them as they are with `adopt`."
        )
    if not (folder := folder_with(given, "dataset_info.json")) or not folder_with(
        given, "state.json"
    ):
        return None
    try:
        with storage_errors(f"read {folder}"):
            state = json.loads((folder / "state.json").read())
        files = [folder / each["filename"] for each in state["_data_files"]]
    except (json.JSONDecodeError, KeyError, TypeError):
        raise StratifyError(f"{folder}/state.json is damaged. Save the Dataset again.") from None
    listing = list_files(files, opening.storage_options)
    listing.place = str(folder)
    return SavedSource(listing, opening)
