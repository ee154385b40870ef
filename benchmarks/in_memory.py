"""Splits in memory, against scikit-learn."""

import subprocess
import sys
import warnings
from contextlib import ExitStack, contextmanager
from functools import partial

import numpy as np
import pandas as pd
import pyarrow as pa
from sklearn import model_selection as sk

import prefect_stratify as ps
import tables
from measure import heading, ratio, row, scaled, timed, wanted
from prefect_stratify.core.parallel import THREADS


def ours(frame, by="y", **options):
    split = ps.split(frame, by=by, **options)
    return [split.indices(part) for part in split.parts]


def theirs(y):
    return next(sk.StratifiedShuffleSplit(1, test_size=0.2, random_state=0).split(y, y))


def compare(work, our_way, their_way, calls=1):
    if wanted(work):
        ours, theirs = timed(our_way, their_way, calls=calls)
        row(work, f"{ours * 1000:,.2f} ms", f"{theirs * 1000:,.2f} ms", ratio(theirs, ours))


def memory(folder):
    heading("In memory", "work", "ours", "scikit-learn", "speed")
    rng = np.random.default_rng(0)
    ints = pd.DataFrame({"y": tables.skewed(rng, 20, scaled(10_000_000))})
    compare("10M integer labels", lambda: ours(ints), lambda: theirs(ints.y))
    texts = pa.table({"y": tables.names(rng, "class", 20, len(ints))}).to_pandas()
    compare("10M text labels", lambda: ours(texts), lambda: theirs(texts.y))

    rows = scaled(1_000_000)
    many = pd.DataFrame({"y": rng.permutation(rows) % (rows // 20)})
    compare("1M rows, 50,000 classes", lambda: ours(many), lambda: theirs(many.y))
    prices = pd.DataFrame({"y": rng.lognormal(12, 0.6, rows)})
    compare(
        "1M rows, continuous",
        lambda: ours(prices),
        lambda: theirs(pd.qcut(prices.y, 10, labels=False)),
    )
    y = ints.y.to_numpy()[:rows]
    folds = [
        lambda tool=tool: list(tool.StratifiedKFold(5, shuffle=True, random_state=0).split(y, y))
        for tool in (ps, sk)
    ]
    compare("1M rows, five folds", *folds)
    x, few = rng.normal(size=(1000, 10)), rng.integers(0, 3, 1000)
    calls = [
        lambda tool=tool: tool.train_test_split(x, few, stratify=few, random_state=0)
        for tool in (ps, sk)
    ]
    compare("`train_test_split`, 1,000 rows", *calls, calls=100)

    groups = (scaled(20_000) * rng.random(rows) ** 1.5).astype(int)
    with warnings.catch_warnings(action="ignore"):
        compare(
            "1M rows in 20,000 groups, five folds",
            lambda: list(ps.StratifiedKFold(5, random_state=0).split(y, y, groups)),
            lambda: list(
                sk.StratifiedGroupKFold(5, shuffle=True, random_state=0).split(y, y, groups)
            ),
        )
    ints["group"] = (rows * rng.random(len(ints)) ** 1.5).astype(int)
    alone("10M rows in 1M groups, five folds", ints, key="group", folds=5)
    lengths = rng.poisson(3, rows)
    tags = (1000 * rng.random(lengths.sum()) ** 3).astype(np.int32)
    lists = pa.ListArray.from_arrays(np.append(0, lengths.cumsum()).astype(np.int32), tags)
    alone("1M rows, 1,000 sparse labels, ten folds", pa.table({"y": lists}), folds=10)


def alone(work, table, **options):
    if wanted(work):
        (seconds,) = timed(lambda: ours(table, **options))
        row(work, f"{seconds * 1000:,.0f} ms", "not run", "")


def ordered(folder):
    heading("Each user's newest fifth", "work", "ours", "pandas' sort and groupby", "speed")
    rng, users = np.random.default_rng(0), scaled(1_000_000)
    seconds = rng.integers(0, 10**8, 10 * users)
    frame = pd.DataFrame(
        {"user": rng.integers(0, users, len(seconds)), "ts": seconds.astype("datetime64[s]")}
    )

    def with_pandas():
        by_user = frame.sort_values("ts").groupby("user", sort=False)
        newest = by_user.cumcount() >= (0.8 * by_user.ts.transform("size")).round()
        return newest.index[~newest], newest.index[newest]

    work = f"{len(frame):,} rows of {users:,} users"
    compare(work, partial(ours, frame, "user", time="ts", method="ordered"), with_pandas)


def columns(folder):
    heading("Several columns", "work", "ours", "scikit-learn", "speed")
    rng = np.random.default_rng(0)
    for millions in (2, 10):
        rows = scaled(millions * 10**6)
        frame = pd.DataFrame(
            {
                "y": tables.skewed(rng, 20, rows),
                "region": rng.integers(0, 5, rows),
                "month": rng.integers(0, 12, rows),
                "price": rng.lognormal(12, 0.6, rows),
            }
        )
        for by in (["y", "region"], ["y", "region", "month"], ["y", "price"]):
            work = f"{millions}M rows by {', '.join(by)}"
            compare(work, partial(ours, frame, by), partial(on_combined_label, frame, by))


def on_combined_label(frame, by):
    label = 0
    for name in by:
        codes = pd.qcut(frame[name], 10, labels=False) if name == "price" else frame[name]
        label = label * (codes.max() + 1) + codes.to_numpy()
    return theirs(label)


def awkward(folder):
    heading("Awkward shapes", "work", "ours")
    rng = np.random.default_rng(0)

    def show(work, table, **options):
        if wanted(work):
            (seconds,) = timed(partial(ours, table, **options))
            row(work, f"{seconds * 1000:,.1f} ms")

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
