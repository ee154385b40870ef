"""The manual's examples run, and its tables say what the code does."""

import os
import re
import sys
from contextlib import ExitStack

import pytest
from prefect.client.schemas.filters import DeploymentFilter
from prefect.exceptions import ObjectNotFound

import drawing
import examples
import prefect_stratify as ps
from examples import PAGES
from helpers import ROOT, running, wait_for
from prefect_stratify.core import limits
from prefect_stratify.options import FLOW_FIELDS


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_examples_print_what_the_page_shows(page, request, tmp_path):
    if page.name in ("README.md", "own-flow.md"):
        request.getfixturevalue("server")
    assert examples.refreshed(page, tmp_path / "clone") == page.read_text()


@pytest.mark.parametrize("name", drawing.PICTURES)
def test_the_pictures_show_todays_splits(name):
    assert drawing.PICTURES[name]() == (ROOT / "docs" / "pictures" / name).read_text()


def test_the_tutorials_schedule_raises_its_alert(server, tmp_path):
    scripts = re.findall(r"```py\n(.*?)```", (ROOT / "docs" / "tutorial.md").read_text(), re.DOTALL)
    loans = (ROOT / "flows" / "loans.csv").read_text().splitlines(keepends=True)
    ps.split_file(
        ROOT / "flows" / "loans.csv", tmp_path / "splits" / "nightly", by="defaulted", key="loan_id"
    )
    (tmp_path / "export.csv").write_text("".join(loans[:301]))

    def deployment(name):
        try:
            return server.read_deployment_by_name(name)
        except ObjectNotFound:
            return None

    with ExitStack() as stack:
        env = os.environ | {"PREFECT_RUNNER_POLL_FREQUENCY": "1"}
        for name, code in zip(("nightly.py", "alert.py"), scripts, strict=True):
            (tmp_path / name).write_text(code)
            stack.enter_context(running([sys.executable, name], cwd=tmp_path, env=env))
        alert = wait_for(lambda: deployment("alert/on-refusal"))
        nightly = wait_for(lambda: deployment("split-dataset/my-split"))
        (automation,) = wait_for(
            lambda: server.read_resource_related_automations(f"prefect.deployment.{alert.id}")
        )
        stack.callback(server.delete_automation, automation.id)
        server.create_flow_run_from_deployment(nightly.id)
        alerts = DeploymentFilter(id={"any_": [alert.id]})
        (run,) = wait_for(
            lambda: [
                r for r in server.read_flow_runs(deployment_filter=alerts) if r.state.is_final()
            ]
        )
    assert run.state.is_completed() and "1,700 rows vanished" in run.parameters["reason"]


def test_links_lead_somewhere():
    for page in [*PAGES, ROOT / "deployments" / "README.md", ROOT / "CHANGELOG.md"]:
        for path, anchor in re.findall(r"\]\(([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / path if path else page
            assert target.exists(), f"{page.name}: {path}"
            titles = re.findall("^#+ (.*)", target.read_text(), re.MULTILINE) if anchor else []
            anchors = [re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles]
            assert not anchor or anchor in anchors, f"{page.name}: {path}#{anchor}"


def test_every_public_function_has_an_example():
    for name in ps.__all__:
        if name.islower() or name.endswith(("Fold", "SeriesSplit", "Spec")):
            assert f"ps.{name}(" in getattr(ps, name).__doc__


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
