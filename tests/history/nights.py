"""Runs on one history, with every row followed from night to night."""

import pytest

import prefect_stratify as ps
from helpers import moved
from independent import on_disk


class Nights:
    """Runs on one history. Rows are followed by their index, which the product never sees."""

    def __init__(self, way, folder):
        self.way, self.folder, self.previous, self.parts = way, folder, None, {}

    def run(self, frame, **options):
        options, rows = {"by": "y", **options}, frame.reset_index(drop=True)
        if self.way in ("memory", "history"):
            split = ps.split(rows, previous=self.previous, **options)
            self.previous = split if self.way == "memory" else split.history
            self.report = split.report
            parts = {frame.index[at]: part for part in split for at in split.indices(part)}
        elif self.way == "assignment":
            manifest = ps.split_file(rows, self.folder / "out", format="assignment", **options)
            self.report, found = manifest.report, on_disk(manifest, options["key"])
            parts = frame[options["key"]].map(found).to_dict()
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

    def refused(self, frame, match, **options):
        """Check that a night is refused, and give the message."""
        with pytest.raises(ps.StratifyError, match=match) as caught:
            self.run(frame, **options)
        return str(caught.value)

    def warnings(self, frame, **options):
        self.stays(frame, **options)
        return " ".join(self.report.warnings)


def renumbered(frame):
    return frame.assign(id=range(len(frame)))


def shuffled(frame, seed=0):
    return frame.sample(frac=1, random_state=seed)
