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
from measure import DATA, heading, row, settings, wanted

HOLD_OUTS = [{"train": 0.8, "test": 0.2}, {"train": 0.7, "valid": 0.15, "test": 0.15}]


def error(flags, tests, share=None):
    shares = np.array([flags[test].sum(axis=0) for test in tests]) / flags.sum(axis=0)
    return np.abs(shares - (share or 1 / len(tests))).mean()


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


def hold_outs(folder):
    """5,000 customers of sizes ceil(3 × Pareto(1.16)), in three classes."""
    heading(
        "Hold-outs of heavy-tailed groups: what test gets over 20 seeds",
        "sizes",
        "largest group",
        "rows",
        "error",
        "groups",
        "one-row groups",
        "ten largest, mean",
        "StratifiedGroupKFold: error",
        "its one-row groups",
    )
    for table_seed in (2, 0, 4):
        rng = np.random.default_rng(table_seed)
        sizes = np.ceil(3 * rng.pareto(1.16, 5000)).astype(int)
        groups = np.repeat(np.arange(len(sizes)), sizes)
        frame = pd.DataFrame({"group": groups, "y": rng.integers(0, 3, len(groups))})
        flags, lasts = np.eye(3)[frame.y], np.cumsum(sizes) - 1
        for shares in HOLD_OUTS:
            tests = np.zeros((20, len(frame)), bool)
            for seed, test in enumerate(tests):
                split = ps.split(frame, by="y", key="group", sizes=shares, seed=seed)
                test[split.indices("test")] = True
            chosen, theirs = tests[:, lasts], ["", ""]
            if shares["test"] == 0.2:  # each of five folds is such a hold-out
                fifths = folds(StratifiedGroupKFold(5), frame.y, groups)[0]
                singles = [np.isin(lasts[sizes == 1], fifth).mean() for fifth in fifths]
                theirs = [f"{error(flags, fifths):.5f}", span(singles)]
            row(
                "/".join(f"{share * 100:.0f}" for share in shares.values()),
                f"{sizes.max() / sizes.sum():.0%}",
                span(tests.mean(axis=1)),
                f"{error(flags, tests, shares['test']):.5f}",
                span(chosen.mean(axis=1)),
                span(chosen[:, sizes == 1].mean(axis=1)),
                f"{chosen[:, np.argsort(sizes)[-10:]].mean():.0%}",
                *theirs,
            )


def span(shares):
    return f"{min(shares):.1%} to {max(shares):.1%}"


def groups(folder):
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
        if not wanted(name):
            continue
        flags = np.eye(y.max() + 1)[y]
        runs = [
            folds(ps.StratifiedKFold(5, random_state=seed, binning="none"), y, groups)
            for seed in range(settings.runs)
        ]
        ours = [error(flags, tests) for tests, _ in runs]
        theirs = error(flags, folds(StratifiedGroupKFold(5), y, groups)[0])
        ratios.append(np.mean(ours) / theirs)
        seconds = min(seconds for _, seconds in runs)
        row(
            name,
            f"{np.mean(ours):.5f}",
            f"{max(ours):.5f}",
            f"{theirs:.5f}",
            f"{ratios[-1]:.2f}",
            f"{seconds:.2f} s",
        )
    row("geometric mean", "", "", "", f"{np.exp(np.log(ratios).mean()):.2f}", "")


def labels(folder):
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
        if not wanted(path.stem):
            continue
        flags = pd.read_parquet(path).to_numpy()
        totals = flags.sum(axis=0)
        least = (2 * (totals % 10) * (10 - totals % 10) / 100 / totals).mean()
        runs = [
            folds(ps.StratifiedKFold(10, random_state=seed), flags) for seed in range(settings.runs)
        ]
        ours = np.mean([error(flags, tests) for tests, _ in runs])
        rival = MultilabelStratifiedKFold(10, shuffle=True, random_state=0)
        tests, seconds = min((folds(rival, flags) for _ in runs), key=lambda run: run[1])
        gap = max(np.ptp([len(test) for test in own]) for own, _ in runs)
        row(
            path.stem,
            f"{ours:.5f}",
            f"{least:.5f}",
            f"{abs(ours / least - 1):.1%}",
            f"{error(flags, tests):.5f}",
            f"{gap} against {np.ptp([len(test) for test in tests])}",
            f"{min(own for _, own in runs):.2f} s against {seconds:.2f} s",
        )
