"""Runs on one history, with every row followed from night to night."""

import prefect_stratify as ps
from helpers import moved
from independent import on_disk


class Nights:
    """Runs on one history. Rows are followed by their index, which the product never sees."""

    def __init__(self, way, folder):
        self.way, self.folder, self.previous, self.parts = way, folder, None, {}

    def run(self, frame, **options):
        options, rows = {"by": "y", **options}, frame.reset_index(drop=True)
        if self.way == "memory":
            self.previous = split = ps.split(rows, previous=self.previous, **options)
            self.report = split.report
            parts = {frame.index[at]: part for part in split for at in split.indices(part)}
        else:
            source = self.folder / f"t.{self.way}"
            getattr(rows, f"to_{self.way}")(source, index=False)
            manifest = ps.split_file(source, self.folder / "out", **options)
            self.report, found = manifest.report, on_disk(manifest, "tag")
            parts = {row: found[tag] for row, tag in frame.tag.items() if tag in found}
        self.moved = moved(self.parts, parts)
        self.parts |= parts
        return parts

    def stays(self, frame, **options):
        assert len(self.run(frame, **options)) == len(frame) or "where" in options
        assert not self.moved


def shuffled(frame, seed=0):
    return frame.sample(frac=1, random_state=seed)
