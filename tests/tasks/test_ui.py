"""The run form and the artifact, in Prefect's own UI."""

import json
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context

import pytest
from prefect.client.schemas.filters import ArtifactFilter, DeploymentFilter

from helpers import table
from prefect_stratify.flows import split_dataset


def aside(call):
    """Playwright runs an event loop in this thread, in which Prefect would return coroutines."""
    with ThreadPoolExecutor(1) as pool:
        return pool.submit(copy_context().run, call).result()


@pytest.fixture
def visit(browser, server, prefect_url):
    home = prefect_url.removesuffix("api")
    page = browser.new_page(viewport={"width": 1280, "height": 900})
    page.route(lambda url: not url.startswith(home), lambda route: route.abort())
    yield lambda path: page.goto(home + path) and page
    page.close()


def test_every_tab_of_the_form_can_be_filled_in(visit, server):
    stored = {"source": "t.csv", "destination": "out", "by": "x", "sizes": {"a": 0.25, "b": 0.75}}
    deployment = aside(lambda: split_dataset.to_deployment("form", parameters=stored).apply())
    page = visit(f"deployments/deployment/{deployment}/run")

    def field(name):
        return page.locator(f"div.group:has(> div label:text-matches('^{name}( |$)'))")

    def typed(name, tab, text):
        field(name).get_by_role("tab", name=tab).click()
        field(name).get_by_role("textbox").fill(text)

    assert "0.25" in field("sizes").get_by_role("textbox").inner_text(), "what is stored is shown"
    for name in ("sizes", "bins", "key", "where"):
        for tab in field(name).get_by_role("tab").all():
            tab.click()
            inputs = "textarea, input, [contenteditable], button:text('Add item'), p:text('None')"
            field(name).get_by_role("tabpanel").locator(inputs).first.wait_for()

    sizes, bins = "train=rest,test=30d", {"x": [0, 3, "inf"]}
    typed("sizes", "str", sizes)
    typed("bins", "JSON", json.dumps(bins))
    page.get_by_role("button", name="Submit").click()
    page.wait_for_url(lambda url: not url.endswith("/run"))
    (run,) = server.read_flow_runs(deployment_filter=DeploymentFilter(id={"any_": [deployment]}))
    assert (run.parameters["sizes"], run.parameters["bins"]) == (sizes, bins)


def test_a_run_is_typed_in_without_a_click_on_any_tab(visit, server, tmp_path, out):
    table(300).to_csv(tmp_path / "t.csv", index=False)
    deployment = aside(lambda: split_dataset.to_deployment("typing").apply())
    page = visit(f"deployments/deployment/{deployment}/run")
    typed = {"source": tmp_path / "t.csv", "destination": out, "by": "x", "folds": 3}
    typed |= {"bins": "0,600,inf", "where": "id >= 30", "accept": 1}
    for name, text in typed.items():
        field = page.locator(f"div.group:has(> div label:text-matches('^{name}( |$)'))")
        field.get_by_role("textbox").fill(str(text))
    assert "dry_run · Changing data" in page.inner_text("body")
    page.get_by_role("button", name="Submit").click()
    page.wait_for_url(lambda url: not url.endswith("/run"))
    (run,) = server.read_flow_runs(deployment_filter=DeploymentFilter(id={"any_": [deployment]}))
    report = aside(lambda: split_dataset(**run.parameters)).report
    assert (report.sizes(), report.strata_total) == ({f"fold_{n}": 90 for n in range(3)}, 2)


def test_the_artifact_fits_and_says_what_was_split(visit, server, tmp_path, out):
    labels = {"a": "www.example.test", "b": "me@example.test", "c": "http://127.0.0.1:9/x"}
    source = tmp_path / "t.csv"
    table(500).replace(labels).rename(columns={"x": "median_house_value"}).to_csv(
        source, index=False
    )
    options = {"by": ["median_house_value", "y"], "folds": 5, "seed": 4711, "where": "id > 17"}
    state = split_dataset(source, out, **options, return_state=True)
    own = ArtifactFilter(
        flow_run_id={"any_": [state.state_details.flow_run_id]}, type={"any_": ["markdown"]}
    )
    (artifact,) = server.read_artifacts(artifact_filter=own)
    report = visit(f"artifacts/artifact/{artifact.id}").locator(".prose")
    report.locator("table").first.wait_for()
    text = report.inner_text()
    for fact in (str(source), "4711", "id > 17", aside(state.result).page, *labels.values()):
        assert fact in text
    assert report.locator("a").count() == 0
    assert report.evaluate("e => e.scrollWidth <= e.clientWidth")
