"""Folders of files, with a subfolder for each class."""

from collections import Counter

import pytest

import prefect_stratify as ps
from helpers import moved, table
from independent import on_disk, rows_in


def save(folder, name, content=None):
    (folder / name).parent.mkdir(parents=True, exist_ok=True)
    (folder / name).write_bytes(b"\xff\xd8\xff" + (content or name).encode())


@pytest.fixture
def photos(tmp_path):
    for label, count in {"cat": 50, "dog": 30, "007": 20}.items():
        for at in range(count):
            save(tmp_path / "photos", f"{label}/_DSC{at}.jpg")
    return tmp_path / "photos"


def test_each_file_is_a_row(photos):
    for name in ("README.md", "cat/.DS_Store", "dog/Thumbs.db"):
        save(photos, name)
    manifest = ps.split_file(photos, photos / "splits", by="label")
    test = rows_in(manifest, "test")
    assert Counter(row["label"] for row in test) == {"cat": 10, "dog": 6, "007": 4}
    assert all((photos / row["path"]).parent.name == row["label"] for row in test)
    assert "README.md" in manifest.report.warnings[0]
    assert ps.split_file(photos, photos / "splits", by="label").version == 1
    save(photos, "cat/_DSC0.jpg", "retouched")
    second = ps.split_file(photos, photos / "splits", by="label")
    assert second.version == 2
    assert not moved(on_disk(manifest, "path"), on_disk(second, "path"))


def test_the_same_bytes_share_a_part_under_any_name_on_any_night(photos, out):
    for at in range(30):
        save(photos, f"dog/copies/{at}.jpg", f"cat/_DSC{at}.jpg")
    first = on_disk(ps.split_file(photos, out, by="label"), "path")
    assert all(first[f"dog/copies/{at}.jpg"] == first[f"cat/_DSC{at}.jpg"] for at in range(30))
    for at in range(30, 50):
        (photos / f"cat/_DSC{at}.jpg").rename(photos / f"dog/was-{at}.jpg")
    second = on_disk(ps.split_file(photos, out, by="label", turnover=1), "path")
    assert all(second[f"dog/was-{at}.jpg"] == first[f"cat/_DSC{at}.jpg"] for at in range(30, 50))


def test_a_bucket_splits_like_a_disk(photos, s3, bucket, out):
    s3.put(str(photos), f"{bucket}/photos", recursive=True)
    far = ps.split_file(f"{bucket}/photos", out, by="label", format="assignment")
    near = ps.split_file(photos, out.with_name("near"), by="label")
    assert on_disk(far, "path") == on_disk(near, "path")
    assert far.content_hash == near.content_hash


def test_a_folder_that_is_split_already_is_checked_and_adopted(tmp_path, out):
    for at in range(50):
        save(tmp_path / "set", f"{'train' if at >= 10 else 'test'}/{at % 2}/{at}.jpg")
    with pytest.raises(ps.StratifyError, match="split already"):
        ps.split_file(tmp_path / "set", out, by="label")
    parts = {name: tmp_path / "set" / name for name in ("train", "test")}
    assert ps.adopt(parts, out, by="label").parts["test"].rows == 10
    save(parts["test"], "0/30.jpg")  # another picture of the same name
    assert not any("one part" in each for each in ps.check(parts, by="label").failures)
    save(parts["test"], "0/leak.jpg", "train/0/20.jpg")
    assert "file content" in " ".join(ps.check(parts, by="label").failures)


def test_a_file_without_a_class_is_refused(photos, out):
    save(photos, "stray.jpg")
    with pytest.raises(ps.StratifyError, match=r"stray\.jpg.* no label"):
        ps.split_file(photos, out, by="label")


@pytest.mark.parametrize("writer", ["to_csv", "to_parquet"])
def test_tables_without_a_suffix_are_still_tables(tmp_path, out, writer):
    (tmp_path / "in/monday").mkdir(parents=True)
    rows = table(50).rename(columns={"y": "label"})
    getattr(rows, writer)(tmp_path / "in/monday/000000_0", index=False)
    assert ps.split_file(tmp_path / "in", out, by="label").rows == 50


def test_a_file_whose_name_is_not_utf8_is_refused(photos, out):
    save(photos, "cat/\udcff.jpg", "bytes")
    with pytest.raises(ps.StratifyError, match=r"cat/.udcff\.jpg' is not UTF-8"):
        ps.split_file(photos, out, by="label")
