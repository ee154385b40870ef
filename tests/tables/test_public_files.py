"""Real files: the parts together hold exactly the source's rows."""

import csv
import io
import json
from pathlib import Path

import openpyxl
import pyarrow.parquet as pq
import pytest

import prefect_stratify as ps
from helpers import ROOT, public, stored, unordered

DATA = ROOT.parent / "shared" / "data"
NOTED_COLUMNS = {b"pandas": "columns", b"org.apache.spark.sql.parquet.row.metadata": "fields"}


def split_anyhow(path, out, by, **options):
    """Two parts of a file that may have a single row, which `floor` allows."""
    return ps.split_file(
        path, out, by=by, sizes="train=0.5,test=0.5", method="floor", binning="none", **options
    )


def cells(path, encoding="utf-8", delimiter=","):
    text = io.StringIO(Path(path).read_bytes().decode(encoding), newline="")
    return list(csv.reader(text, delimiter=delimiter))


@pytest.mark.parametrize(
    ("name", "by", "options"),
    [
        ("messy/SeoulBikeData.csv", "rented bike count", {}),
        ("imbalanced/abalone.csv", "column_9", {"header": 0}),
        ("imbalanced/ecoli.csv", "column_8", {"header": 0}),
        ("imbalanced/winequality-red.csv", "quality", {}),
        ("imbalanced/penguins.csv", "sex", {}),
        ("imbalanced/forestfires.csv", "area", {}),
    ],
)
def test_public_text_files_keep_every_cell(out, name, by, options):
    manifest = ps.split_file(public(name), out, by=by, **options)
    form, skip = (manifest.text.encoding, manifest.text.delimiter), int(manifest.text.header)
    original, parts = (
        cells(public(name), *form),
        [cells(part.path, *form) for part in manifest.parts.values()],
    )
    assert len(original[0]) > 7 and all(part[:skip] == original[:skip] for part in parts)
    assert sorted(row for part in parts for row in part[skip:]) == sorted(original[skip:])
    assert len(ps.read_split(out, "test")) == manifest.parts["test"].rows


def names_in(folder, pattern):
    return sorted(path.name for path in (DATA / folder).glob(pattern)) or ["absent"]


@pytest.mark.parametrize("name", names_in("csv-spectrum/csvs", "*.csv"))
def test_csv_spectrum(out, name):
    path = public(f"csv-spectrum/csvs/{name}")
    expected = json.loads(public(f"csv-spectrum/json/{path.stem}.json").read_text())
    manifest = split_anyhow(path, out, next(iter(expected[0])))
    parts = [cells(part.path) for part in manifest.parts.values()]
    assert unordered(
        dict(zip(part[0], row, strict=True)) for part in parts for row in part[1:]
    ) == unordered(expected)


@pytest.mark.parametrize("name", names_in("parquet-testing", "*.parquet"))
def test_parquet_testing(tmp_path, out, name):
    """Some have no plain column, so a hive folder gives each one to stratify on."""
    original = pq.read_table(public(f"parquet-testing/{name}"))
    (tmp_path / "in" / "by=1").mkdir(parents=True)
    (tmp_path / "in" / "by=1" / name).symlink_to(public(f"parquet-testing/{name}"))
    parts = stored(split_anyhow(tmp_path / "in", out, "by")).drop_columns("by")
    assert parts.schema.equals(original.schema)
    assert (parts.schema.metadata or {}).keys() == (original.schema.metadata or {}).keys()
    for key, note in (original.schema.metadata or {}).items():
        if columns := NOTED_COLUMNS.get(key):  # which now end with the folder's
            kept = json.loads(parts.schema.metadata[key])
            assert kept[columns].pop()["name"] == "by" and kept == json.loads(note)
        else:
            assert parts.schema.metadata[key] == note
    assert unordered(parts.to_pylist()) == unordered(original.to_pylist())
    for field in original.schema:
        if not field.type.num_fields:
            again = stored(
                split_anyhow(
                    public(f"parquet-testing/{name}"), out / f"by {field.name}", field.name
                )
            )
            assert again.schema.equals(original.schema) and len(again) == len(original)
            assert again.schema.metadata == original.schema.metadata


def test_the_census_workbook(out):
    path = public("messy/list1_2023.xlsx")
    manifest = ps.split_file(path, out, by="Central/Outlying County", key="CBSA Code")
    rows = openpyxl.load_workbook(path).active.iter_rows(min_row=4, max_row=1918, values_only=True)
    got = (tuple(row.values()) for row in stored(manifest).to_pylist())
    assert unordered(got) == unordered(tuple(cell or None for cell in row) for row in rows)
    assert "2 notes" in manifest.report.warnings[0]


def test_the_algerian_file_is_refused_at_its_first_bad_line(out):
    with pytest.raises(ps.StratifyError, match=r"UPDATE\.csv, line 126, "):
        ps.split_file(public("messy/Algerian_forest_fires_dataset_UPDATE.csv"), out, by="Classes")
