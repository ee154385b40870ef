"""Which rows are drawn: the same ones for a seed, for ever, and each with the same chance."""

import hashlib
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

import prefect_stratify as ps
from helpers import classes, parts_of, published, sizes, table
from prefect_stratify.core.arrays import sort_hashes
from prefect_stratify.core.hashing import GOLDEN, mix
from prefect_stratify.steps.split.allocate.picking import by_draw


def test_the_mix_is_splitmix64():
    """The generator's published first outputs for the seed 0."""
    outputs = mix(np.arange(1, 4, dtype=np.uint64) * GOLDEN)
    assert outputs.tolist() == [0xE220A8397B1DCDAF, 0x6E789E6AA1B965F4, 0x06C45D188009454F]


def golden_table(rows):
    frame = table(rows)
    return frame.assign(
        name="row-" + frame.id.astype(str),
        group=frame.id**2 % 89,
        tags=[[f"t{k}" for k in range(2, 9) if row % k == 0] for row in range(rows)],
    )


GOLDEN_SPLITS = [
    (1000, {"by": "y"}, "5c6f4e236fb5"),
    (1000, {"by": "y", "key": "id", "sizes": "train=0.7,valid=0.15,test=0.15"}, "7348a69cd0c5"),
    (1000, {"by": "y", "key": ["name", "x"]}, "6b5dbd90b5d2"),
    (1000, {"by": "x", "folds": 5}, "f2724368992d"),
    (1000, {"by": "y", "method": "random"}, "864128e1ee4f"),
    (1000, {"by": "y", "key": "group", "folds": 3}, "ccce9d82dabb"),
    (1000, {"by": ["y", "x"]}, "d37ea69afd41"),
    (1000, {"by": "tags", "folds": 4}, "0e1f23d17d3a"),
    (300_000, {"by": "y", "key": "id"}, "cb1b4e227d06"),
]


def digest(split):
    positions = b"/".join(split.indices(part).astype("<i8").tobytes() for part in split)
    return hashlib.sha256(positions).hexdigest()[:12]


@pytest.mark.parametrize(("rows", "options", "expected"), GOLDEN_SPLITS)
def test_a_seed_gives_the_split_that_it_always_has(rows, options, expected):
    frame = golden_table(rows) if rows <= 1000 else table(rows)
    assert digest(ps.split(frame, seed=42, **options)) == expected


def test_so_does_a_split_on_a_history():
    earlier = ps.split(table(700), by="y", seed=42)
    assert digest(ps.split(table(1000), by="y", seed=42, previous=earlier)) == "0ba69f62dfc0"


@given(st.integers(0, 5000), st.integers(1, 64), st.integers(0, 63), st.integers(0, 99))
def test_sort_words_is_a_stable_argsort(rows, bits, shift, seed):
    rng = np.random.default_rng(seed)
    words = rng.integers(0, 2**bits, rows, np.uint64) + (
        rng.integers(0, 2, rows, np.uint64) << shift
    )
    order, ranked = sort_hashes(words)
    assert (order == np.argsort(words, kind="stable")).all() and (ranked == np.sort(words)).all()


def test_counting_picks_the_rows_that_sorting_would():
    rng = np.random.default_rng(0)
    codes, draws = rng.integers(0, 30, 400_000), rng.integers(0, 2**64, 400_000, np.uint64)
    counts = np.array([rng.multinomial(size, [0.7, 0, 0.1, 0.2]) for size in np.bincount(codes)])
    expected = np.repeat(np.tile(np.arange(4), 30), counts.ravel())
    assert (by_draw(codes, counts, draws)[np.lexsort((draws, codes))] == expected).all()


@pytest.mark.parametrize("key", [None, "id"])
def test_every_row_has_the_same_chance(key):
    frame, hits = classes(a=10, b=10, c=5), np.zeros(25)
    for seed in range(1000):
        hits[ps.split(frame, by="y", key=key, seed=seed).indices("test")] += 1
    assert abs(hits / 1000 - 0.2).max() < 0.05


def test_the_seed_breaks_ties_between_classes():
    frame = classes(a=2, b=2, c=2, d=2, e=2)
    tested = pd.concat(ps.split(frame, by="y", seed=seed)["test"].y for seed in range(400))
    assert abs(tested.value_counts() / 400 - 0.4).max() < 0.09


@given(
    st.lists(st.integers(0, 5), min_size=5, max_size=60),
    st.permutations("abcdef"),
    st.integers(0, 99),
)
def test_renaming_classes_or_adding_a_column_changes_nothing(y, names, seed):
    plain = ps.split(pd.DataFrame({"y": y}), by="y", folds=3, seed=seed)
    other = ps.split(pd.DataFrame({"x": 1, "y": [names[c] for c in y]}), by="y", folds=3, seed=seed)
    assert digest(plain) == digest(other)


@pytest.mark.parametrize("by", ["y", "x", "group", ["y", "x"], "tags"])
@pytest.mark.parametrize("key", ["id", "group"])
def test_with_a_key_order_and_files_do_not_matter(by, key, tmp_path, out):
    frame = golden_table(600)
    shuffled = frame.sample(frac=1, random_state=0)
    for at, rows in enumerate([shuffled[:77], shuffled[77:]]):
        rows.to_parquet(tmp_path / f"{at}.parquet")
    ps.split_file(tmp_path / "*.parquet", out, by=by, key=key)
    assert published(out) == parts_of(ps.split(frame, by=by, key=key))


def test_the_order_of_sizes_does_not_matter():
    one = ps.split(table(200), by="y", sizes={"train": 0.6, "valid": 0.2, "test": 0.2})
    other = ps.split(table(200), by="y", sizes={"test": 0.2, "train": 0.6, "valid": 0.2})
    assert other.parts == ["test", "train", "valid"]
    assert parts_of(one) == parts_of(other)


@pytest.mark.parametrize("convert", [pa.table, pl.from_pandas])
def test_the_same_kind_of_table_comes_back(convert):
    given = convert(table(100))
    split = ps.split(given, by="y")
    assert type(split["test"]) is type(given)
    assert list(np.asarray(split["test"]["id"])) == list(ps.split(table(100), by="y")["test"].id)
    assert split.report.passed


def test_pandas_keeps_its_index_and_order_and_later_edits_are_not_seen():
    frame = table(100).set_index(pd.Index([f"r{at % 60}" for at in range(100)], name="row"))
    before = frame.copy()
    split = ps.split(frame, by="y")
    frame.iloc[:, 2] = -1.0
    pd.testing.assert_frame_equal(split["test"], before.iloc[np.sort(split.indices("test"))])


def test_where_keeps_positions_in_the_table():
    split = ps.split(table(100), by="y", where=[("id", ">=", 50), ("y", "in", ["a", "b"])])
    rows = np.concatenate([split.indices(part) for part in split])
    assert sorted(rows) == list(table(100).query("id >= 50 and y != 'c'").id)
    assert (np.delete(split.strata, rows) == -1).all()
    assert sum(sizes(split)) == split.report.rows == 100 - split.report.left_out


def test_a_split_can_be_pickled_for_the_next_run():
    split = ps.split(table(100), by="y")
    for stored in (split, split.history):
        later = ps.split(table(150), by="y", previous=pickle.loads(pickle.dumps(stored)))
        assert parts_of(split).items() <= parts_of(later).items()
