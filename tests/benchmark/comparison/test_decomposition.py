import numpy as np
import pandas as pd
import pytest

from covshift.benchmark.comparison.decomposition import RowLosses, chance_of_rise, decompose
from covshift.benchmark.comparison.fitted.histograms import Histograms


def sides(seed, inputs=0.0, outcome=0.0, scale=1.0, n=1500):
    """A model that ignores a curve in x0. Q moves or widens x0, and adds a constant to y."""
    rng = np.random.default_rng(seed)

    def rows(move, offset, spread):
        x = rng.normal(size=(n, 5))
        x[:, 0] = spread * x[:, 0] + move
        loss = (0.3 * (x[:, 0] ** 2 - 1) + offset + rng.normal(0, 0.5, n)) ** 2
        return RowLosses(x, loss, np.ones(n), rng.integers(2**62, size=n))

    return rows(0, 0, 1), rows(inputs, outcome, scale)


def shifted(seed, **change):
    return decompose(*sides(seed, **change))


@pytest.mark.parametrize("seed", range(1000, 1003))
@pytest.mark.parametrize("change", [{"inputs": 1.2}, {"scale": 1.8}])
def test_a_shift_of_inputs_alone_is_put_down_to_them(seed, change):
    parts = shifted(seed, **change)
    assert parts.reading == "P(x)"
    assert abs(parts.conditional.value) < 0.2 * parts.covariate.value


@pytest.mark.parametrize("seed", range(1000, 1003))
def test_a_shift_of_the_outcome_alone_is_put_down_to_it(seed):
    parts = shifted(seed, outcome=1)
    assert parts.reading == "P(y|x)"
    assert parts.conditional.value == pytest.approx(1, abs=3 * parts.conditional.error)
    assert abs(parts.covariate.value) < 0.15


def test_two_shifts_are_both_found_and_add_up():
    p, q = sides(1000, inputs=1.2, outcome=1)
    parts = decompose(p, q)
    assert parts.reading == "both"
    assert parts.covariate.value + parts.conditional.value == pytest.approx(q.mean - p.mean)


@pytest.mark.parametrize("sizes", [(20, 300), (300, 30), (100, 100)])
@pytest.mark.parametrize("repeats", [1, 5])
def test_skewed_losses_seldom_rise_by_chance(sizes, repeats):
    rng = np.random.default_rng(1000)

    def side(n):
        loss = rng.normal(size=n).repeat(repeats) ** 2
        return RowLosses(None, loss, np.ones(len(loss)), np.arange(n).repeat(repeats))

    assert np.mean([chance_of_rise(*map(side, sizes)) < 0.05 for _ in range(400)]) < 0.065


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

    frame = pd.concat([rows(3000, 0), rows(200, 1)], ignore_index=True)
    histograms = Histograms(frame.astype({"label": "category"}))
    found = histograms.moved(*map(histograms.count, np.split(np.arange(3200), [3000])), 0.01)
    assert set(found) == {"date", "wider", "flag", "gaps", "label"}
    assert next(iter(found)) == "date"
