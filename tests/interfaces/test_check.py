"""Auditing a split that anything made."""

import json

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import prefect_stratify as ps
from helpers import command, public, table


def test_a_class_missing_from_test_fails():
    rows = pd.DataFrame({"id": range(100_000), "y": (np.arange(100_000) < 800).astype(int)})
    report = ps.check({"train": rows[:80_000], "test": rows[80_000:]}, by="y")
    assert (
        not report.passed
        and "'1', test has 0, where its share would be 160.0" in report.failures[0]
    )
    assert [(each.name, each.parts) for each in report.absent] == [("1", ["test"])]


def test_a_patient_in_two_parts_is_named():
    split = ps.split(table(500).assign(patient=lambda frame: "P" + frame.id.astype(str)), by="y")
    train, test = split["train"], split["test"].copy()
    assert ps.check({"train": train, "test": test}, by="y", key="patient").passed
    test.iloc[3, -1] = leaked = train.patient.iloc[17]
    report = ps.check({"train": train, "test": test}, by="y", key="patient")
    assert not report.passed and report.crossing_keys == 1 and f"'{leaked}'" in report.failures[0]


def test_ames_notes_its_misses_and_fails_with_a_tolerance(out):
    options = {"by": "Bldg.Type", "key": "Neighborhood", "folds": 5}
    with pytest.raises(ps.ValidationFailed) as caught:
        ps.split_file(public("grouped/ames.parquet"), out, **options, tolerance=0.05)
    assert caught.value.report.misses > 0 and not out.exists()
    manifest = ps.split_file(public("grouped/ames.parquet"), out, **options)
    assert manifest.report.passed and "Groups are kept together" in manifest.report.notes[0]
    paths = {name: part.path for name, part in manifest.parts.items()}
    assert not ps.check(paths, by="Bldg.Type", key="Neighborhood").passed


@pytest.mark.parametrize("by", ["y", "x", "flag", "day", ["flag", "other"]])
def test_parts_in_mixed_formats_give_the_same_report(tmp_path, by):
    rows = table(600).assign(flag=lambda f: f.id % 3 == 0, other=lambda f: f.id % 2)
    rows["day"] = pd.to_datetime(rows.id, unit="D")
    split = ps.split(rows, by=by, sizes="a=0.6,b=0.2,c=0.2")
    split["a"].to_csv(tmp_path / "a.csv", index=False, sep=";")
    split["b"].to_parquet(tmp_path / "b.parquet")
    leaky = pd.concat([split["c"], split["a"][:2], split["b"][:1]])
    mixed = {"a": tmp_path / "a.csv", "b": tmp_path / "b.parquet", "c": pl.from_pandas(leaky)}
    report, plain = (
        ps.check(parts, by=by) for parts in (mixed, {"a": split["a"], "b": split["b"], "c": leaky})
    )
    assert [each.counts for each in report.strata] == [each.counts for each in plain.strata]
    assert report.targets[0].ks == plain.targets[0].ks
    assert report.crossing_rows == 3 and "identical" in report.warnings[0]
    assert "identical" in ps.check(mixed, by=by, duplicates="fail").failures[0]


@given(st.integers(30, 400), st.sampled_from(["y", "x"]), st.integers(5, 50), st.integers(0, 99))
def test_our_own_splits_pass(rows, by, percent, seed):
    split = ps.split(table(rows), by=by, sizes={"train": "rest", "test": percent / 100}, seed=seed)
    assert ps.check({name: split[name] for name in split}, by=by).passed


def test_a_skewed_continuous_target_fails_and_shows_its_distance():
    rows = table(1000).sort_values("x")
    report = ps.check({"train": rows[:800], "test": rows[800:]}, by="x")
    assert not report.passed and report.targets[0].ks == 1


def test_sizes_and_empty_parts():
    split = ps.split(table(1000), by="y")
    parts = {name: split[name] for name in split}
    assert ps.check(parts, by="y", sizes="train=0.8,test=0.2").passed
    assert not ps.check(parts, by="y", sizes="train=0.7,test=0.3").passed
    assert "No row is in 'valid'" in ps.check({**parts, "valid": table(0)}, by="y").failures[0]


def test_the_command_guards_a_job(tmp_path):
    split = ps.split(table(500), by="y")
    for name in split:
        split[name].to_csv(tmp_path / f"{name}.csv", index=False)
    good = command("check", "train.csv", "test.csv", "--by", "y", "--key", "id", cwd=tmp_path)
    assert good.returncode == 0 and good.stdout.startswith("Passed")
    bad = command(
        "check", "train.csv", "again=train.csv", "--by", "y", "--key", "id", "--json", cwd=tmp_path
    )
    report = json.loads(bad.stdout)
    assert (bad.returncode, report["crossing_keys"], list(report["parts"])) == (
        1,
        400,
        ["train", "again"],
    )
