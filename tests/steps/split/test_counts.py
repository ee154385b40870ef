"""The counting rules for classes."""

import math
from collections import Counter
from fractions import Fraction
from itertools import combinations, product

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import prefect_stratify as ps
from helpers import SEEDS, classes, sizes, tally

THREE = {"train": 0.7, "valid": 0.15, "test": 0.15}


def many(count, size, stem="c"):
    return {f"{stem}{at}": size for at in range(count)}


def two(test):
    return {"train": 1 - test, "test": test}


@pytest.mark.parametrize("seed", SEEDS)
class TestCases:
    def test_a_class_of_one_goes_to_train_and_is_reported(self, seed):
        split = ps.split(classes(a=5, b=4, c=1), by="y", seed=seed)
        assert tally(split, "test") == {"a": 1, "b": 1}
        assert [(each.name, each.parts) for each in split.report.absent] == [("c", ["test"])]
        assert split.report.passed and "absent from test: 'c'" in split.report.notes[0]

    def test_a_rare_class_reaches_every_part(self, seed):
        split = ps.split(classes(a=16, b=4), by="y", sizes=THREE, seed=seed)
        assert sizes(split) == [14, 3, 3]
        assert [tally(split, part)["b"] for part in split] == [2, 1, 1]
        split = ps.split(classes(a=47, b=3), by="y", sizes=two(0.1), seed=seed)
        assert tally(split, "test") == {"a": 4, "b": 1}

    def test_five_pairs(self, seed):
        split = ps.split(classes(**many(5, 2)), by="y", seed=seed)
        assert sizes(split) == [8, 2]
        assert len(tally(split, "train")) == 5
        assert [each.parts for each in split.report.absent] == [["test"]] * 3

    def test_a_long_tail_is_tested_at_the_same_rate(self, seed):
        split = ps.split(classes(**many(100, 2, "s"), **many(50, 9, "l")), by="y", seed=seed)
        assert Counter(name[0] for name in split["test"].y) == {"s": 40, "l": 90}

    def test_rare_sends_classes_to_train(self, seed):
        split = ps.split(classes(a=80, **many(20, 1)), by="y", rare=2, seed=seed)
        assert tally(split, "test") == {"a": 16}
        assert split.report.passed

    def test_rounding_is_no_miss(self, seed):
        split = ps.split(classes(a=9, b=2, c=2), by="y", seed=seed)
        assert (tally(split, "test")["a"], sizes(split)[1], split.report.passed) == (2, 3, True)

    def test_part_sizes_are_exact(self, seed):
        assert sizes(ps.split(classes(a=50, b=50), by="y", sizes=THREE, seed=seed)) == [70, 15, 15]
        assert sizes(ps.split(classes(**many(4, 5)), by="y", sizes=two(0.3), seed=seed)) == [14, 6]

    @pytest.mark.parametrize(
        ("rows", "share", "expected"), [(100, 0.07, 7), (100, 0.29, 29), (10, 1 - 0.7, 3)]
    )
    def test_arithmetic_is_exact(self, seed, rows, share, expected):
        assert sizes(ps.split(classes(a=rows), by="y", sizes=two(share), seed=seed))[1] == expected
        assert (
            len(ps.train_test_split(range(rows), test_size=share, random_state=seed)[1]) == expected
        )

    def test_a_count_and_the_rest(self, seed):
        split = ps.split(
            classes(a=60, b=40), by="y", sizes={"train": "rest", "test": 25}, seed=seed
        )
        assert tally(split, "test") == {"a": 15, "b": 10}

    def test_missing_labels_are_a_class(self, seed):
        y = pd.Series(["a"] * 10 + ["b"] * 10 + [None, math.nan] * 5, dtype=object)
        split = ps.split(pd.DataFrame({"y": y}), by="y", seed=seed)
        assert Counter(split["test"].y.fillna("-")) == {"a": 2, "b": 2, "-": 2}

    def test_the_cut_into_files_changes_no_count(self, seed, tmp_path, out):
        classes(a=8, b=2).to_csv(tmp_path / "1.csv", index=False)
        classes(a=7, b=3).to_csv(tmp_path / "2.csv", index=False)
        ps.split_file(tmp_path / "*.csv", out, by="y", seed=seed)
        assert Counter(ps.read_split(out, "test").y) == {"a": 3, "b": 1}


