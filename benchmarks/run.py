"""Run the benchmarks, or the named ones, and print their tables as Markdown.

python benchmarks/run.py [peers history scale shapes memory quality prefect s3]
"""

import sys
import tempfile
from pathlib import Path

import file_to_file
import in_memory
import interfaces
import quality

SECTIONS = {
    "peers": file_to_file.peers,
    "history": file_to_file.history,
    "scale": file_to_file.scale,
    "shapes": file_to_file.shapes,
    "memory": in_memory.run,
    "quality": quality.run,
    "prefect": interfaces.prefect,
    "s3": interfaces.s3,
}

if __name__ == "__main__":
    if set(sys.argv[1:]) - set(SECTIONS):
        sys.exit(__doc__)
    with tempfile.TemporaryDirectory() as folder:
        for name in sys.argv[1:] or SECTIONS:
            SECTIONS[name](Path(folder))
