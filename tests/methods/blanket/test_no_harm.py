"""Where its networks or its selection cannot be trusted, `blanket` does what ERM does."""

from dataclasses import replace

import numpy as np
import pytest

from covshift.methods import Blanket, Member, Method, Sample, fit_population
from covshift.methods.blanket.evidence import CrossValidation, validation_folds
from covshift.methods.blanket.network import SmallNetwork
from covshift.methods.blanket.predictors import Committee, Guarded
from covshift.methods.fit import Always
from covshift.methods.models.linear import Linear


def both(sample, model="mlp"):
    methods = Blanket(steps=200), Method(steps=200)
    return fit_population([Member(method, sample, 1000) for method in methods], model)


def rmse(fit, x, y):
    return np.mean((fit.predict(x) - y) ** 2) ** 0.5


def patients(seed):
    """Two columns identify each of 20 patients, whose own levels no column explains."""
    rng, patient = np.random.default_rng(seed), np.arange(300) // 15
    x = np.column_stack([rng.normal(size=(20, 2))[patient], rng.normal(size=300)])
    y = x[:, 0] + x[:, 2] + rng.normal(size=20)[patient] + rng.normal(scale=0.05, size=300)
    return x, y, patient


def sites(signs, seed=1000):
    """Column 0 causes the outcome, and column 1 follows it with each site's sign."""
    rng, envs = np.random.default_rng(seed), np.arange(300) % len(signs)
    cause, blur, noise = rng.normal(size=(3, 300))
    outcome = cause + cause**2
    x = np.column_stack([cause, np.array(signs)[envs] * outcome + 0.5 * blur])
    return Sample(x, outcome + 0.2 * noise, envs=envs)


@pytest.mark.parametrize("told", ["envs", "blocks", None])
def test_networks_that_recognise_patients_do_not_explode_on_new_ones(told):
    x, y, patient = patients(1000)
    ours, erm = both(Sample(x, y, **({told: patient} if told else {})))
    x, y, _ = patients(1001)
    assert rmse(ours, x, y) < 1.15 * rmse(erm, x, y)


def test_separable_classes_do_not_make_it_more_certain_than_erm_allows():
    rng = np.random.default_rng(1000)
    x, new = rng.normal(size=(2, 300, 2))
    ours, erm = both(Sample(x, (x.sum(axis=1) > 0).astype(int), 2))
    y = (new.sum(axis=1) > 0.15).astype(int)  # the boundary has moved a little
    losses = [-np.log(fit.predict(new)[np.arange(300), y]) for fit in (ours, erm)]
    assert (losses[0] - losses[1]).max() <= np.log(2) + 1e-9
    assert losses[0].mean() < 1.15 * losses[1].mean()


def test_far_beyond_the_training_range_it_predicts_as_erm_does():
    x = np.random.default_rng(1000).normal(size=(200, 2))
    ours, erm = both(Sample(x, 2 * x[:, 0] ** 2 + x[:, 1]))
    wild = np.array([[-100.0, 0], [0, 1e9]])
    np.testing.assert_allclose(ours.predict(wild), erm.predict(wild), rtol=1e-3)
    assert rmse(ours, x, 2 * x[:, 0] ** 2 + x[:, 1]) < rmse(erm, x, 2 * x[:, 0] ** 2 + x[:, 1]) / 2


@pytest.mark.parametrize("model", ["linear", "trees"])
def test_columns_that_help_the_model_in_held_out_environments_stay(model):
    sample = sites([1, 1, 1])
    ours, erm = both(sample, model)
    np.testing.assert_allclose(ours.predict(sample.x), erm.predict(sample.x), atol=1e-5)
    assert both(replace(sample, envs=None), model)[0].selected.tolist() == [True, False]


@pytest.mark.parametrize("selected", [[True, False], [False, False]])
def test_columns_that_mislead_in_held_out_environments_go(selected):
    sample, selected = sites([1, -1]), np.array(selected)
    validation = CrossValidation(
        Method().on(Linear()), sample, validation_folds(sample, 1000), 1000
    )
    np.testing.assert_array_equal(validation.columns(selected), selected)


@pytest.mark.parametrize("kind", ["envs", "blocks"])
def test_folds_keep_dependent_rows_together(kind):
    x, y, patient = patients(1000)
    folds = validation_folds(Sample(x, y, **{kind: patient}), 1000)
    assert len(folds) >= 3
    assert not any(set(patient[fold.train]) & set(patient[fold.held_out]) for fold in folds)


@pytest.mark.parametrize(
    ("votes", "expected"), [([5, 5, 5, 5], 5), ([-40, -5, 15, 90], 1), ([1.4, 1.5, 1.5, 1.6], 1.5)]
)
def test_a_row_goes_to_erm_where_the_members_disagree(votes, expected):
    members = [[replace(SmallNetwork.empty(), weights=np.array([vote]))] for vote in votes]
    zero, one = np.zeros(1), np.ones(1)
    committee = Committee(members, zero, one, 0, 1, False)
    guarded = Guarded(committee, Always(np.array(1.0)), 1, 0.1, one > 0, zero, one)
    assert guarded(np.full((1, 1), 0.5)) == pytest.approx(expected, abs=0.01)
