"""Every option's name, default and meaning. Each interface takes them from here."""

from .base import Options, split_names, use_of
from .models import (
    DESTINATION,
    PINNABLE,
    SOURCE,
    Access,
    AuditSpec,
    Reading,
    SplitSpec,
    Writing,
    default_of,
)
from .signatures import FLOW_FIELDS, documented, fields_for, refuse_unknown, spelled_out

__all__ = [
    "DESTINATION",
    "FLOW_FIELDS",
    "PINNABLE",
    "SOURCE",
    "Access",
    "AuditSpec",
    "Options",
    "Reading",
    "SplitSpec",
    "Writing",
    "default_of",
    "documented",
    "fields_for",
    "refuse_unknown",
    "spelled_out",
    "split_names",
    "use_of",
]
