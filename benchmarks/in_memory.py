"""Splits in memory, against scikit-learn."""

import subprocess
import sys
import timeit
import warnings
from contextlib import ExitStack, contextmanager
from functools import partial

import numpy as np
import pandas as pd
import pyarrow as pa
from sklearn import model_selection as sk

import prefect_stratify as ps
import tables
from measure import at_least, heading, row, timed
from prefect_stratify.core.parallel import THREADS


def ours(frame, by="y", **options):
    split = ps.split(frame, by=by, **options)
    return [split.indices(part) for part in split.parts]


def theirs(y):
    return next(sk.StratifiedShuffleSplit(1, test_size=0.2, random_state=0).split(y, y))


def compare(work, target, our_way, their_way, rounds=5):
    ours, theirs = timed(our_way, their_way, rounds=rounds)
    row(
        work, f"{ours * 1000:,.2f} ms", f"{theirs * 1000:,.2f} ms", *at_least(theirs / ours, target)
    )


def run(folder):
    heading("In memory", "work", "ours", "scikit-learn", "speed", "target")
    rng = np.random.default_rng(0)
    ints = pd.DataFrame({"y": tables.skewed(rng, 20, 10_000_000)})
    compare("10M integer labels", 10, lambda: ours(ints), lambda: theirs(ints.y), 3)
    texts = tables.orders(10_000_000).select(["label"]).rename_columns(["y"]).to_pandas()
    compare("10M text labels", 25, lambda: ours(texts), lambda: theirs(texts.y), 3)

    rows = 1_000_000
    many = pd.DataFrame({"y": rng.permutation(rows) % 50_000})
    compare("1M rows, 50,000 classes", 3, lambda: ours(many), lambda: theirs(many.y))
    prices = pd.DataFrame({"y": rng.lognormal(12, 0.6, rows)})
    compare(
        "1M rows, continuous",
        2,
        lambda: ours(prices),
        lambda: theirs(pd.qcut(prices.y, 10, labels=False)),
    )
    y = ints.y.to_numpy()[:rows]
    folds = [
        lambda tool=tool: list(tool.StratifiedKFold(5, shuffle=True, random_state=0).split(y, y))
        for tool in (ps, sk)
    ]
    compare("1M rows, five folds", 2, *folds)
    x, few = rng.normal(size=(1000, 10)), rng.integers(0, 3, 1000)
    calls = [
        lambda tool=tool: tool.train_test_split(x, few, stratify=few, random_state=0)
        for tool in (ps, sk)
    ]
    compare("`train_test_split`, 1,000 rows", 1, *calls, rounds=500)

    groups = (20_000 * rng.random(rows) ** 1.5).astype(int)
    with warnings.catch_warnings(action="ignore"):
        compare(
            "1M rows in 20,000 groups, five folds",
            10,
            lambda: list(ps.StratifiedKFold(5, random_state=0).split(y, y, groups)),
            lambda: list(
                sk.StratifiedGroupKFold(5, shuffle=True, random_state=0).split(y, y, groups)
            ),
            3,
        )
    ints["group"] = (1_000_000 * rng.random(len(ints)) ** 1.5).astype(int)
    alone("10M rows in 1M groups, five folds", ints, key="group", folds=5)
    lengths = rng.poisson(3, rows)
    tags = (1000 * rng.random(lengths.sum()) ** 3).astype(np.int32)
    lists = pa.ListArray.from_arrays(np.append(0, lengths.cumsum()).astype(np.int32), tags)
    alone("1M rows, 1,000 sparse labels, ten folds", pa.table({"y": lists}), folds=10)

    several_columns(rng)
    awkward_shapes(rng)


def alone(work, table, **options):
    (seconds,) = timed(lambda: ours(table, **options), rounds=3)
    row(work, f"{seconds * 1000:,.0f} ms", "not run", "", "seconds")


def best(function):
    return min(timeit.repeat(function, number=1, repeat=5))


def several_columns(rng):
    heading("Several columns, best of five", "work", "ours", "scikit-learn", "speed")
    for rows in (2_000_000, 10_000_000):
        frame = pd.DataFrame(
            {
                "y": tables.skewed(rng, 20, rows),
                "region": rng.integers(0, 5, rows),
                "month": rng.integers(0, 12, rows),
                "price": rng.lognormal(12, 0.6, rows),
            }
        )
        for by in (["y", "region"], ["y", "region", "month"], ["y", "price"]):
            own = best(partial(ours, frame, by))
            other = best(partial(on_combined_label, frame, by))
            work = f"{rows // 10**6}M rows by {', '.join(by)}"
            row(work, f"{own * 1000:,.0f} ms", f"{other * 1000:,.0f} ms", f"{other / own:.2f}×")


def on_combined_label(frame, by):
    label = 0
    for name in by:
        codes = pd.qcut(frame[name], 10, labels=False) if name == "price" else frame[name]
        label = label * (codes.max() + 1) + codes.to_numpy()
    return theirs(label)


def awkward_shapes(rng):
    heading("Awkward shapes, best of five", "work", "ours")

    def show(work, table, **options):
        row(work, f"{best(partial(ours, table, **options)) * 1000:,.1f} ms")

    prices = pd.DataFrame({"y": rng.lognormal(12, 0.6, 100_000)})
    show("100,000 rows in 250 folds and 10,000 bins", prices, bins=10_000, folds=250)

    small = pd.DataFrame(
        {"id": range(155), "y": rng.integers(0, 5, 155), "z": rng.integers(0, 12, 155)}
    )
    options = {"by": ["y", "z"], "key": "id"}
    # Without some of test's rows, no choice for the new ones reaches the shares.
    earlier = ps.split(small[:150], **options)
    small = small.drop(earlier.indices("test")[:8])
    show("two columns on a history of 150 rows", small, previous=earlier, **options)

    patient = np.repeat(np.arange(600), np.ceil(rng.lognormal(2.3, 0.8, 600)).astype(int))
    diagnosis, site = rng.integers(0, 5, 600), tables.skewed(rng, 12, 600)
    visits = pd.DataFrame({"patient": patient, "y": diagnosis[patient], "site": site[patient]})
    options = {"by": ["y", "site"], "key": "patient", "folds": 5}
    show("600 patients in five folds by two columns", visits, **options)
    with busy_cores():
        show("the same, with every core busy", visits, **options)


@contextmanager
def busy_cores():
    with ExitStack() as stack:
        for _ in range(THREADS):
            spinner = stack.enter_context(
                subprocess.Popen([sys.executable, "-c", "while True: pass"])
            )
            stack.callback(spinner.kill)
        yield
