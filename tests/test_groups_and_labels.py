import tracemalloc
from itertools import product

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import prefect_stratify as ps
from helpers import SEEDS, moved, parts_of, public, sizes, table, tally

QUARTER = {"train": 0.75, "test": 0.25}


def groups(*counts):
    """One group for each tuple of class counts."""
    rows = [
        (g, y) for g, own in enumerate(counts) for y, count in enumerate(own) for _ in range(count)
    ]
    return pd.DataFrame(rows, columns=["g", "y"])


@pytest.mark.parametrize("seed", SEEDS)
class TestCases:
    def test_a_grid_is_balanced_in_both_columns(self, seed):
        grid = pd.DataFrame(product("abcd", "wxyz"), columns=["row", "column"])
        test = ps.split(grid, by=["row", "column"], sizes=QUARTER, seed=seed)["test"]
        assert (sorted(test.row), sorted(test.column)) == (list("abcd"), list("wxyz"))

    def test_three_labels(self, seed):
        flags = pd.DataFrame(product([0, 1], repeat=3), columns=list("abc"))
        split = ps.split(flags, by=list("abc"), folds=2, seed=seed)
        assert [list(split[part].sum()) for part in split] == [[2, 2, 2]] * 2

    def test_lists_split_as_columns_do(self, seed):
        flags = pd.DataFrame(
            np.random.default_rng(0).random((203, 6)) < 0.2, columns=list("uvwxyz")
        )
        tags = pd.DataFrame({"tags": [list(flags.columns[row]) for row in flags.to_numpy()]})
        assert [] in list(tags.tags)
        by_tags = ps.split(tags, by="tags", folds=4, seed=seed)
        by_flags = ps.split(flags.astype(int), by=list("zyxwvu"), folds=4, seed=seed)
        assert all(list(by_tags.indices(part)) == list(by_flags.indices(part)) for part in by_tags)
        assert np.ptp(sizes(by_tags)) == 1

    def test_pure_groups(self, seed):
        split = ps.split(groups(*[(3, 0), (0, 3)] * 4), by="y", key="g", sizes=QUARTER, seed=seed)
        assert tally(split, "test") == {0: 3, 1: 3}

    def test_sizes_are_in_rows(self, seed):
        assert sizes(ps.split(groups((12,), *[(2,)] * 4), by="y", key="g", seed=seed)) == [16, 4]

    def test_a_perfect_split_is_found_where_greed_fails(self, seed):
        frame = groups((3, 0), (3, 0), (2, 0), (2, 0), (2, 0), (0, 2), (0, 2))
        split = ps.split(frame, by="y", key="g", folds=2, seed=seed)
        assert [tally(split, part) for part in split] == [{0: 6, 1: 2}] * 2

    def test_no_fold_is_empty(self, seed):
        frame = groups((2, 1, 0), (2, 0, 0), (0, 1, 2), (2, 0, 1))
        assert min(sizes(ps.split(frame, by="y", key="g", folds=4, seed=seed))) > 0


def test_values_are_not_joined_as_text():
    frame = pd.DataFrame([("x y", "z"), ("x", "y z")] * 5, columns=["a", "b"])
    assert len(set(ps.split(frame, by=["a", "b"]).strata)) == 2


def test_too_few_groups_gives_both_numbers():
    with pytest.raises(ps.StratifyError, match=r"5 folds .* has 3"):
        ps.split(groups((4,), (4,), (4,)), by="y", key="g", folds=5)


def test_titanic_is_still_a_random_split():
    titanic = pd.read_parquet(public("grouped/titanic.parquet"))
    tests = [
        ps.split(titanic, by="Survived", key="Ticket", seed=seed)["test"] for seed in range(30)
    ]
    assert len({tuple(test.index) for test in tests}) == 30
    assert np.mean([test.Fare.mean() for test in tests]) == pytest.approx(
        titanic.Fare.mean(), rel=0.15
    )


def test_groups_of_every_size_are_tested_at_the_same_rate():
    rng = np.random.default_rng(0)
    size = np.repeat([1, 2, 5, 12, 40], [150, 60, 20, 6, 2])
    frame = pd.DataFrame(
        {"g": np.repeat(np.arange(len(size)), size), "y": rng.integers(0, 3, size.sum())}
    )
    hits = np.zeros(len(size))
    for seed in range(300):
        hits[ps.split(frame, by="y", key="g", seed=seed)["test"].g.unique()] += 1
    assert abs(pd.Series(hits / 300).groupby(size).mean() - 0.2).max() < 0.04


def test_a_long_tail_of_classes_in_one_group_each_is_still_tested():
    y = np.repeat(np.r_[np.zeros(300, int), np.arange(1, 201)], 5)
    split = ps.split(
        pd.DataFrame({"y": y, "g": np.arange(2500) // 5}), by="y", key="g", binning="none"
    )
    assert (sizes(split)[1], (split["test"].y > 0).sum()) == (500, 200)


def test_columns_come_first_and_their_combinations_next():
    frame = table(3000).assign(z=np.arange(3000) % 4)
    split = ps.split(frame, by=["y", "x", "z"], bins={"x": 5})
    assert [target.kind for target in split.report.targets] == ["classes", "bins", "classes"]
    assert all(abs(each.counts["test"] - each.rows / 5) < 1 for each in split.report.strata)
    tested = np.bincount(split.strata[split.indices("test")])
    assert abs(tested - np.bincount(split.strata) / 5).max() < 2


@pytest.mark.parametrize("name", ["emotions", "yeast", "enron", "bibtex"])
def test_public_labels_come_near_the_least_error(name):
    flags = pd.read_parquet(public(f"multilabel/{name}.parquet"))
    split, totals = ps.split(flags, by=list(flags), folds=10), flags.sum().to_numpy()
    error = np.mean([abs(split[part].sum() / totals - 0.1) for part in split])
    assert error <= 1.05 * np.mean(2 * (totals % 10) * (10 - totals % 10) / 100 / totals)
    assert np.ptp(sizes(split)) <= 1


@settings(max_examples=40)
@given(
    st.lists(
        st.tuples(st.integers(0, 25), st.integers(0, 3), st.lists(st.integers(0, 4))), min_size=30
    ),
    st.sampled_from(["y", "tags", ["y", "tags"]]),
    st.sampled_from([{"folds": 3}, {}, {"rare": 2}, {"method": "random"}]),
)
def test_groups_stay_whole_and_keep_their_part(rows, by, options):
    anchors = [(100 + at, 0, [0]) for at in range(3)]
    frame = pd.DataFrame(anchors + rows, columns=["g", "y", "tags"]).rename_axis("id").reset_index()
    earlier = ps.split(frame[:20], by=by, key="g", **options)
    later = ps.split(frame, by=by, key="g", previous=earlier, **options)
    for split in (earlier, later):
        assert pd.Series(parts_of(split)).groupby(frame.g).nunique().max() == 1
        assert split.report.crossing_keys == 0
    assert "rare" in options or min(sizes(earlier)) > 0
    assert len(parts_of(later)) == len(frame) and not moved(parts_of(earlier), parts_of(later))


def test_memory_follows_the_labels_that_are_set(tmp_path, out):
    rows, labels = 150_000, 400
    columns = {f"t{at}": (np.arange(rows) % labels == at).view(np.int8) for at in range(labels)}
    pq.write_table(pa.table({"id": np.arange(rows), **columns}), tmp_path / "t.parquet")
    tracemalloc.start()
    manifest = ps.split_file(tmp_path / "t.parquet", out, by=list(columns), key="id")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert {each.counts["test"] for each in manifest.report.strata} == {75}
    assert peak < rows * labels
