"""A destination notices damage, repairs what it can, and deletes only its own files."""

import json
import os
from pathlib import Path

import pandas as pd
import pytest

import prefect_stratify as ps
from helpers import command, published, table
from prefect_stratify.destination import Destination
from runs import OPTIONS, files_in


def test_an_unchanged_run_returns_the_same_version(tmp_path, out):
    for name in ("a.csv", "b.csv"):
        table(100).to_csv(tmp_path / name, index=False)
    first = ps.split_file(tmp_path / "a.csv", out, **OPTIONS)
    before = files_in(out)
    assert ps.split_file(tmp_path / "b.csv", out, **OPTIONS) == first
    assert ps.split_file(tmp_path / "b.csv", out, **OPTIONS, tolerance=0.5) == first
    assert files_in(out) == sorted([*before, "_marks/v000001.verified"])
    converted = ps.split_file(tmp_path / "b.csv", out, **OPTIONS, format="parquet")
    assert (converted.version, converted.report.changes.kept) == (2, 100)


@pytest.mark.parametrize("rows", [120, 150])
@pytest.mark.parametrize(
    "pattern", ["_history/v000001*", "_history/v000002*", "_manifests/*2.json"]
)
@pytest.mark.parametrize("damage", ["delete", "flip"])
def test_damage_never_restarts_silently(out, rows, pattern, damage):
    ps.split_file(table(100), out, **OPTIONS)
    ps.split_file(table(120), out, **OPTIONS)
    (file,) = out.glob(pattern)
    data = file.read_bytes()
    file.unlink() if damage == "delete" else file.write_bytes(data[:-1] + bytes([data[-1] ^ 1]))
    with pytest.raises(ps.StratifyError, match=r"(missing|corrupt|damaged).*`restart`"):
        ps.split_file(table(rows), out, **OPTIONS)
    assert ps.split_file(table(rows), out, **OPTIONS, restart=True).version == 3
    assert ps.split_file(table(200), out, **OPTIONS).parent == 3
    assert len(published(out, 1)) == 100


def test_a_lost_latest_manifest_is_not_covered_by_the_one_before(out):
    for rows in (100, 120):
        ps.split_file(table(rows), out, **OPTIONS)
    (out / "_manifests" / "v000002.json").unlink()
    with pytest.raises(ps.StratifyError, match=r"v000002\.json is missing"):
        ps.read_split(out, "test")
    assert len(ps.read_split(out, "test", 1)) == 20


def test_history_lists_what_it_can(out):
    for rows in (100, 120):
        ps.split_file(table(rows), out, **OPTIONS)
    (out / "_manifests" / "v000002.json").write_text("{")
    ps.split_file(table(130), out, **OPTIONS, restart=True)
    run = command("history", out)
    first, second, third = run.stdout.splitlines()[1:]
    assert run.returncode == 0 and "100" in first and "damaged" in second and "restart" in third


def test_only_the_latest_version_can_be_restored(out):
    first = ps.split_file(table(100), out, **OPTIONS)
    ps.split_file(table(120), out, **OPTIONS)
    os.remove(first.parts["test"].files[0].path)
    with pytest.raises(ps.StratifyError, match="only the latest version"):
        ps.read_split(out, "test", 1)


@pytest.mark.parametrize("edit", [b"id,y,x,zip\n1,a,0.5,7\n", b'"\xff\x00'])
def test_editing_one_part_leaves_another_as_published(out, edit):
    frame = table(100).assign(zip="7")
    frame.loc[ps.split(frame, **OPTIONS).indices("train")[0], "zip"] = "007"
    train = ps.split_file(frame, out, **OPTIONS, format="csv").parts["train"].path
    before = ps.read_split(out, "test")
    os.remove(train)
    Path(train).write_bytes(edit)
    pd.testing.assert_frame_equal(ps.read_split(out, "test"), before)
    assert set(before.zip) == {"7"}


