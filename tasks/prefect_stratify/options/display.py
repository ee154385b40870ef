"""How --help and the run form show the options: in which groups, and as what kind of value."""

from typing import Literal, get_args, get_origin

from pydantic.fields import FieldInfo

GROUPS = SPLIT, CHANGING, OUTPUT, READING = "The split", "Changing data", "Output", "Reading text"
_GROUPED = {
    SPLIT: "by key sizes folds seed where binning bins rare method duplicates together pin "
    "time gap tolerance",
    CHANGING: "dry_run accept turnover redraw restart",
    OUTPUT: "format keep credentials",
    READING: "delimiter quoting encoding header decimal dates sheet query",
}
#: Every option's group, in the order in which they are shown.
GROUP_OF = {name: group for group, names in _GROUPED.items() for name in names.split()}
_VALUES = {
    **dict.fromkeys(["by", "key", "together", "pin", "time"], "COLUMN"),
    "sizes": "NAME=SIZE,...",
    "bins": "COUNT|EDGES",
    "where": "CONDITION",
    "gap": "DURATION",
    "redraw": "PART",
    "accept": "VERSION",
    "credentials": "BLOCK",
    "delimiter": "CHARACTER",
    "query": "SQL",
}


def kind_of_value(name: str, field: FieldInfo) -> str:
    kinds = [field.annotation, *get_args(field.annotation)]
    if choices := next((get_args(kind) for kind in kinds if get_origin(kind) is Literal), None):
        return "|".join(choices) if len("|".join(choices)) < 12 else "CHOICE"
    return _VALUES.get(name, "INTEGER" if int in kinds else "NUMBER" if float in kinds else "NAME")
