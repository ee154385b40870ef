"""The manual's pictures. Each shows real splits, with a square for each row."""

import numpy as np
import pandas as pd
from sklearn.model_selection import train_test_split

import prefect_stratify as ps

COLOURS = {"train": "#0072b2", "valid": "#009e73", "test": "#e69f00"}
WIDTH, LEFT = 760, 20


def picture(strips, marked_means=""):
    """Draw strips, each a caption, the rows' parts, the rows to mark, and the rows' positions."""
    step = (WIDTH - 2 * LEFT) / max(max(places) + 1 for *_, places in strips)
    shapes = []
    for at, (caption, parts, marked, places) in enumerate(strips):
        top = 28 + 58 * at
        shapes.append(f'<text x="{LEFT}" y="{top}">{caption}</text>')
        for row, (part, place) in enumerate(zip(parts, places, strict=True)):
            left = LEFT + place * step
            shapes.append(
                f'<rect x="{left:.1f}" y="{top + 8}" width="{step - 1.5:.1f}" height="16" '
                f'fill="{COLOURS[part]}"/>'
            )
            if row in marked:
                shapes.append(f'<circle cx="{left + step / 2 - 0.7:.1f}" cy="{top + 31}" r="3"/>')
    bottom, used = 28 + 58 * len(strips), {part for _, parts, *_ in strips for part in parts}
    for at, part in enumerate(legend := [name for name in COLOURS if name in used]):
        left = LEFT + 80 * at
        shapes.append(
            f'<rect x="{left}" y="{bottom - 11}" width="12" height="12" fill="{COLOURS[part]}"/>'
            f'<text x="{left + 18}" y="{bottom}">{part}</text>'
        )
    left = LEFT + 80 * len(legend)
    shapes.append(
        f'<circle cx="{left + 6}" cy="{bottom - 5}" r="3"/>'
        f'<text x="{left + 18}" y="{bottom}">{marked_means}</text>'
    )
    head = (
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {WIDTH} {bottom + 16}" '
        f'width="{WIDTH}" font-family="sans-serif" font-size="14" fill="#1b2028">'
    )
    return "\n".join(
        [head, '<rect width="100%" height="100%" rx="8" fill="#fff"/>', *shapes, "</svg>\n"]
    )


def parts_of(split):
    parts = {row: name for name in split for row in split.indices(name)}
    return [parts[row] for row in sorted(parts)]


def moved(before, after):
    return {row for row, (old, new) in enumerate(zip(before, after, strict=False)) if old != new}


def growing():
    rows = pd.DataFrame({"id": range(70), "y": np.arange(70) % 3 == 0})

    def by_scikit_learn(count):
        test = train_test_split(
            range(count), test_size=0.2, stratify=rows.y[:count], random_state=0
        )[1]
        return ["test" if row in test else "train" for row in range(count)]

    first = ps.split(rows[:60], by="y", key="id")
    ours = parts_of(first), parts_of(ps.split(rows, by="y", key="id", previous=first))
    strips = []
    for tool, (old, new) in (
        ("scikit-learn", map(by_scikit_learn, (60, 70))),
        ("prefect-stratify", ours),
    ):
        marked = moved(old, new)
        strips.append((f"{tool} on Monday: 60 rows", old, (), range(60)))
        strips.append(
            (f"On Tuesday, with ten more: {len(marked)} rows moved", new, marked, range(70))
        )
    return picture(strips, "changed its part")


def groups():
    customers = np.repeat(np.arange(12), [3, 5, 4, 2, 6, 4, 3, 5, 4, 6, 3, 5])
    rows = pd.DataFrame({"row": range(50), "customer": customers, "y": np.arange(50) % 2})
    strips = []
    for caption, key in (("Without a key", None), ('With key="customer"', "customer")):
        parts = pd.Series(parts_of(ps.split(rows, by="y", key=key)))
        torn = set(np.flatnonzero(parts.groupby(customers).transform("nunique") > 1))
        strips.append((caption, list(parts), torn, rows.row + customers))
    return picture(strips, "its customer is in both parts")


def rolling():
    rows = pd.DataFrame({"day": range(60), "y": 0})
    options = {"by": "y", "key": "day", "time": "day", "sizes": "train=0.8,valid=0.2,test=10d"}
    rows["day"] = pd.Timestamp("2025-01-01") + pd.to_timedelta(rows.day, "D")
    strips, split, before = [], None, []
    for count in (50, 55, 60):
        split = ps.split(rows[:count], previous=split, **options)
        strips.append(
            (f"After {count} days", parts := parts_of(split), moved(before, parts), range(count))
        )
        before = parts
    return picture(strips, "aged out of test")


PICTURES = {"growing.svg": growing, "groups.svg": groups, "rolling.svg": rolling}