@pytest.mark.parametrize("format", ["parquet", "csv"])
def test_a_deleted_part_is_written_again(anywhere, format):
    first = ps.split_file(table(100), anywhere, **OPTIONS, format=format)
    before = published(anywhere)
    Destination(anywhere).file(first.parts["test"].files[0].path).remove()
    with pytest.raises(ps.StratifyError, match="missing"):
        ps.read_split(anywhere, "test")
    assert ps.split_file(table(100), anywhere, **OPTIONS, format=format) == first
    assert published(anywhere) == before


def test_an_edited_part_is_refused_and_not_overwritten(out):
    path = ps.split_file(table(100), out, **OPTIONS, format="csv").parts["test"].path
    assert not os.stat(path).st_mode & 0o222
    os.chmod(path, 0o644)
    with open(path, "a") as part:
        part.write("1000,a,0\n")
    with pytest.raises(ps.StratifyError, match="not as it was published"):
        ps.read_split(out, "test")
    assert ps.split_file(table(100), out, **OPTIONS, format="csv").version == 2
    assert pd.read_csv(path).id.max() == 1000


def test_keep_prunes_only_its_own_data_files(out):
    first = ps.split_file(table(100), out, **OPTIONS)
    notes = [out / "notes.txt", out / first.parts["test"].path / "notes.txt"]
    for note in notes:
        note.write_text("mine")
    before = published(out)
    for rows in (50, 60, 200):
        ps.split_file(table(rows), out, **OPTIONS, keep=2)
    with pytest.raises(ps.StratifyError, match=r"Version 1 .* pruned"):
        ps.read_split(out, "test", 1)
    assert len(list(out.glob("v*/train.parquet"))) == 2 and all(note.exists() for note in notes)
    assert before.items() <= published(out).items()
    lines = command("history", out).stdout.splitlines()
    assert [line.endswith("pruned") for line in lines[1:]] == [True, True, False, False]
    assert lines[4].split()[3:7] == ["200", "100", "100", "0"]


def test_an_edited_manifest_cannot_make_keep_delete_other_files(out, tmp_path):
    ps.split_file(table(100), out, **OPTIONS, format="csv")
    ps.split_file(table(110), out, **OPTIONS, format="csv")
    (tmp_path / "mine.csv").write_text("mine")
    file = out / "_manifests" / "v000001.json"
    stored = json.loads(file.read_text())
    stored["parts"]["train"]["files"][0]["path"] = "../mine.csv"
    file.write_text(json.dumps(stored))
    with pytest.raises(ps.StratifyError, match="not its own"):
        ps.split_file(table(110), out, **OPTIONS, format="csv", keep=1)
    assert (tmp_path / "mine.csv").exists()


def test_a_destination_can_be_moved(tmp_path):
    ps.split_file(table(100), tmp_path / "a [1]", **OPTIONS)
    before = published(tmp_path / "a [1]")
    there = (tmp_path / "a [1]").rename(tmp_path / "b*")
    assert ps.split_file(table(150), there, **OPTIONS).parts["test"].path.startswith(str(there))
    assert before.items() <= published(there).items()


def test_s3_as_source_and_destination(s3, bucket):
    for at in range(3):
        s3.pipe(f"{bucket}/in/day={at}/t.parquet", table(100, 100 * at).to_parquet())
    s3.pipe(f"{bucket}/t.csv", table(300).to_csv(index=False).encode())
    for version, source in enumerate(["in", "in/*/*.parquet", "t.csv"], 1):
        ps.split_file(f"{bucket}/{source}", f"{bucket}/out", **OPTIONS)
        assert published(f"{bucket}/out") == published(f"{bucket}/out", 1)
        assert ("day" in ps.read_split(f"{bucket}/out", "test")) == (version < 3)
    with pytest.raises(ps.StratifyError, match="bucket"):
        ps.split_file(table(100), f"{bucket}-none/out", **OPTIONS)


def test_a_later_format_asks_for_an_upgrade(out):
    ps.split_file(table(100), out, **OPTIONS)
    (out / "_manifests" / "v000001.json").write_text('{"format_version": 4}')
    with pytest.raises(ps.StratifyError, match="Upgrade"):
        ps.split_file(table(100), out, **OPTIONS, restart=True)
