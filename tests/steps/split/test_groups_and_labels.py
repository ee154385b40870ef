import tracemalloc
from itertools import product

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from threadpoolctl import threadpool_info, threadpool_limits

import prefect_stratify as ps
from helpers import SEEDS, moved, parts_of, public, sizes, table, tally
from prefect_stratify.steps.split.optimise.blas import one_thread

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


def test_the_report_gives_each_parts_groups():
    split = ps.split(table(600).assign(g=lambda f: f.id**2 % 211), by="y", key="g")
    assert [part.groups for part in split.report.parts.values()] == [
        split[part].g.nunique() for part in split
    ]
    assert "groups" in str(split.report)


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


@pytest.fixture(scope="module")
def large():
    """Enough rows to be shared out by combination first."""
    rng, rows = np.random.default_rng(0), 120_001
    columns = {
        "id": np.arange(rows),
        "y": (12 * rng.random(rows) ** 3).astype(int),
        "city": np.char.add("c", rng.zipf(2, rows).clip(max=300).astype(str)),
        "x": rng.random(rows),
    }
    return pd.DataFrame(columns | {flag: rng.random(rows) < 0.6 for flag in "abc"})


def worst_miss(split, frame, by):
    """The furthest that a value's count in a fold is from its share, in rows."""
    return max(
        (frame[c].value_counts() / len(split))
        .sub(split[part][c].value_counts(), fill_value=0)
        .abs()
        .max()
        for c, part in product(by, split)
    )


@pytest.mark.parametrize("by", [["y", "city"], ["a", "b", "c"], ["city", "a"]])
def test_a_large_table_is_within_a_row_in_every_column(large, by):
    split = ps.split(large, by=by, folds=3)
    assert worst_miss(split, large, by) < 1 and np.ptp(sizes(split)) == 1


@pytest.mark.parametrize("by", [["y", "city"], ["y", "x"], ["a", "b", "y"]])
def test_in_a_large_table_order_and_names_do_not_matter(large, by):
    other = large.sample(frac=1, random_state=0).assign(y=lambda frame: 11 - frame.y)
    one, two = (ps.split(large, by=by, key="id"), ps.split(other, by=by[::-1], key="id"))
    assert set(one["test"].id) == set(two["test"].id)


def test_a_large_table_is_spread_along_its_values(large):
    tested = np.sort(ps.split(large, by=["y", "x"])["test"].x)
    ranks = np.searchsorted(np.sort(large.x), tested)
    assert abs(ranks - 5 * np.arange(len(tested))).max() < 120  # a draw within bins strays by 200


@pytest.mark.parametrize("lost", [0, 9000])
def test_new_rows_keep_a_large_table_balanced(large, lost):
    """Also where a fold has lost too many of one class for a few loose rows to mend."""
    options = {"by": ["y", "a"], "key": "id", "folds": 2}
    earlier = ps.split(large[:80_000], **options)
    frame = large.drop(earlier["fold_1"].query("y == 0 and a").index[:lost])
    later = ps.split(frame, previous=earlier, **options)
    assert not moved(parts_of(earlier), parts_of(later))
    assert worst_miss(later, frame, options["by"]) < 1


def test_rare_rows_of_a_large_table_count_for_nothing(large):
    split = ps.split(large, by=["y", "city"], rare=20)
    common = large.city.map(large.city.value_counts()) >= 20
    assert not common.all() and common[split["test"].index].all()
    due = large.y[common].value_counts() / 5
    assert (split["test"].y.value_counts() - due).abs().max() < 1


def test_ten_thousand_bins_are_dealt_evenly_to_many_folds():
    x = np.random.default_rng(0).permutation(100_123)
    split = ps.split(pd.DataFrame({"x": x / 2}), by="x", bins=10_000, folds=50)
    assert np.ptp(sizes(split)) == 1
    for part in split:
        assert np.bincount(split.strata[split.indices(part)]).max() == 1
        ranks = np.sort(x[split.indices(part)])
        assert abs(ranks - 50 * np.arange(len(ranks)) - 25).max() < 50


def test_searches_that_overlap_leave_blas_its_threads():
    def threads():
        return {each["num_threads"] for each in threadpool_info() if "numpy" in each["filepath"]}

    with threadpool_limits(2):
        first, second = one_thread(), one_thread()
        first.__enter__(), second.__enter__()
        first.__exit__(None, None, None)
        during = threads()
        second.__exit__(None, None, None)
        if not during:
            pytest.skip("this NumPy brings no BLAS of its own")
        assert (during, threads()) == ({1}, {2})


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
