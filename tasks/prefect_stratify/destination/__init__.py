"""The folder of published versions: manifests, commits, reuse and pruning."""

from .manifest import Manifest, StoredFile
from .versions import Destination, Head

__all__ = ["Destination", "Head", "Manifest", "StoredFile"]
