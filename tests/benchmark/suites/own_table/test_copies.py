import numpy as np
import pandas as pd
import pytest

from covshift.benchmark.suites.own_table.copies import find_copies, join_blocks


def few_values(kind, rng, n=2000):
    """Independent rows, many of which agree by chance."""
    town = rng.integers(60, size=n)
    columns = {
        "flags": rng.integers(2, size=(n, 8)),
        "levels": rng.integers(5, size=(n, 6)),
        "related flags": rng.normal(size=(n, 1)) + 0.4 * rng.normal(size=(n, 12)) > 0.8,
        "sparse": rng.exponential(size=(n, 4)) * (rng.random((n, 4)) < 0.1),
        "facts of a town": rng.normal(size=(60, 5))[town],
        "one rounded number": rng.normal(size=(n, 1)).round(2),
    }
    return pd.DataFrame(columns[kind]), 1 * (rng.random(n) < 0.3)


@pytest.mark.parametrize("seed", range(1000, 1003))
@pytest.mark.parametrize(
    "kind", ["flags", "levels", "related flags", "sparse", "facts of a town", "one rounded number"]
)
def test_rows_that_agree_by_chance_are_no_copies(kind, seed):
    assert find_copies(*few_values(kind, np.random.default_rng(seed))) is None


@pytest.mark.parametrize("kind", ["levels", "sparse"])
def test_copies_are_found_among_rows_that_agree_by_chance(kind):
    features, y = few_values(kind, np.random.default_rng(1000), n=500)
    copies = find_copies(pd.concat([features, features[:300]]), np.r_[y, y[:300]])
    distinctive = features[:300].any(axis=1)
    assert np.mean((copies[500:] == copies[:300])[distinctive]) > 0.9
    assert np.bincount(copies).max() <= 6


def test_a_single_copy_is_found_and_a_row_with_another_target_or_order_is_none():
    features = pd.DataFrame(np.random.default_rng(1000).normal(size=(50, 2)), columns=["a", "b"])
    features["kind"], y = pd.Categorical(["x", None] * 25), np.arange(50.0)
    features.iloc[[11, 13, 15]], y[[11, 15]] = features.iloc[[1] * 3], 1
    features.loc[15, ["a", "b"]] = features.loc[1, ["b", "a"]].to_numpy()
    assert np.flatnonzero(find_copies(features, y) != np.arange(50)).tolist() == [11]


def test_a_copy_joins_the_groups_of_its_rows():
    blocks = join_blocks(np.array([0, 1, 1, 3, 4]), np.array([0, 0, 1, 1, 2]))
    assert pd.factorize(blocks)[0].tolist() == [0, 0, 0, 0, 1]
