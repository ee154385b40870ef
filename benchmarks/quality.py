"""How well groups and labels are balanced, against the specialists.

The error is the mean, over classes and folds, of |share of the class in the fold − 1/k|.
"""

import time
import warnings

import numpy as np
import pandas as pd
from iterstrat.ml_stratifiers import MultilabelStratifiedKFold
from sklearn.model_selection import StratifiedGroupKFold

import prefect_stratify as ps
from measure import DATA, heading, row

SEEDS = range(5)


def error(flags, tests):
    shares = np.array([flags[test].sum(axis=0) for test in tests]) / flags.sum(axis=0)
    return np.abs(shares - 1 / len(tests)).mean()


def folds(splitter, y, groups=None):
    start = time.perf_counter()
    with warnings.catch_warnings(action="ignore"):
        tests = [test for _, test in splitter.split(y, y, groups)]
    return tests, time.perf_counter() - start


def grouped_sets():
    for name, by, key in [
        ("ames", "Bldg.Type", "Neighborhood"),
        ("contraception", "use", "district"),
        ("titanic", "Survived", "Ticket"),
    ]:
        if (path := DATA / "grouped" / f"{name}.parquet").exists():
            frame = pd.read_parquet(path)
            yield name, pd.factorize(frame[by])[0], pd.factorize(frame[key])[0]
    for count, classes, spread, purity in [
        (12, 3, 0.5, 1),
        (30, 2, 1.2, 0.3),
        (50, 8, 0.8, 0.3),
        (150, 20, 1, 0.1),
        (1000, 5, 1.5, 0.5),
    ]:
        rng = np.random.default_rng(count)
        sizes = np.ceil(rng.lognormal(3, spread, count)).astype(int)
        mixes = rng.dirichlet(purity * classes / np.arange(1, classes + 1), count)
        y = np.concatenate(
            [rng.choice(classes, size, p=mix) for size, mix in zip(sizes, mixes, strict=True)]
        )
        yield (
            f"{count} groups, {classes} classes",
            pd.factorize(y)[0],
            np.repeat(np.arange(count), sizes),
        )


def run(folder):
    heading(
        "Groups, five folds",
        "set",
        "ours, mean",
        "ours, worst seed",
        "StratifiedGroupKFold",
        "ratio",
        "our time",
    )
    ratios = []
    for name, y, groups in grouped_sets():
        flags = np.eye(y.max() + 1)[y]
        runs = [
            folds(ps.StratifiedKFold(5, random_state=seed, binning="none"), y, groups)
            for seed in SEEDS
        ]
        ours = [error(flags, tests) for tests, _ in runs]
        theirs = error(flags, folds(StratifiedGroupKFold(5), y, groups)[0])
        ratios.append(np.mean(ours) / theirs)
        seconds = np.median([seconds for _, seconds in runs])
        row(
            name,
            f"{np.mean(ours):.5f}",
            f"{max(ours):.5f}",
            f"{theirs:.5f}",
            f"{ratios[-1]:.2f}",
            f"{seconds:.2f} s",
        )
    row("geometric mean", "", "", "", f"{np.exp(np.log(ratios).mean()):.2f}", "")

    heading(
        "Labels, ten folds",
        "set",
        "ours",
        "least possible",
        "above it",
        "iterative-stratification",
        "fold sizes differ by",
        "time",
    )
    for path in sorted((DATA / "multilabel").glob("*.parquet")):
        flags = pd.read_parquet(path).to_numpy()
        totals = flags.sum(axis=0)
        least = (2 * (totals % 10) * (10 - totals % 10) / 100 / totals).mean()
        runs = [folds(ps.StratifiedKFold(10, random_state=seed), flags) for seed in SEEDS[:3]]
        ours = np.mean([error(flags, tests) for tests, _ in runs])
        tests, seconds = folds(MultilabelStratifiedKFold(10, shuffle=True, random_state=0), flags)
        gap = max(np.ptp([len(test) for test in own]) for own, _ in runs)
        row(
            path.stem,
            f"{ours:.5f}",
            f"{least:.5f}",
            f"{abs(ours / least - 1):.1%}",
            f"{error(flags, tests):.5f}",
            f"{gap} against {np.ptp([len(test) for test in tests])}",
            f"{np.median([own for _, own in runs]):.2f} s against {seconds:.2f} s",
        )
