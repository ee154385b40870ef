"""The manual's examples run, and its tables say what the code does."""

import os
import re
import shutil
import subprocess
import sys

import pytest

import prefect_stratify as ps
from helpers import ROOT
from prefect_stratify.core import limits
from prefect_stratify.options import FLOW_FIELDS

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
EXAMPLE = re.compile(r"```(python|sh(?=\nprefect-stratify))\n(.*?)```", re.DOTALL)


@pytest.mark.parametrize(
    "page", [p for p in PAGES if EXAMPLE.search(p.read_text())], ids=lambda p: p.name
)
def test_examples_run(page, server, tmp_path, monkeypatch):
    shutil.copytree(ROOT / "flows", tmp_path / "flows")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", os.path.dirname(sys.executable), prepend=os.pathsep)
    names = {}
    for language, code in EXAMPLE.findall(page.read_text()):
        exec(code, names) if language == "python" else subprocess.run(
            ["sh", "-ec", code], check=True
        )


def test_links_lead_somewhere():
    for page in [*PAGES, ROOT / "deployments" / "README.md"]:
        for target in re.findall(r"\]\(([^)#]+)", page.read_text()):
            assert (page.parent / target).exists(), f"{page.name}: {target}"


def test_the_reference_matches_the_code():
    options, stored, promises = (
        (ROOT / "docs" / f"{n}.md").read_text() for n in ("options", "format", "promises")
    )
    assert all(
        f"| `{name}` |" in options and f.description in options for name, f in FLOW_FIELDS.items()
    )
    assert all(f"`{name}`" in stored for name in ps.Manifest.model_fields)
    for name in filter(str.isupper, dir(limits)):
        limit = getattr(limits, name)
        assert (
            f" {limit >> 20 if name.endswith('BYTES') else limit:,} "
            in promises.partition("## Limits")[2]
        )
