"""Over seeds, a row's chance of a part follows from nothing but the part's share."""

from itertools import product

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import prefect_stratify as ps

UNITS = 150
SIZES = np.array([1, 2, 4])


def in_test(table, seeds, **options):
    """For each seed, whether each row is in test."""
    hits = np.zeros((seeds, len(table)), bool)
    for seed in range(seeds):
        hits[seed, ps.split(table, seed=seed, **options).indices("test")] = True
    return hits


def by_fifth(rates):
    return rates.reshape(5, -1).mean(axis=1)


def units():
    """Rows with every kind of target. The order of their ids is not that of their positions."""
    rng = np.random.default_rng(0)
    columns = {
        "id": rng.permutation(UNITS),
        "y": rng.permutation(np.repeat(list("abc"), [75, 50, 25])),
        "z": rng.choice(list("pqrs"), UNITS),
        "x": rng.random(UNITS),
        "tags": [np.flatnonzero(row) for row in rng.random((UNITS, 6)) < 0.3],
    }
    return pa.table(columns)


TARGETS = {
    "classes": {"by": "y"},
    "bins": {"by": "x", "bins": 3},
    "columns": {"by": ["y", "z"]},
    "labels": {"by": "tags"},
    "floor": {"by": "y", "method": "floor"},
    "random": {"by": "y", "method": "random"},
}
# How rows are known, and whether each id has several rows, which these options keep together.
IDENTITIES = {
    "no key": ({}, False),
    "key": ({"key": "id"}, False),
    "groups": ({"key": "id"}, True),
    "together": ({"together": "id"}, True),
    "copies": ({"duplicates": "together"}, True),
}
CASES = [
    (target, identity, history)
    for target, identity, history in product(TARGETS, IDENTITIES, ["fresh", "on a history"])
    if not (target == "floor" and IDENTITIES[identity][0])  # it takes neither keys nor groups
]


