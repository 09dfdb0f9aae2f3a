"""The closed forms agree with scikit-learn's tightest solvers, on awkward columns too."""

import numpy as np
import pytest
from sklearn.linear_model import LinearRegression, LogisticRegression

from covshift.methods import Sample, ShiftClassifier, ShiftRegressor


def awkward(rng, rows):
    """Correlated columns, a copy, a constant and a one-hot block with rare categories."""
    numbers = rng.normal(size=(rows, 4)) @ rng.normal(size=(4, 4)) + 100
    category = np.minimum(rng.geometric(0.5, rows), 9) - 1
    return np.column_stack([numbers, numbers[:, 0], np.ones(rows), np.eye(9)[category]])


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("rows", [12, 300, 3000])
@pytest.mark.parametrize("n_classes", [2, 4])
def test_logistic_regression_reaches_the_optimum(n_classes, rows, seed):
    rng = np.random.default_rng(seed)
    x, weight = awkward(rng, rows), rng.uniform(0.1, 3, rows)
    score = x[:, 0] + 2 * x[:, 8] + seed * rng.normal(size=rows)  # seed 0 is separable
    y = score.argsort().argsort() * n_classes // rows
    inputs = Sample(x, y, n_classes, weight).inputs.astype(float)
    exact = LogisticRegression(solver="newton-cholesky", tol=1e-10).fit(inputs, y, weight)
    ours = ShiftClassifier().fit(x, y, weight)
    np.testing.assert_allclose(ours.predict_proba(x), exact.predict_proba(inputs), atol=0.01)


@pytest.mark.parametrize("columns", [4, 5, 15])
@pytest.mark.parametrize("rows", [3, 300])
def test_least_squares_takes_the_shortest_solution(rows, columns):
    rng = np.random.default_rng(0)
    x, y = awkward(rng, rows)[:, :columns], rng.normal(size=rows)
    sample = Sample(x, y)
    exact = LinearRegression().fit((x - sample.x_mean) / sample.x_scale, y)
    np.testing.assert_allclose(
        ShiftRegressor().fit(x, y).coef_ * sample.x_scale, exact.coef_, atol=1e-6
    )
