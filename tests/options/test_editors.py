"""What notebooks, help() and type checkers show."""

import inspect
import pydoc
import re
import subprocess
import sys
from collections.abc import Mapping
from typing import Literal, get_args, get_origin

import pytest

import prefect_stratify as ps
from helpers import ROOT, command, table
from prefect_stratify.options import FLOW_FIELDS, fields_for, keywords


def choices(kind):
    if get_origin(kind) is Literal:
        return set(get_args(kind))
    return {choice for each in get_args(kind) for choice in choices(each)}


@pytest.mark.parametrize(
    ("typed", "fields"),
    [
        (keywords.SpecOptions, ps.SplitSpec.model_fields),
        (keywords.SplitOptions, fields_for("split")),
        (keywords.FileOptions, fields_for("split_file")),
        (keywords.CheckOptions, fields_for("check")),
        (keywords.AdoptOptions, fields_for("adopt")),
        (keywords.FlowOptions, FLOW_FIELDS),
    ],
)
def test_the_typed_options_are_the_models(typed, fields):
    assert typed.__optional_keys__ == set(fields)
    for name, field in fields.items():
        assert choices(typed.__annotations__[name]) == choices(field.annotation), name
        if name not in ("by", "key", "together", "sizes", "bins", "where", "gap"):  # also as text
            assert typed.__annotations__[name] == field.annotation, name


PROGRAM = """
from typing import assert_type
import polars as pl
import prefect_stratify as ps
from prefect_stratify.flows import split_dataset

split = ps.split(pl.DataFrame(), by="y", sizes={"train": 0.8, "test": "30d"}, bins=[0, 1.5])
assert_type(split["train"], pl.DataFrame)
assert_type(next(split.folds()), tuple[pl.DataFrame, pl.DataFrame])
assert_type(ps.split_file("a", "b", by=["y"], format="assignment"), ps.Manifest)
split_dataset("a", "b", by="y")
ps.split(pl.DataFrame(), by="y", sed=1)  # wrong
ps.split_file("a", "b", seed="one")  # wrong
ps.SplitSpec(by="y", method="fair")  # wrong
split_dataset("a", "b", kee="id")  # wrong
split.fold()  # wrong
ps.read_splits("b", "train")  # wrong
"""


@pytest.mark.parametrize(
    "checker",
    [["mypy", "--cache-dir", ROOT / ".mypy_cache"], ["pyright", "--pythonpath", sys.executable]],
    ids=["mypy", "pyright"],
)
def test_type_checkers_reject_what_is_misspelt(checker, tmp_path, monkeypatch):
    monkeypatch.setenv("PYRIGHT_PYTHON_IGNORE_WARNINGS", "1")  # or it asks for its latest version
    (tmp_path / "program.py").write_text(PROGRAM)
    line = [sys.executable, "-m", *checker, "program.py"]
    said = subprocess.run(line, cwd=tmp_path, capture_output=True, text=True).stdout
    wrong = {at for at, line in enumerate(PROGRAM.split("\n"), 1) if line.endswith("wrong")}
    assert set(map(int, re.findall(r"program\.py:(\d+).* error", said))) == wrong, said


def test_help_names_each_option_with_its_meaning():
    shown = " ".join(pydoc.render_doc(ps.split, renderer=pydoc.plaintext).split())
    assert len(str(inspect.signature(ps.split))) < 500
    assert all(
        f"{name}: {field.description[:30]}" in shown for name, field in fields_for("split").items()
    )


def test_a_split_is_a_mapping_with_folds():
    split = ps.split(table(90), by="y", folds=3)
    assert isinstance(split, Mapping)
    assert (list(split), split.get("test")) == (["fold_0", "fold_1", "fold_2"], None)
    for (train, test), part in zip(split.folds(), split.values(), strict=True):
        assert test.equals(part)
        assert sorted([*train.id, *test.id]) == list(range(90))


def test_a_notebook_shows_the_page_and_keeps_its_own_style(browser, out):
    rows = table(90).replace({"a": '"><b>bold</b>'})
    split, page = ps.split(rows, by="y"), browser.new_page()
    for shown in (split, split.report, ps.split_file(rows, out, by="y")):
        page.set_content(f"<p>cell</p>{shown._repr_html_()}")
        assert '"><b>bold</b>' in page.frame_locator("iframe").locator("body").inner_text()
        assert page.locator("style, b").count() == 0


def test_the_help_groups_the_options_and_names_their_types():
    shown = command("split", "--help").stdout
    places = [
        shown.index(f"─ {name} ─")
        for name in ("The split", "Changing data", "Output", "Reading text")
    ]
    assert places == sorted(places) and places[1] < shown.index("--accept VERSION") < places[2]
    assert "--folds INTEGER" in shown and " STR" not in shown
