"""A linear model solves a convex objective outright."""

import numpy as np
import pytest
from scipy.optimize import minimize

from covshift.baselines.cvar_dro import CvarDro
from covshift.methods import Member, Sample, fit_population, get_method
from covshift.methods.check import toy_sample


def skewed(seed):
    """Correlated columns, a copy of one, and noise under which the tail's fit is not ERM's."""
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(300, 3)) @ rng.normal(size=(3, 3))
    y = x @ [1, -1, 0.5] + rng.exponential(size=300) * (1 + (x[:, 0] > 0))
    return Sample(np.column_stack([x, x[:, 0]]), y)


def worst_fifth(errors):
    return np.sort(errors**2)[-60:].mean()


@pytest.mark.parametrize("seed", range(1000, 1003))
def test_cvar_reaches_the_optimum(seed):
    sample = skewed(seed)
    design = np.column_stack([sample.x[:, :3], np.ones(300)])
    start = np.linalg.lstsq(design, sample.y)[0]
    best = minimize(lambda b: worst_fifth(design @ b - sample.y), start, method="Nelder-Mead")
    (fit,) = fit_population([Member(get_method("cvar-dro"), sample, seed)])
    assert worst_fifth(fit.predict(sample.x) - sample.y) < 1.002 * best.fun
    assert best.fun < 0.95 * worst_fifth(design @ start - sample.y)


def test_trials_are_solved_each_for_its_own_setting():
    sample = skewed(1000)
    members = [Member(get_method("chi2-dro").configured({"radius": r}), sample) for r in (0.01, 5)]
    together = [fit.predict(sample.x) for fit in fit_population(members)]
    for member, predictions in zip(members, together, strict=True):
        np.testing.assert_array_equal(fit_population([member])[0].predict(sample.x), predictions)
    assert np.abs(together[0] - together[1]).mean() > 0.1


def test_a_subclass_that_changes_a_hook_is_not_taken_for_convex():
    steps = []

    class Watched(CvarDro):
        def transform(self, step, batch):
            steps.append(step.index)
            return batch

    fit_population([Member(Watched(steps=7), toy_sample(0))])
    assert steps[:7] == list(range(7))