def test_classes_that_train_lacks_are_named_so():
    frame = classes(**{f"c{at}": 1 for at in range(50)}, common=100)
    assert (
        "train lacks 10, which a model then never sees. rare=2"
        in ps.split(frame, by="y").report.warnings[0]
    )
    assert set(ps.split(frame, by="y", rare=2)["test"].y) == {"common"}


def test_counts_that_do_not_add_up_offer_shares():
    with pytest.raises(ps.StratifyError, match=r"train=0\.8 and test=0\.2.*'rest'"):
        ps.split(classes(a=500), by="y", sizes={"train": 80, "test": 20})


def test_text_that_looks_like_an_id_is_refused():
    ids = pd.DataFrame({"y": [f"user-{at}" for at in range(990)] + ["user-0"] * 10})
    with pytest.raises(ps.StratifyError, match=r"'user-\d+'.*`key`.*stray text"):
        ps.split(ids, by="y")
    assert sizes(ps.split(ids, by="y", binning="none")) == [800, 200]


def test_numbers_with_stray_text_show_it():
    prices = pd.DataFrame({"y": [str(at / 4) for at in range(999)] + ["on request"]})
    with pytest.raises(ps.StratifyError, match=r"stray text.*'on request'"):
        ps.split(prices, by="y")
    assert sizes(ps.split(prices, by="y", binning="none")) == [800, 200]


def near(count, due):
    return math.floor(due) <= count <= math.ceil(due)


def follows_rule_one(table, shares):
    groups = [[row] for row in table] + [table]
    groups += [[row for row in table if sum(row) == size] for size in set(map(sum, table))]
    return all(
        near(sum(row[part] for row in group), sum(map(sum, group)) * share)
        for group in groups
        for part, share in enumerate(shares)
    )


def score(table, shares):
    """Rules 2 to 4, in order. Lower is better."""
    rows = [*table, [sum(column) for column in zip(*table, strict=True)]]
    return (
        sum(not row[shares.index(max(shares))] for row in table),
        sum(not count for row in table for count in row),
        sum(
            (count - sum(row) * share) ** 2
            for row in rows
            for count, share in zip(row, shares, strict=True)
        ),
    )


def roundings(size, shares):
    floors = [math.floor(size * share) for share in shares]
    for ups in combinations(range(len(shares)), size - sum(floors)):
        yield [floor + (part in ups) for part, floor in enumerate(floors)]


def split_table(class_sizes, weights, seed):
    y = np.repeat(np.arange(len(class_sizes)), class_sizes)
    parts = {f"p{at}": weight / sum(weights) for at, weight in enumerate(weights)}
    split = ps.split(pd.DataFrame({"y": y}), by="y", sizes=parts, seed=seed, binning="none")
    assert sorted(np.concatenate([split.indices(part) for part in split])) == list(range(len(y)))
    counts = [np.bincount(y[split.indices(part)], minlength=len(class_sizes)) for part in split]
    return np.transpose(counts).tolist(), [Fraction(weight, sum(weights)) for weight in weights]


@settings(max_examples=300)
@given(
    st.lists(st.integers(1, 13), min_size=1, max_size=4).filter(lambda sizes: sum(sizes) >= 4),
    st.lists(st.integers(1, 9), min_size=2, max_size=4),
    st.integers(0, 2**40),
)
def test_counts_are_the_best_that_brute_force_finds(class_sizes, weights, seed):
    table, shares = split_table(class_sizes, weights, seed)
    every = product(*(roundings(size, shares) for size in class_sizes))
    assert follows_rule_one(table, shares)
    assert score(table, shares) == min(
        score(t, shares) for t in every if follows_rule_one(t, shares)
    )


@given(
    st.lists(st.integers(1, 60), min_size=12, max_size=80),
    st.lists(st.integers(1, 40), min_size=2, max_size=12),
    st.integers(0, 2**40),
)
def test_rule_one_holds_for_many_classes_and_parts(class_sizes, weights, seed):
    assert follows_rule_one(*split_table(class_sizes, weights, seed))
