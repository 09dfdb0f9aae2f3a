import numpy as np
import pandas as pd
import pytest
from threadpoolctl import threadpool_limits

from covshift.benchmark.comparison.decomposition import decompose
from covshift.benchmark.comparison.moved import moved_features


def shifted(seed, inputs=0.0, outcome=0.0, scale=1.0, n=1500):
    """A model that ignores a curve in x0. Q moves or widens x0, and adds a constant to y."""
    rng = np.random.default_rng(seed)

    def rows(move, offset, spread):
        x = rng.normal(size=(n, 5))
        x[:, 0] = spread * x[:, 0] + move
        return x, (0.3 * (x[:, 0] ** 2 - 1) + offset + rng.normal(0, 0.5, n)) ** 2

    with threadpool_limits(1):
        return decompose(*rows(0, 0, 1), *rows(inputs, outcome, scale))


@pytest.mark.parametrize("seed", range(1000, 1003))
@pytest.mark.parametrize("change", [{"inputs": 1.2}, {"scale": 1.8}])
def test_a_shift_of_inputs_alone_is_put_down_to_them(seed, change):
    parts = shifted(seed, **change)
    assert parts.reading == "P(x)"
    assert abs(parts.conditional.value) < 0.15 * parts.rise.value


@pytest.mark.parametrize("seed", range(1000, 1003))
def test_a_shift_of_the_outcome_alone_is_put_down_to_it(seed):
    parts = shifted(seed, outcome=1)
    assert parts.reading == "P(y|x)"
    assert parts.conditional.value == pytest.approx(1, abs=3 * parts.conditional.error)
    assert abs(parts.covariate.value) < 0.15


def test_two_shifts_are_both_found_and_add_up():
    parts = shifted(1000, inputs=1.2, outcome=1)
    assert parts.reading == "both"
    assert parts.covariate.value + parts.conditional.value == pytest.approx(parts.rise.value)


def test_no_shift_is_not_made_into_one():
    parts = shifted(1000)
    assert (parts.reading, parts.overlap) == ("no clear rise", pytest.approx(1, abs=0.02))


def test_a_rise_is_not_split_without_shared_inputs():
    parts = shifted(1000, inputs=10)
    assert parts.reading == "new inputs"
    assert np.isnan(parts.conditional.value)


def test_features_are_named_for_any_kind_of_move_and_not_for_chance():
    rng = np.random.default_rng(1000)

    def rows(n, moved):
        return pd.DataFrame(
            {
                **{f"still {i}": rng.normal(size=n) for i in range(20)},
                "names": pd.Categorical.from_codes(rng.integers(900, size=n), list(range(900))),
                "date": np.datetime64("2020-01-01") + rng.integers(300, size=n) + 300 * moved,
                "wider": rng.normal(0, 1 + 2 * moved, n),
                "flag": 1.0 * (rng.random(n) < (0.6 if moved else 0.97)),
                "gaps": np.where(rng.random(n) < 0.4 * moved, np.nan, rng.normal(size=n)),
                "label": pd.Categorical.from_codes(rng.integers(2 + moved, size=n), list("abc")),
            }
        )

    found = moved_features(rows(3000, 0), rows(200, 1))
    assert set(found) == {"date", "wider", "flag", "gaps", "label"}
    assert next(iter(found)) == "date"
