"""What a release stored opens, whole, and extends. Never make these fixtures again."""

import pickle
import shutil
from decimal import Decimal

import pandas as pd
import pyarrow as pa
import pytest

import prefect_stratify as ps
from helpers import ROOT, moved, parts_of, people, published, table
from independent import on_disk

STORED = ROOT / "tests" / "stored"


def test_keys_that_were_misread_as_cp1252_keep_their_parts(tmp_path, out):
    shutil.copytree(STORED / "format-1-more" / "misread", out)
    before = {key.encode("cp1252").decode(): part for key, part in published(out, 1).items()}
    assert sorted(before) == sorted(f"€{at}" for at in range(40))
    # The first five keys are absent from the latest version, and from the next one too.
    for rows in (range(5, 50), range(60)):
        lines = "".join(f"€{at},{'ab'[at % 2]}\n" for at in reversed(rows))
        (tmp_path / "t.csv").write_text(f"id,y\n{lines}", encoding="utf-8")
        manifest = ps.split_file(tmp_path / "t.csv", out, by="y", key="id")
        assert not moved(before, on_disk(manifest))
    assert manifest.report.changes.model_dump() == {"kept": 45, "new": 10, "returned": 5, "gone": 0}


@pytest.mark.parametrize("kind", [pa.decimal128(38, 18), pa.int64()])
def test_long_decimal_keys_keep_their_parts(out, kind):
    shutil.copytree(STORED / "format-1-more" / "decimal", out)
    ids = pa.array([Decimal(10**9 + at) for at in range(50)], pa.decimal128(38, 18)).cast(kind)
    rows = pa.table({"id": ids, "y": [at % 2 for at in range(50)]})
    manifest = ps.split_file(rows, out, by="y", key="id")
    assert (
        manifest.report.changes.kept == 40
        and published(out, 1).items() <= on_disk(manifest).items()
    )


def test_copies_that_were_kept_together_stay_so(out):
    shutil.copytree(STORED / "format-1-more" / "together", out)
    frame = pd.DataFrame(
        {"y": [at % 2 for at in range(60)], "x": [at % 20 * 1.5 for at in range(60)]}
    )
    manifest = ps.split_file(frame, out, by="y", duplicates="together")
    assert manifest.report.changes.model_dump() == {"kept": 40, "new": 20, "returned": 0, "gone": 0}
    assert on_disk(manifest, "x") == published(out, 1, "x")


def test_a_pickled_history_of_format_1():
    history = pickle.loads((STORED / "format-1-more" / "history.pickle").read_bytes())
    later = ps.split(
        pd.DataFrame({"id": range(30), "y": [0, 1] * 15}), by="y", key="id", previous=history
    )
    assert list(later.indices("test")[:4]) == [5, 8, 10, 17] and later.report.changes.kept == 20


@pytest.mark.parametrize("name", ["keyed", "keyless"])
def test_format_1_opens_and_extends(name, out):
    shutil.copytree(STORED / "format-1" / name, out)
    first, second = published(out, 1), published(out, 2)
    assert (sorted(first), sorted(second)) == (list(range(40)), list(range(5, 40)))
    frame = table(60).assign(
        name=lambda f: "row " + f.id.astype(str), day=lambda f: pd.to_datetime(f.id, unit="D")
    )
    key = ["name", "id"] if name == "keyed" else None
    manifest = ps.split_file(frame[::-1], out, by="y", key=key, seed=7)
    assert (manifest.version, manifest.parent) == (3, 2)
    assert manifest.report.changes.model_dump() == {"kept": 35, "new": 20, "returned": 5, "gone": 0}
    assert (first | second).items() <= published(out).items()


@pytest.mark.parametrize("name", ["keyed", "keyless"])
def test_format_2_opens_and_extends(name, out):
    shutil.copytree(STORED / "format-2" / name, out)
    first, second = published(out, 1), published(out, 2)
    assert (sorted(first), sorted(second)) == (list(range(40)), list(range(5, 50)))
    options = {"key": "id", "together": "pair"} if name == "keyed" else {}
    frame = table(60).assign(pair=lambda f: f.id // 2)
    manifest = ps.split_file(frame[::-1], out, by="y", turnover=1, **options)
    assert manifest.report.changes.model_dump() == {"kept": 45, "new": 10, "returned": 5, "gone": 0}
    assert (first | second).items() <= published(out).items()
    if options:
        assert ps.read_assignment(out).since.value_counts().to_dict() == {1: 40, 2: 10, 3: 10}


def test_a_pickled_history_of_format_2():
    history = pickle.loads((STORED / "format-2" / "history.pickle").read_bytes())
    first = ps.split(table(40), by="y", key="id")  # a seed gives what it gave then
    later = ps.split(table(60), by="y", key="id", previous=history)
    assert later.report.changes.kept == 40 and not moved(parts_of(first), parts_of(later))


@pytest.mark.parametrize("name", ["keyed", "keyless", "assignment"])
def test_format_3_opens_and_extends(name, out):
    """Version 2 slid by five rows and edited one, and version 3 rolled that back."""
    shutil.copytree(STORED / "format-3" / name, out)
    first, second, third = (on_disk(ps.read_manifest(out, version)) for version in (1, 2, 3))
    assert (sorted(first), sorted(second), third) == (list(range(40)), list(range(5, 50)), first)
    assert ps.diff(out, 1, 2).kept == ps.diff(out, 3, 2).kept == 35
    options = {
        "keyed": {"key": "id", "together": "pair"},
        "assignment": {"key": "id", "format": name},
    }
    frame = people(60).assign(pair=lambda f: f.id // 2)
    if name != "keyless":
        with pytest.raises(ps.StratifyError, match="row number"):
            ps.split_file(frame[1:].assign(id=range(59)), out, by="y", **options[name])
    manifest = ps.split_file(frame[::-1], out, by="y", **options.get(name, {}))
    assert manifest.report.changes.model_dump() == {
        "kept": 40,
        "new": 10,
        "returned": 10,
        "gone": 0,
    }
    assert (first | second).items() <= on_disk(manifest).items()