@pytest.mark.parametrize(("target", "identity", "history"), CASES)
def test_chance_is_independent_of_position_key_order_and_group_size(target, identity, history):
    known_by, grouped = IDENTITIES[identity]
    options, frame, seeds = TARGETS[target] | known_by, units(), 40
    sizes = SIZES[np.arange(UNITS) % len(SIZES)] if grouped else np.ones(UNITS, int)
    table, firsts = frame.take(np.repeat(np.arange(UNITS), sizes)), np.cumsum(sizes) - sizes

    hits = np.zeros(len(table))
    for seed in range(seeds):
        earlier = None
        if history != "fresh":
            earlier = ps.split(table[: firsts[UNITS * 2 // 5]], seed=seed, **options)
        hits[ps.split(table, seed=seed, previous=earlier, **options).indices("test")] += 1
    rates = hits[firsts] / seeds

    # Four standard errors of a fifth's rate, were its units drawn independently.
    fair = pytest.approx(0.2, abs=4 * np.sqrt(0.2 * 0.8 / (seeds * UNITS / 5)))
    assert list(by_fifth(rates)) == [fair] * 5
    assert list(by_fifth(rates[np.argsort(frame["id"])])) == [fair] * 5
    assert all(rates[sizes == size].mean() == fair for size in set(sizes))


@pytest.mark.parametrize("kind", ["columns", "labels"])
def test_the_end_of_a_file_is_tested_as_often_as_its_start(kind):
    rng = np.random.default_rng(0)
    if kind == "columns":
        columns = {f"c{count}": rng.integers(0, count, 300) for count in (3, 4, 5)}
    else:
        columns = {f"l{at}": rng.random(300) < 0.3 for at in range(6)}
    rates = in_test(pa.table(columns), 100, by=list(columns)).mean(axis=0)
    assert abs(by_fifth(rates) - 0.2).max() <= 0.02


@pytest.mark.parametrize("others", [[10] * 9, [9] * 10, [3] * 30], ids=["tens", "nines", "threes"])
def test_one_row_users_are_tested_like_any_others(others):
    users = np.repeat([f"u{at}" for at in range(10 + len(others))], [1] * 10 + others)
    table = pa.table({"y": ["a", "b"] * 50, "user": users})
    rates = in_test(table, 200, by=["y", "user"]).mean(axis=0)
    assert abs(by_fifth(rates[:10]) - 0.2).max() <= 0.05
    assert abs(by_fifth(rates) - 0.2).max() <= 0.05


def customers(seed):
    rng = np.random.default_rng(seed)
    sizes = np.ceil(3 * rng.pareto(1.16, 5000)).astype(int)
    ids = np.repeat(np.arange(len(sizes)), sizes)
    return pa.table({"id": ids, "y": rng.integers(0, 3, len(ids))}), sizes


@pytest.mark.parametrize("table_seed", [0, 4], ids=["largest has 7%", "largest has 20%"])
def test_one_row_customers_are_not_the_filler(table_seed):
    table, sizes = customers(table_seed)
    hits = in_test(table, 15, by="y", key="id")
    assert abs(hits.mean(axis=1) - 0.2).max() < 0.0005
    of_customers = hits[:, np.cumsum(sizes) - 1]
    assert abs(of_customers[:, sizes == 1].mean(axis=1) - 0.2).max() <= 0.03
    assert abs(of_customers.mean(axis=1) - 0.2).max() <= 0.03


def test_the_largest_customers_are_still_tested():
    table, sizes = customers(2)
    largest = (np.cumsum(sizes) - 1)[np.argsort(-sizes)[:5]]
    rates = in_test(table, 40, by="y", key="id")[:, largest].mean(axis=0)
    assert rates.min() > 0 and rates.mean() == pytest.approx(0.2, abs=0.06)


def test_bands_give_way_to_rows():
    """Beside a giant that only train can hold, test needs half of the other groups."""
    ids = np.r_[np.zeros(300, int), np.arange(1, 201)]
    assert set(in_test(pa.table({"id": ids, "y": ["a"] * 500}), 5, by="y", key="id").sum(1)) == {
        100
    }


def test_chance_is_independent_of_the_order_of_arrival():
    rates, first, last = [], 25, 125
    for seed in range(60):
        y = np.random.default_rng(seed).choice(list("abcde"), last)
        table, split = pa.table({"id": np.arange(last), "y": y}), None
        for rows in range(first, last + 1):
            split = ps.split(table[:rows], by="y", key="id", seed=seed, previous=split)
        assert abs(len(split.indices("test")) - last / 5) < 3
        rates.append(np.isin(np.arange(first, last), split.indices("test")))
    assert abs(np.reshape(rates, (-1, 5)).mean(axis=0) - 0.2).max() <= 0.03


def test_small_groups_that_arrive_one_by_one_are_not_the_filler():
    rng, known, new, hits = np.random.default_rng(0), 1000, 300, []
    sizes = rng.choice([1, 10], known + new)
    ids, ends = np.repeat(np.arange(len(sizes)), sizes), np.cumsum(sizes)
    table = pa.table({"id": ids, "y": rng.integers(0, 3, len(sizes))[ids]})
    for seed in range(2):
        split = None
        for end in ends[known - 1 :]:
            split = ps.split(table[:end], by="y", key="id", seed=seed, previous=split)
        hits.append(np.isin(ends - 1, split.indices("test")))
    assert np.mean(hits, axis=0)[known:][sizes[known:] == 1].mean() < 0.32


@pytest.mark.parametrize("by", [["y", "z"], ["y", "x"], ["flag", "other"]])
def test_a_large_table_is_as_fair(by):
    rng, rows = np.random.default_rng(0), 100_000
    frame = pd.DataFrame(
        rng.integers(0, [7, 30, 2, 2], (rows, 4)), columns=["y", "z", "flag", "other"]
    )
    rates = in_test(frame.assign(x=rng.random(rows)), 5, by=by)
    assert abs(by_fifth(rates.mean(axis=0)) - 0.2).max() < 0.005
    assert (rates[0] & rates[1]).mean() == pytest.approx(0.04, abs=0.003)
