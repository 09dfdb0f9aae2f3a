import json
import os
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.linear_model import LinearRegression
from sklearn.pipeline import make_pipeline

from covshift.datasets.coding import TableCoding
from covshift.datasets.encoder import Encoder


def encoded(train, test=None, **settings):
    encoder = Encoder(**settings).fit(pd.DataFrame(train))
    values = encoder.transform(pd.DataFrame(train if test is None else test))
    return pd.DataFrame(values, columns=encoder.get_feature_names_out())


def test_numbers_are_scaled_by_the_fitted_rows_alone():
    out = encoded({"a": [1.0, 2.0, 3.0]}, {"a": [2.0, 102.0]})
    np.testing.assert_allclose(out["a"], [0, 100 / np.std([1, 2, 3])], rtol=1e-6)


def test_large_offsets_do_not_drown_in_single_precision():
    assert encoded({"a": 1.7e12 + np.arange(5)})["a"].is_unique


@pytest.mark.parametrize(("common", "rare"), [(0, 1), (False, True), (1.0, 2.0), (-1, 1)])
def test_a_rare_indicator_is_not_divided_by_its_deviation(common, rare):
    assert encoded({"a": [common] * 999 + [rare]})["a"].tolist() == [0] * 999 + [1]


@pytest.mark.parametrize("dtype", ["float64", "Float64", "Int64"])
def test_missing_is_not_zero(dtype):
    out = encoded({"a": pd.Series([0, 10, 20, None], dtype=dtype)})
    assert out["a"][3] == out["a"][1] != out["a"][0]
    assert out["a (missing)"].tolist() == [0, 0, 0, 1]


def test_values_missing_or_infinite_only_at_test_time_take_the_median():
    assert encoded({"a": [1, 2, 9]}, {"a": [2, np.nan, np.inf]})["a"].nunique() == 1


@pytest.mark.parametrize("dtype", [object, "str", "category"])
def test_categories_seen_on_one_side_only_work(dtype):
    train, test = pd.Series(["b", "a", None], dtype=dtype), pd.Series(["c", "b", None], dtype=dtype)
    assert encoded({"k": train}, {"k": test}).to_dict("list") == {"k=a": [0] * 3, "k=b": [0, 1, 0]}


def test_categories_that_a_dtype_lists_but_no_fitted_row_holds_get_no_column():
    column = pd.Categorical(["a", "b"], categories=["test only", "b", "a"])
    assert list(encoded({"k": column})) == ["k=a", "k=b"]


def test_many_distinct_strings_give_few_columns():
    values = [f"v{i}" for i in range(100_000)] + ["common"] * 5
    out = encoded({"k": values})
    assert out.sum().to_dict() == {"k=common": 5, "k (other)": 100_000}
    assert encoded({"k": values * 2}, max_categories=10).shape[1] == 10


def test_dates_give_a_trend_and_the_cycles_that_they_cover():
    days = pd.date_range("2020-01-01", periods=60, tz="Europe/Paris").to_series(index=range(60))
    out = encoded({"d": days})
    assert list(out) == ["d", "d (week sin)", "d (week cos)"]
    assert out["d"].is_monotonic_increasing
    np.testing.assert_allclose(out["d (week sin)"][:7], out["d (week sin)"][7:14], atol=1e-6)


def test_groups_join_the_columns_of_one_feature_and_constants_vanish():
    frame = pd.DataFrame(
        {"same": 1, "k": list("abc"), "word": "x", "a": [1, 2, None], "b": range(3)}
    )
    assert Encoder().fit(frame).feature_groups_.tolist() == [0, 0, 0, 1, 1, 2]


def test_columns_are_matched_by_name_and_faults_name_the_column():
    frame = pd.DataFrame({"a": [1, 2, 4], "k": list("xyx")})
    encoder = Encoder().fit(frame)
    np.testing.assert_array_equal(encoder.transform(frame[["k", "a"]]), encoder.transform(frame))
    with pytest.raises(ValueError, match="lacks the column 'k'"):
        encoder.transform(frame[["a"]])
    with pytest.raises(ValueError, match="column 'a' held numbers"):
        encoder.transform(frame.assign(a="text"))
    with pytest.raises(ValueError, match="no feature varies"):
        Encoder().fit(frame[:1])


