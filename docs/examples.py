"""Running a page's examples, and putting what they print into the page.

A `python` or `sh` block runs. A `text` block holds what those before it have printed.
"""

import contextlib
import io
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

from prefect_stratify.options import FLOW_FIELDS, fields_for
from prefect_stratify.options.display import GROUP_OF, GROUPS
from prefect_stratify.report.wording import as_typed

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
EXAMPLE = re.compile(r"```(python|sh|text)\n(.*?)```\n", re.DOTALL)
_INSTALLING = re.compile(r"^python3 -m venv .* && \.venv/bin/")
# What differs from run to run, and what the manual shows in its place.
_VARYING = {
    r"(v\d{6})-[0-9a-f]{12}": r"\1-…",
    r"\d{4}-\d\d-\d\d \d\d:\d\d(?= )": "2027-01-05 02:00",
}


def refreshed(page, folder):
    """Give a page's text as it should be. Its examples run in an empty folder."""
    shutil.copytree(ROOT / "flows", folder / "flows")
    names, printed = {}, []

    def with_output(found):
        language, code = found.groups()
        if language != "text":
            if "-m pytest" not in code:
                printed.append(_python(code, names) if language == "python" else _shell(code))
            return found[0]
        output, printed[:] = "".join(printed).replace(f"{folder}/", ""), []
        for pattern, standing_in in _VARYING.items():
            output = re.sub(pattern, standing_in, output)
        return f"```text\n{output}```\n"

    text = page.read_text()
    if re.search("```(python|sh)\n", text):
        with contextlib.chdir(folder):
            text = EXAMPLE.sub(with_output, text)
    assert not any(printed), f"{page.name} does not show this output: {printed}"
    table = f"<!-- options -->\n{_options()}<!-- /options -->"
    return re.sub("<!-- options -->.*<!-- /options -->", lambda _: table, text, flags=re.DOTALL)


def _python(code, names):
    with contextlib.redirect_stdout(io.StringIO()) as output:
        exec(code, names)
    return output.getvalue()


def _shell(code):
    path = os.pathsep.join([os.path.dirname(sys.executable), os.environ["PATH"]])
    return subprocess.run(
        ["sh", "-ec", _INSTALLING.sub("", code)],
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        env=os.environ | {"PATH": path},
        text=True,
    ).stdout


def _options():
    lines = []
    for group in GROUPS:
        lines += [
            "",
            f"### {group}",
            "",
            "| option | default | meaning | also in |",
            "|---|---|---|---|",
        ]
        for name, field in FLOW_FIELDS.items():
            if GROUP_OF[name] == group:
                others = [f"`{n}`" for n in ("split", "check", "adopt") if name in fields_for(n)]
                cells = [f"`{name}`", as_typed(field.default), field.description, ", ".join(others)]
                lines.append(f"| {' | '.join(cells)} |")
    return "\n".join([*lines, "", ""])
