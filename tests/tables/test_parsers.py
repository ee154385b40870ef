"""Options and cells as people type them: understood whole, or refused."""

import tracemalloc
from contextlib import suppress

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import prefect_stratify as ps
from helpers import table

PLACES = pd.DataFrame(
    {
        "id": range(60),
        "y": list("abc") * 20,
        "x": np.arange(60) % 10,
        "city": ["Paris, TX", "Rome", "Paris", "New York", "Rome and more"] * 12,
        "kind": ["<1H OCEAN", "INLAND"] * 30,
        "bad": [True, False, False, False] * 15,
        "Wind speed (m/s)": np.arange(60) / 2,
    }
)


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
@pytest.mark.parametrize(
    ("condition", "query"),
    [
        ("y != 'a' and x > 3", "y != 'a' and x > 3"),
        ("y!=a AND x>3 and x<=8", "y != 'a' and 3 < x <= 8"),
        ("city in ('Paris, TX', 'Rome')", "city in ['Paris, TX', 'Rome']"),
        ("city not in [Rome, New York,]", "city not in ['New York', 'Rome']"),
        ("city == 'Rome and more'", "city == 'Rome and more'"),
        ("kind in ('<1H OCEAN')", "kind == '<1H OCEAN'"),
        ("bad != true", "not bad"),
        ("bad == False", "not bad"),
        ("Wind speed (m/s) > 10", "id > 20"),
        ("`Wind speed (m/s)` > -1e1", "id >= 0"),
        ("'x > 3'\n", "x > 3"),
    ],
)
def test_conditions_are_read_whole(tmp_path, out, suffix, condition, query):
    getattr(PLACES, f"to_{suffix}")(tmp_path / f"t.{suffix}", index=False)
    ps.split_file(tmp_path / f"t.{suffix}", out, by="y", where=condition)
    ids = pd.concat(ps.read_split(out, part) for part in ("train", "test")).id
    assert sorted(ids) == list(PLACES.query(query).id)


@pytest.mark.parametrize(
    "condition",
    [
        "y != a or x > 3",
        "y != a & x > 3",
        "y != a, b",
        "y != 'a' 'b'",
        "y != 'a",
        "y != a and",
        "1 < x < 5",
        "city != Rome and more",
        "y not in (a, b",
        "y is not null",
        "y != not a",
        "y <> a",
    ],
)
def test_what_cannot_be_read_whole_is_an_error(condition):
    with pytest.raises(ps.StratifyError, match="Cannot read the condition"):
        ps.split(PLACES, by="y", where=condition)


@pytest.mark.parametrize("condition", ["kind != inland", "kind not in (Inland, x)"])
def test_a_value_in_another_case_is_offered(condition):
    with pytest.raises(ps.StratifyError, match="has 'INLAND'"):
        ps.split(PLACES, by="y", where=condition)


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ({"by": "y, kind"}, {"by": ["y", "kind"]}),
        ({"by": '["y", "kind"]', "key": "id\n"}, {"by": ["y", "kind"], "key": "id"}),
        ({"by": "x\n", "bins": "[0, 3, inf]"}, {"by": "x", "bins": [0, 3, np.inf]}),
        (
            {"by": "x, id", "bins": "x=0,3,inf; id=4"},
            {"by": ["x", "id"], "bins": {"x": [0, 3, np.inf], "id": 4}},
        ),
        (
            {"by": "y", "sizes": "a = 0.5, b = 0.5\n", "seed": "3\n", "where": ""},
            {"by": "y", "sizes": {"a": 0.5, "b": 0.5}, "seed": 3},
        ),
        ({"by": "y", "method": "random\n"}, {"by": "y", "method": "random"}),
    ],
)
def test_values_as_a_form_gives_them(typed, meant):
    assert ps.split(PLACES, **typed).report == ps.split(PLACES, **meant).report


def test_a_column_may_have_a_comma_in_its_name(tmp_path, out):
    PLACES.rename(columns={"city": "y, kind"}).to_csv(tmp_path / "t.csv", index=False)
    assert ps.split_file(tmp_path / "t.csv", out, by="y, kind").report.strata_total == 5


def test_typed_names_repeat_a_version(out):
    assert [ps.split_file(PLACES, out, by="y, kind").version for _ in range(2)] == [1, 1]


def soup(*words):
    return st.lists(st.sampled_from(words) | st.text(max_size=2), max_size=12).map("".join)


NUMBERS = ("0", "1", "9", "0.5", ".", ",", "-", "e", "inf", "nan", " ", "9" * 400)


@settings(max_examples=400)
@given(
    st.one_of(
        st.tuples(
            st.just("where"), soup(*NUMBERS, *"xy'\"`()[]<>=!", " and ", " in ", "not", "null")
        ),
        st.tuples(
            st.just("sizes"), soup(*NUMBERS, *"=;{}[", "a=", "b=", "rest", "30d", "2025-01-01")
        ),
        st.tuples(st.just("bins"), soup(*NUMBERS, *"=;[]{}", "x=", "2025-01-01")),
    )
)
def test_any_option_gives_a_result_or_an_error(option):
    with suppress(ps.StratifyError):
        split = ps.split(table(40), by="x", **dict([option]))
        assert sum(len(split[part]) for part in split) + split.report.left_out == 40


@settings(max_examples=150)
@given(
    st.lists(
        soup(*NUMBERS, *"/:$%()−", "2024", "12", "31", "jan", "pm", "T", "Z", "+01:00", "NA"),
        min_size=2,
    ),
    st.sampled_from(
        [{}, {"binning": "quantile"}, {"binning": "none"}, {"where": "y > 1"}, {"key": "y"}]
    ),
    st.sampled_from([[], [f"{at}.5" for at in range(30)], [f"{at}/1/2024" for at in range(1, 30)]]),
)
def test_any_cells_give_a_result_or_an_error(cells, options, others):
    with suppress(ps.StratifyError):
        split = ps.split(pd.DataFrame({"y": cells + others}), by="y", **options)
        assert sum(each.rows for each in split.report.parts.values()) == split.report.rows


@pytest.mark.parametrize("option", ["where", "sizes", "bins"])
@pytest.mark.parametrize("unit", ["(", "[", "a=", " and x", "'", "1,", " "])
def test_long_nonsense_is_refused_in_little_memory(option, unit):
    tracemalloc.start()
    with pytest.raises(ps.StratifyError):
        ps.SplitSpec(by="y", **{option: unit * 20_000})
    assert tracemalloc.get_traced_memory()[1] < 20e6
    tracemalloc.stop()
