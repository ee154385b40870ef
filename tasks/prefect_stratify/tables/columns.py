"""Finding columns by name, and uniting the columns of several files."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from difflib import get_close_matches

import pyarrow as pa

from ..core import arrow, limits
from ..core.errors import StratifyError, listed, quoted, storable
from .notes import matching


def fold(name: str) -> str:
    """Remove a name's case and outer spaces."""
    return unicodedata.normalize("NFC", name).strip().casefold()


class Names:
    """A table's column names. One matches despite case and outer spaces, if no other does."""

    def __init__(self, names: Iterable[str]) -> None:
        self.all = list(names)
        self._alike: dict[str, list[str]] = defaultdict(list)
        for name in self.all:
            self._alike[fold(name)].append(name)

    def find(self, name: str) -> str | None:
        alike = self._alike.get(fold(name), [])
        return name if name in alike else alike[0] if len(alike) == 1 else None

    def require(self, name: str, place: str) -> str:
        if (found := self.find(name)) is not None:
            return found
        if alike := self._alike.get(fold(name)):
            raise StratifyError(
                f"{quoted(name)} could be any of {listed(alike)}. Spell it exactly."
            )
        close = get_close_matches(name, self.all, 1)
        hint = f"Did you mean {quoted(close[0])}?" if close else "Name one of them."
        raise StratifyError(
            f"There is no column {quoted(name)} in {place}. "
            f"Its columns are {listed(self.all, most=20)}. {hint}"
        )

    def require_all(self, names: Iterable[str], place: str) -> list[str]:
        return [self.require(name, place) for name in names]

    def neutral(self, name: str) -> str:
        """Give a spelling that stays the same when a file is saved with other capitals."""
        return fold(name) if len(self._alike[fold(name)]) == 1 else name


def check_header(names: Sequence[str], place: str) -> None:
    if len(names) > limits.COLUMNS:
        raise StratifyError(
            f"{place} has {len(names):,} columns, and the limit is {limits.COLUMNS:,}. "
            "Keep the features in a list column, or split a table of ids and targets."
        )
    if not "".join(names).isascii() and (odd := [n for n in names if storable(n) != n]):
        raise StratifyError(
            f"{place} has the column name {listed(odd)}, which is not text. Rename it."
        )
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise StratifyError(f"{place} repeats the column name {listed(repeated)}. Rename one.")


def refuse_unwritable(schema: pa.Schema) -> None:
    for field in schema:
        if re.search(r"_union<|month_day_nano_interval|map<null", str(field.type)):
            raise StratifyError(
                f"The column {quoted(field.name)} holds {field.type}, which files cannot. "
                "Cast it to text or to a number, or leave it out."
            )


def named(cells: Iterable[str]) -> list[str]:
    """Turn a header's cells into column names. An empty one is named for its position."""
    return [cell if cell.strip() else f"column_{at}" for at, cell in enumerate(cells, 1)]


def renaming(own: Sequence[str], united: Names) -> dict[str, str]:
    """Tell what each of a file's columns is called in the united table."""
    mine = Names(own)
    found = {name: united.find(name) for name in own}
    return {
        name: other if other is not None and mine.find(other) == name else name
        for name, other in found.items()
    }


def unite(
    schemas: Sequence[tuple[str, pa.Schema]], fixed: Mapping[str, pa.DataType] = {}
) -> pa.Schema:
    """Make one schema for several, each given with its place. `fixed` types outrank the others."""
    fields: dict[str, pa.Field] = {}
    seen: dict[str, dict[pa.DataType, str]] = defaultdict(dict)
    for at, (place, schema) in enumerate(schemas):
        names = renaming(schema.names, Names(fields)) if at else {}
        # A column that some file lacks is null for that file's rows.
        for name in fields.keys() - set(names.values()):
            fields[name] = fields[name].with_nullable(True)
        for own in schema:
            name = names.get(own.name, own.name)
            if schemas[1:]:
                seen[name].setdefault(own.type, place)
            field = own.with_name(name).with_type(fixed.get(name, own.type)) if at or fixed else own
            if name not in fields or fields[name].type == pa.null():
                fields[name] = field.with_nullable(True) if at else field
            elif (merged := merge(fields[name], field)) is not None:
                fields[name] = merged
            else:
                kinds = [f"{kind} in {where}" for kind, where in seen[name].items()]
                raise StratifyError(
                    f"The column {quoted(name)} is {', '.join(kinds[:-1][:5])} but {kinds[-1]}. "
                    "Cast it to one type everywhere."
                )
    first = schemas[0][1]
    widened = {field.name for field in first if fields[field.name].type != field.type}
    return matching(pa.schema(fields.values(), first.metadata), widened)


def merge(first: pa.Field, second: pa.Field) -> pa.Field | None:
    """Find a field that holds the values of both, if there is one."""
    if first.type != second.type:
        first, second = (
            field.with_type(field.type.value_type)
            if pa.types.is_dictionary(field.type)
            else arrow.without_views(field)
            for field in (first, second)
        )
    try:
        pair = [pa.schema([first]), pa.schema([second])]
        merged = pa.unify_schemas(pair, promote_options="permissive").field(0)
    except pa.ArrowException:
        return None
    had_decimal = pa.types.is_decimal(first.type) or pa.types.is_decimal(second.type)
    return None if had_decimal and pa.types.is_floating(merged.type) else merged
