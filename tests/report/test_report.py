"""One report, rendered three ways."""

import html
import logging
import os
import re
import subprocess
import sys
from contextlib import suppress
from itertools import pairwise
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from markdown_it import MarkdownIt

import prefect_stratify as ps
from helpers import command, table

LABELS = [
    "<script>",
    "a|b",
    "[red]x[/]",
    "*b* _c_ `d`",
    "&amp; $1$ \\n",
    "![x](http://127.0.0.1:9/x)",
]


@pytest.fixture
def odd():
    return pd.DataFrame(
        {"<i>y": LABELS * 10, "<img src=x>": np.arange(60) % 7, "x": np.arange(60) / 2}
    )


def test_labels_appear_as_typed_in_the_terminal(odd, tmp_path, out):
    for labels in (LABELS[:3], LABELS[3:]):
        odd[odd["<i>y"].isin(labels)].to_csv(tmp_path / "t.csv", index=False)
        shown = command(
            "split", tmp_path / "t.csv", out, "--by", "<i>y", "--direct", "--restart"
        ).stdout
        assert all(label in shown for label in labels) and "train.csv" in shown


def test_a_terminal_shows_progress(tmp_path, out):
    table(200_000).to_csv(tmp_path / "t.csv", index=False)
    screen, terminal = os.openpty()
    line = [
        sys.executable,
        "-m",
        "prefect_stratify",
        "split",
        tmp_path / "t.csv",
        out,
        "--by",
        "y",
        "--direct",
    ]
    shown = b""
    with subprocess.Popen(line, stderr=terminal, env={**os.environ, "TERM": "xterm"}):
        os.close(terminal)
        with suppress(OSError):  # the terminal closes with the command
            while data := os.read(screen, 4096):
                shown += data
    os.close(screen)
    assert b"Writing" in shown and b"100%" in shown


def test_control_characters_cannot_reach_the_terminal():
    text = str(ps.split(pd.DataFrame({"y": ["\x1b[2J", "a\nb"] * 5 + ["\x07"]}), by="y").report)
    assert r"\x1b[2J" in text and r"a\nb" in text and not re.search("[\x00-\x09\x0b-\x1f]", text)


def test_labels_appear_as_typed_in_markdown(odd):
    rendered = (
        MarkdownIt("commonmark").enable("table").render(ps.split(odd, by="<i>y").report.markdown())
    )
    cells = re.findall(r"<td[^>]*>([^<]*)</td>", re.sub("</?code>", "", rendered))
    assert {*LABELS, "<img src=x>"} <= set(map(html.unescape, cells))
    assert not re.search("<(script|img|i|a)\\b", rendered)


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_the_page_stands_alone_and_fits_a_phone(browser, odd, out, scheme):
    for rows in (50, 60):
        manifest = ps.split_file(odd[:rows], out, by=["<i>y", "x"])
    page, noise, requests = (
        browser.new_page(viewport={"width": 360, "height": 700}, color_scheme=scheme),
        [],
        [],
    )
    page.on("console", lambda message: noise.append(message.text))
    page.on("pageerror", noise.append)
    page.on("request", lambda request: requests.append(request.url))
    page.goto(Path(manifest.page).as_uri())
    text = page.inner_text("body")
    assert (noise, requests) == ([], [Path(manifest.page).as_uri()])
    assert text.startswith("✓ Passed") and all(label in text for label in LABELS)
    for title in [
        "Shares by part",
        "x by part",
        "beside a random",
        "Correlations with <i>y",
        "Sizes over versions",
    ]:
        assert title in text
    assert page.locator("script, img").count() == 0
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    background = page.evaluate("getComputedStyle(document.body).backgroundColor")
    assert (int(re.findall(r"\d+", background)[0]) < 100) == (scheme == "dark")


def test_the_page_is_readable_on_a_phone(browser, out):
    rows = table(1000).assign(
        y=lambda frame: "a class with a rather long name, " + frame.y,
        x=lambda frame: 1e9 + frame.x * 4e5,
    )
    manifest = ps.split_file(rows, out, by=["x", "y"], folds=5)
    page = browser.new_page(viewport={"width": 360, "height": 700})
    page.goto(Path(manifest.page).as_uri())

    def boxes(selector):
        found = page.locator(f"{selector}:visible").all()
        return [(box["x"], box["x"] + box["width"]) for box in (e.bounding_box() for e in found)]

    labels = boxes(".axis span")
    assert len(labels) > 1 and all(left[1] < right[0] for left, right in pairwise(labels))
    lengths = [end - start for start, end in boxes("section:first-child .bar")]
    assert min(lengths) > 15 and max(lengths) > 120

    cells = boxes(".strata td")
    assert len(cells) == 10 * 13 and all(left >= 0 and right <= 360 for left, right in cells)
    assert page.evaluate(
        "[...document.querySelectorAll('.scroll')].every(e => e.scrollWidth <= e.clientWidth)"
    )


