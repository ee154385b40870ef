"""What every kind of source promises: exactly its rows, and a new version for any change."""

import pickle
import tempfile
from decimal import Decimal
from pathlib import Path

import duckdb
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import prefect_stratify as ps
from kinds import KINDS, emptied
from prefect_stratify.options import Reading
from prefect_stratify.steps.load import load, source_for
from prefect_stratify.tables.sources import registry

ROWS = 12
LARGEST = Decimal("9" * 36 + ".99")


def maybe(values):
    return st.none() | values


WHOLE = st.integers(-(2**63), 2**63 - 1) | st.sampled_from([2**63 - 1, -(2**63), 2**53 + 1])
TEXT = st.text(st.characters(codec="utf-8", min_codepoint=1), max_size=5) | st.sampled_from(
    ["", "NA", "007", "7", "null"]
)
RECORD = st.fixed_dictionaries({"a": maybe(WHOLE), "b": maybe(TEXT)})
STRUCT = pa.struct({"a": pa.int64(), "b": pa.string()})
COLUMNS = {
    "whole": (pa.int64(), WHOLE),
    "fraction": (pa.float64(), st.floats().map(lambda number: number + 0.0)),
    "words": (pa.list_(pa.string()), st.lists(maybe(TEXT), max_size=2)),
    "note": (pa.string(), TEXT),
    "data": (pa.binary(), st.binary(max_size=4)),
    "flag": (pa.bool_(), st.booleans()),
    "day": (pa.date32(), st.dates()),
    "moment": (pa.timestamp("us"), st.datetimes()),
    "amount": (pa.decimal128(38, 2), st.decimals(-LARGEST, LARGEST, places=2)),
    "counts": (pa.list_(pa.int64()), st.lists(maybe(WHOLE), max_size=2)),
    "record": (STRUCT, RECORD),
    "records": (pa.list_(STRUCT), st.lists(maybe(RECORD), max_size=2)),
}


@st.composite
def tables(draw, kind):
    """Tables with every type that a kind holds. A column's values may begin late."""
    columns = {"id": pa.array(range(ROWS)), "y": pa.array([0, 1] * (ROWS // 2))}
    for name, (arrow_type, values) in COLUMNS.items():
        if name not in kind.lacks:
            late = draw(st.sampled_from([0, 9]))
            some = draw(st.lists(maybe(values), min_size=ROWS - late, max_size=ROWS - late))
            columns[name] = pa.array([None] * late + some, arrow_type)
    return pa.table(columns)


class Trial:
    """A source that is saved again and again, and the destination that it is split into."""

    def __init__(self, kind, request):
        self.kind, self._temporary = kind, tempfile.TemporaryDirectory()
        self.folder = Path(self._temporary.name)
        self._server = request.getfixturevalue("postgres") if kind.module == "postgresql" else None
        self.options = {"by": "y", "key": "id"} | kind.options

    def save(self, rows):
        self.given, self.expected = self.kind.save(
            rows, self._server or emptied(self.folder / "source")
        )

    def split(self):
        return ps.split_file(self.given, self.folder / "out", turnover=1, **self.options)

    def version_of(self, rows):
        self.save(rows)
        return self.split().version


@pytest.fixture(params=KINDS)
def kind(request, monkeypatch):
    monkeypatch.setattr("prefect_stratify.tables.sources.common.streams.BATCH_ROWS", 16 * 4)
    return KINDS[request.param]


def spelled(rows):
    """Rows in one order, with NaN equal to itself and a decimal's zeros dropped."""

    def plain(value):
        if isinstance(value, dict):
            return sorted((name, plain(own)) for name, own in value.items())
        if isinstance(value, list):
            return list(map(plain, value))
        return value.as_integer_ratio() if isinstance(value, Decimal) else value

    return sorted(repr(plain(row)) for row in rows)


def published(manifest):
    with duckdb.connect() as connection:
        rows = connection.read_parquet([file.path for file in manifest.files()])
        return [dict(zip(rows.columns, row, strict=True)) for row in rows.fetchall()]


def with_column(rows, name, values, arrow_type=None):
    column = pa.array(values, arrow_type or rows[name].type)
    return rows.set_column(rows.schema.get_field_index(name), name, column)


def test_the_suite_covers_every_kind_of_source():
    assert {kind.module for kind in KINDS.values()} == set(registry.KINDS)


@settings(max_examples=6)
@given(st.data())
def test_the_parts_hold_what_the_sources_own_client_reads(kind, request, data):
    trial = Trial(kind, request)
    trial.save(data.draw(tables(kind)))
    assert spelled(published(trial.split())) == spelled(trial.expected)


@settings(max_examples=4)
@given(st.data())
def test_an_edit_or_a_swap_of_any_cell_is_a_new_version(kind, request, data):
    trial, rows = Trial(kind, request), data.draw(tables(kind))
    name = data.draw(st.sampled_from(rows.column_names[2:]))
    # NaN is left out, since SQLite stores it as a missing value.
    values = maybe(COLUMNS[name][1]).filter(lambda value: value == value)
    one, other = data.draw(st.lists(values, min_size=2, max_size=2, unique_by=repr))
    rest = rows[name].to_pylist()[2:]
    nights = [[one, one], [one, other], [other, one]]
    versions = [trial.version_of(with_column(rows, name, first + rest)) for first in nights]
    assert versions == [1, 2, 3]


def test_each_change_of_labels_names_types_or_notes_is_a_new_version(kind, request):
    rows = pa.table({"id": range(ROWS), "y": [0, 1] * (ROWS // 2), "x": range(ROWS)})
    nights = [
        rows,
        rows := with_column(rows, "y", [1, 0] * (ROWS // 2)),
        rows := with_column(rows, "x", range(ROWS), pa.float64()),
        rows := rows.rename_columns(["id", "y", "z"]),
    ]
    if kind.has_notes:
        noted = rows.schema.set(2, rows.field("z").with_metadata({"unit": "m"}))
        nights += [rows.cast(noted), rows.cast(noted).replace_schema_metadata({"owner": "risk"})]
    trial = Trial(kind, request)
    assert list(map(trial.version_of, nights)) == list(range(1, len(nights) + 1))


@settings(max_examples=2)
@given(st.data())
def test_no_change_is_no_version(kind, request, data):
    trial, rows = Trial(kind, request), data.draw(tables(kind))
    assert trial.version_of(rows) == 1
    if not isinstance(trial.given, Path):  # a table's files may be named anew at each saving
        trial.save(pa.concat_tables([rows.slice(0, 3), rows.slice(3)]))
    assert trial.split().version == 1


def test_what_load_returns_can_go_to_another_process(kind, request, server):
    from prefect_stratify import tasks

    trial = Trial(kind, request)
    trial.save(pa.table({"id": range(ROWS), "y": [0, 1] * (ROWS // 2)}))
    spec = ps.SplitSpec.among(trial.options)
    # The first handle is gone, with its temporary files, by the time that the copy is used.
    sent = pickle.dumps(load(source_for(trial.given, spec, Reading.among(trial.options)), spec))
    data = pickle.loads(sent)
    strata = tasks.bin_if_continuous.fn(data, spec)
    assignment = tasks.stratified_split.fn(data, strata, spec)
    report = tasks.validate_proportions(data, strata, assignment, spec, artifact=False)
    manifest = tasks.persist(data, assignment, report, trial.folder / "out")
    assert spelled(published(manifest)) == spelled(trial.expected)
