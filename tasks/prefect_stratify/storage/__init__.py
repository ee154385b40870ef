"""The one edge to storage: local disks, and whatever fsspec reaches."""

from .failures import storage_errors, tidying
from .location import TAGS, Address, Info, Location
from .stores import by_store, options_for, refuse_password, without_secrets
from .writing import Sink

__all__ = [
    "TAGS",
    "Address",
    "Info",
    "Location",
    "Sink",
    "by_store",
    "options_for",
    "refuse_password",
    "storage_errors",
    "tidying",
    "without_secrets",
]
