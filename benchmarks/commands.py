"""The command lines that are timed."""

import sys
from pathlib import Path

COMMAND = Path(sys.executable).with_name("prefect-stratify")
KEYED = ("--by", "label", "--key", "id")


def flow(source, out, options=KEYED):
    return [COMMAND, "split", source, out, *options]


def ours(source, out, options=KEYED):
    return [*flow(source, out, options), "--direct"]


def script(name, *arguments):
    return [sys.executable, Path(__file__).with_name(f"{name}.py"), *arguments]


def peer(tool, source, out, *suffix):
    return script("peers", tool, source, out, *suffix)
