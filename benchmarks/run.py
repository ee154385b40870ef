"""Run the benchmarks, or the named ones, and print their tables as Markdown."""

import argparse
import importlib
import sys
import tempfile
import traceback
from pathlib import Path

from measure import settings

SECTIONS = {
    "peers": "file_to_file",
    "history": "file_to_file",
    "nightly": "file_to_file",
    "by_time": "file_to_file",
    "assignment": "file_to_file",
    "scale": "file_to_file",
    "shapes": "shapes",
    "growth": "shapes",
    "reading": "shapes",
    "databases": "sources",
    "images": "sources",
    "streams": "sources",
    "memory": "in_memory",
    "columns": "in_memory",
    "awkward": "in_memory",
    "ordered": "in_memory",
    "groups": "quality",
    "hold_outs": "quality",
    "labels": "quality",
    "start": "interfaces",
    "server": "interfaces",
    "s3": "interfaces",
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "sections",
        nargs="*",
        metavar="SECTION[:ROWS]",
        help=f"{', '.join(SECTIONS)}. ROWS is a regular expression, as in shapes:uuid",
    )
    parser.add_argument("--runs", type=int, help="report the best of so many (default: 5)")
    parser.add_argument("--scale", type=float, help="shrink inputs, as in 0.001 for a trial")
    parser.add_argument("--cache", type=Path, help=f"keep inputs here (default: {settings.cache})")
    parser.set_defaults(**vars(settings))
    asked = [each.partition(":") for each in parser.parse_args(namespace=settings).sections]
    if unknown := [name for name, _, _ in asked if name not in SECTIONS]:
        parser.error(f"there is no section {unknown[0]}")
    settings.cache = settings.cache.absolute()
    settings.cache.mkdir(parents=True, exist_ok=True)
    failed = []
    for name, _, rows in asked or [(name, "", "") for name in SECTIONS]:
        settings.rows = rows
        with tempfile.TemporaryDirectory(dir=settings.cache) as folder:
            try:
                getattr(importlib.import_module(SECTIONS[name]), name)(Path(folder))
            except Exception:
                traceback.print_exc()
                failed.append(name)
    sys.exit(f"These failed: {', '.join(failed)}" if failed else 0)


if __name__ == "__main__":
    main()