def test_it_works_in_a_pipeline():
    frame, y = pd.DataFrame({"k": list("abab"), "x": [0, 1, 2, 4]}), [0, 11, 2, 14]
    pipeline = clone(make_pipeline(Encoder(), LinearRegression())).fit(frame, y)
    np.testing.assert_allclose(pipeline.predict(frame), y, atol=1e-3)


def test_columns_do_not_depend_on_the_hash_seed_or_the_row_order():
    script = (
        "import pandas; from covshift.datasets.encoder import Encoder;"
        "frame = pandas.DataFrame({'k': list(set('abcdefgh')) * 2});"
        "print(*Encoder(4).fit(frame).get_feature_names_out())"
    )
    env = os.environ | {"PYTHONHASHSEED": "7"}
    printed = subprocess.check_output([sys.executable, "-c", script], env=env, text=True)
    here = encoded({"k": list("hgfedcba") * 2}, max_categories=4)
    assert printed.strip() == " ".join(here) == "k=a k=b k=c k (other)"


COLUMNS = {
    "normal": lambda rng, n: rng.normal(50, 10, n),
    "skewed": lambda rng, n: rng.lognormal(0, 0.8, n),
    "sparse": lambda rng, n: rng.permutation(np.r_[np.zeros(n - 8), rng.uniform(100, 900, 8)]),
    "counts": lambda rng, n: 1.0 * rng.poisson(2, n),
    "flag": lambda rng, n: 1.0 * (np.arange(n) % 3 == 0),
}


@pytest.mark.parametrize("rows", [20, 3000])
@pytest.mark.parametrize("kind", COLUMNS)
def test_clipping_leaves_an_ordinary_column_as_it_is(kind, rows):
    column = {"a": COLUMNS[kind](np.random.default_rng(1000), rows)}
    pd.testing.assert_frame_equal(encoded(column, clip=True), encoded(column))


@pytest.mark.parametrize("wild", [[9999999], [-1e300], [9999999, 9999999, -999999]])
@pytest.mark.parametrize("rows", [20, 3000])
@pytest.mark.parametrize("kind", COLUMNS)
def test_a_wild_cell_counts_as_missing_in_fitted_and_in_new_rows(kind, rows, wild):
    clean = COLUMNS[kind](np.random.default_rng(1000), rows)
    spoiled, gaps = ({"a": np.r_[clean, ends]} for ends in (wild, np.full(len(wild), np.nan)))
    pd.testing.assert_frame_equal(encoded(spoiled, clip=True), encoded(gaps)[["a"]])
    pd.testing.assert_frame_equal(
        encoded({"a": clean}, spoiled, clip=True), encoded({"a": clean}, gaps)
    )


def test_a_wild_code_that_many_rows_hold_gains_an_indicator():
    out = encoded({"a": np.r_[np.linspace(0, 1, 100), [-999] * 20]}, clip=True)
    assert out["a (missing)"].tolist() == [0] * 100 + [1] * 20


def test_far_values_keep_their_order_and_neither_set_the_scale_nor_grow_without_bound():
    clean = np.random.default_rng(1000).normal(size=200)
    out = encoded({"a": np.r_[clean, 100]}, {"a": [1, 5, 10, 100]}, clip=True)["a"]
    assert out[0] == pytest.approx(1, abs=0.2)
    assert out.is_monotonic_increasing and out.is_unique and out.max() < 7


def test_no_value_of_a_very_long_tail_is_taken_for_wild():
    out = encoded({"a": np.sort(np.random.default_rng(1000).lognormal(0, 3, 5000))}, clip=True)
    assert list(out) == ["a"] and out["a"].is_monotonic_increasing


def test_the_coding_survives_json_and_needs_no_scikit_learn():
    dates = pd.date_range("2020-01-01", periods=4, freq="5D")
    frame = pd.DataFrame({"a": [1, 2, None, 7], "k": list("xyxz"), "d": dates})
    coding = Encoder(clip=True).fit(frame).coding_
    stored = TableCoding.from_dict(json.loads(json.dumps(coding.to_dict(), allow_nan=False)))
    assert stored == coding
    np.testing.assert_array_equal(stored.apply(frame[2:3]), coding.apply(frame)[2:3])
    script = "import sys, covshift.datasets.coding; sys.exit('sklearn' in sys.modules)"
    subprocess.run([sys.executable, "-P", "-c", script], check=True)
