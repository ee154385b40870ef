"""The folder that a Hugging Face Dataset was saved to. Its rows are in plain Arrow files."""

import json

from ...core.errors import StratifyError
from ...storage import storage_errors
from ..readers import Opening
from ..source import Source
from .common.file_source import FileSource
from .common.listing import Place, list_files


def open_source(given: Place, opening: Opening) -> Source | None:
    folder = given.location
    if given.holds("dataset_dict.json"):
        raise StratifyError(
            f"{folder} holds a DatasetDict, whose splits are its subfolders. Name one of them, or "
            "keep them as they are with `adopt`."
        )
    if not given.holds("state.json"):
        return None
    try:
        with storage_errors(f"read {folder}"):
            state = json.loads((folder / "state.json").read())
        files = [Place(folder / each["filename"]) for each in state["_data_files"]]
    except (json.JSONDecodeError, KeyError, TypeError):
        raise StratifyError(f"{folder}/state.json is damaged. Save the Dataset again.") from None
    if not files:
        raise StratifyError(f"There are no rows in {folder}. Give a table with some.")
    listing = list_files(files)
    listing.place = str(folder)
    return FileSource(listing, opening)
