"""What the command prints: its output, a version's summary and progress bars."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from ..destination import Manifest


def say(text: object) -> None:
    """Print a text, and go on even if nobody is left to read it."""
    try:
        print(text, flush=True)
    except OSError:
        os.dup2(
            os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno()
        )  # or the last flush fails too


def summary(manifest: "Manifest", note: str, unchanged: bool) -> str:
    from ..report import printable

    report = f"{manifest.report}\n"
    if unchanged:
        report += f"\nNothing changed, so the report above is that of version {manifest.version}."
    if not manifest.page:
        return f"{report}\nDry run of version {manifest.version}. Nothing was written."
    paths = {name: part.path for name, part in manifest.parts.items()}
    shown = [*list(paths.items())[:5], ("report", manifest.page)]
    width, here = max(len(name) for name, _ in shown), os.getcwd() + os.sep
    lines = [f"  {name:{width}}  {printable(path.removeprefix(here))}" for name, path in shown]
    if len(paths) > 5:
        lines.insert(5, f"  and {len(paths) - 5} more parts")
    return "\n".join([report, f"Version {manifest.version}. {note}".rstrip(), *lines])


@contextmanager
def progress() -> Iterator[None]:
    """Show a bar for each pass over the source, on a terminal."""
    if not sys.stderr.isatty():
        yield
        return
    from rich.console import Console
    from rich.progress import Progress

    from ..core.parallel import listeners

    with Progress(console=Console(stderr=True), transient=True) as bars:
        stages = {
            name: bars.add_task(name, total=1, visible=False)
            for name in ("Hashing", "Reading", "Writing")
        }
        listeners.append(
            lambda stage, share: bars.update(stages[stage], advance=share, visible=True)
        )
        try:
            yield
        finally:
            listeners.pop()
