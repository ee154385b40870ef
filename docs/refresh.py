"""Write the manual's example output, its table of options and its pictures again.

python docs/refresh.py
"""

import os
import shutil
import tempfile
from pathlib import Path

from playwright.sync_api import sync_playwright

import drawing
import examples
import prefect_stratify as ps

PICTURES = Path(__file__).with_name("pictures")


def photograph_the_report(folder):
    source = folder / "export.csv"
    lines = (examples.ROOT / "flows" / "loans.csv").read_text().splitlines(keepends=True)
    source.write_text("".join(lines[:1501]))
    html = ps.split_file(source, folder / "nightly", by="defaulted", key="loan_id").html()
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 1000, "height": 600})
        page.set_content(html.replace(f"{folder}/", ""))
        page.screenshot(path=PICTURES / "report.png", full_page=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        os.environ.pop("PREFECT_API_URL", None)
        os.environ.update(PREFECT_HOME=scratch, PREFECT_SERVER_ANALYTICS_ENABLED="false")
        for at, page in enumerate(examples.PAGES):
            page.write_text(examples.refreshed(page, Path(scratch).resolve() / str(at)))
        for name, draw in drawing.PICTURES.items():
            (PICTURES / name).write_text(draw())
        photograph_the_report(Path(scratch).resolve())