@pytest.mark.parametrize("hours", [1, 24])
def test_the_plot_over_time_has_rows_a_day_and_the_date_of_the_cut(browser, hours):
    times = pd.date_range("2025-01-01", periods=250 * 24 // hours, freq=f"{hours}h")
    rows = pd.DataFrame({"ts": times.repeat(5)}).reset_index()
    report = ps.split(rows, time="ts", sizes="train=rest,test=2025-08-01").report
    counts, timeline = np.sum(list(report.timeline.counts.values()), axis=0), report.timeline
    assert timeline.per == "day" and np.allclose(counts / timeline.lengths, 120 / hours)
    page = browser.new_page(viewport={"width": 390, "height": 700})
    page.set_content(report.html())
    assert (
        page.inner_text(".cut") == "test from 2025-08-01"
        and page.locator(".marks span").count() == 3
    )
    assert page.evaluate(
        "[...document.querySelectorAll('.date')].every(e => e.getClientRects().length == 1)"
    )


def test_the_report_says_what_was_split_and_each_parts_mean(tmp_path, out):
    table(500).to_csv(source := tmp_path / "t.csv", index=False)
    manifest = ps.split_file(source, out, by="x", key="id", seed=4711, where="id > 17", rare=2)
    means = {name: pd.read_csv(part.path).x.mean() for name, part in manifest.parts.items()}
    report = manifest.report
    assert report.targets[0].means == pytest.approx(means)
    for text in (str(report), report.markdown(), html.unescape(report.html())):
        assert all(
            fact in text for fact in (str(source), "4711", "id > 17", f"{means['test']:.5g}")
        )
    assert "<code>rare</code>" in report.html() and "`" not in report.html()
    assert "\\`" not in report.markdown()


@pytest.mark.parametrize("folds", [2, 100])
@pytest.mark.parametrize("kind", ["classes", "labels"])
def test_every_rendering_stays_small(out, kind, folds):
    if kind == "classes":
        total, y = 100_000, [f"{'long name ' * 12}{at % 100_000}" for at in range(250_000)]
    else:
        total, y = 1000, [[at % 1000, at % 7] for at in range(2500)]
    manifest = ps.split_file(
        pd.DataFrame({"id": range(len(y)), "y": y}), out, by="y", key="id", folds=folds
    )
    report, page = manifest.report, Path(manifest.page).read_text()
    assert len(page) < 1e6 and (out / "_manifests" / "v000001.json").stat().st_size < 1e6
    assert len(report.markdown()) < 20_000 and len(str(report).splitlines()) < 26
    assert report.strata_total == total
    assert f"{total - 5:,} more {kind} are not shown" in str(report)
    assert f"{total - min(25, len(report.strata)):,} more {kind} are not shown" in report.markdown()
    assert f"{total - len(report.strata):,} more {kind} are not shown" in page
    errors = [each.error for each in report.worst() if not each.missed]
    assert errors == sorted(errors, reverse=True)


def test_correlations_never_see_the_test_part():
    rows = table(1000).assign(feature=lambda frame: frame.x)
    rows.loc[ps.split(rows, by="x").indices("test"), "feature"] *= -1
    assert ps.split(rows, by="x").report.correlations.columns["feature"] == 1


def test_warnings_reach_the_log(out, caplog):
    with caplog.at_level(logging.WARNING, "prefect_stratify"):
        manifest = ps.split_file(
            pd.DataFrame({"y": ["a"] * 5 + ["A"] * 5, "id": range(10)}), out, by="y"
        )
    assert caplog.messages == manifest.report.warnings != []


@pytest.mark.parametrize(
    ("times", "per"),
    [
        (pd.date_range("2001-01-01", periods=40, freq="MS"), "month"),
        (pd.date_range("1970-01-01", periods=570, freq="ME"), "month"),
        (pd.date_range("2001-01-01", periods=30, freq="W"), "week"),
        (pd.Index(range(1950, 2010, 5)), "5 units of t"),
        (pd.Index(range(1950, 2010)), "unit of t"),
    ],
)
def test_a_regular_series_is_plotted_by_its_own_period(times, per):
    timeline = ps.split(
        pd.DataFrame({"t": times.repeat(7)}).reset_index(), time="t"
    ).report.timeline
    counts = np.array(list(timeline.counts.values()))
    assert timeline.per == per and np.allclose(counts.sum(axis=0) / timeline.lengths, 7)
    assert ((counts > 0).sum(axis=0) == 1).all(), "no step straddles the cut"


def test_an_unchanged_run_says_so_and_missing_values_are_no_bin(tmp_path, out):
    table(500).assign(x=lambda f: f.x.where(f.id >= 20)).to_csv(tmp_path / "t.csv", index=False)
    first, second = (
        command("split", tmp_path / "t.csv", out, "--by", "x", "--direct").stdout for _ in "12"
    )
    assert "10 bins with about equal numbers of rows, and is missing in 20 rows" in first
    assert "Nothing changed" in second and "Nothing changed" not in first
