"""Trees follow row weights and any objective, and are LightGBM's own where there is neither."""

import sys
from dataclasses import replace

import lightgbm
import numpy as np
import pytest
import torch

from covshift.datasets import get_task
from covshift.methods import (
    Member,
    Method,
    Network,
    Population,
    Sample,
    Trees,
    Unsupported,
    fit_population,
    get_method,
    predict_all,
)
from covshift.methods.boosted import Categories
from covshift.methods.check import toy_sample
from covshift.methods.engine.batches import Feed
from covshift.methods.engine.environments import given
from covshift.methods.engine.losses import loss_for
from covshift.methods.models.trees import TreeStep, derivatives


def predictions(method, sample, model="trees"):
    return fit_population([Member(get_method(method), sample, 1000)], model)[0].predict(sample.x)


class PlainRisk(Method):
    def objective(self, step):
        return step.risk


def test_erm_is_lightgbm():
    sample = toy_sample(0, rows=400)
    trees = Trees(steps=40, random_splits=False, column_share=1.0)
    theirs = lightgbm.LGBMRegressor(
        n_estimators=40, learning_rate=trees.rate, num_leaves=trees.leaves, n_jobs=1, verbosity=-1
    ).set_params(reg_lambda=trees.leaf_penalty, min_child_samples=trees.leaf_rows)
    expected = theirs.fit(sample.x, sample.y).predict(sample.x)
    np.testing.assert_allclose(predictions("erm", sample, trees), expected, atol=1e-4)


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("n_classes", [0, 2, 3])
def test_the_plain_risk_as_a_custom_objective_is_erm(n_classes, weighted):
    sample = toy_sample(n_classes, rows=300)
    if weighted:
        sample = replace(sample, weight=np.random.default_rng(1000).uniform(0.5, 2, 300))
    trees = Trees(steps=15, random_splits=False, column_share=1.0)
    ours, native = (predictions(method, sample, trees) for method in (PlainRisk, "erm"))
    np.testing.assert_allclose(ours, native, atol=1e-4)


@pytest.mark.parametrize("n_classes", [0, 2, 3])
@pytest.mark.parametrize("strength", [0.1, 1e4])
def test_the_gradient_that_lightgbm_gets_is_autograds(n_classes, strength):
    sample = toy_sample(n_classes)
    population = Population([sample], [1000], 1, loss_for(n_classes))
    values = np.random.default_rng(1000).normal(size=(1, 1, population.n_outputs, 120))
    outputs = population.tensor(values).requires_grad_()
    step = TreeStep(Network([]), Feed(population, None, given(population), 120), current=outputs)
    vrex = get_method("vrex").set_params(strength=torch.tensor([[strength]]))
    gradient, hessian, _ = derivatives(step, vrex.objective)

    plain = torch.tensor(values[0, 0].T, requires_grad=True)
    if n_classes == 0:
        losses = (plain[:, 0] - torch.tensor(sample.targets[0])) ** 2
    else:
        logits = plain if n_classes > 2 else torch.cat([torch.zeros_like(plain), plain], 1)
        losses = torch.nn.functional.cross_entropy(logits, torch.tensor(sample.y), reduction="none")
    risks = torch.stack([losses[sample.envs == env].mean() for env in range(3)])
    (risks.mean() + strength * risks.var(correction=0)).backward()
    ours, theirs = gradient[0, 0].double(), plain.grad.T
    torch.testing.assert_close(ours / ours.norm(), theirs / theirs.norm(), atol=1e-5, rtol=1e-3)
    assert (hessian > 0).all()


@pytest.mark.parametrize("name", ["groupdro", "vrex"])
def test_robust_objectives_help_the_small_environment_of_the_mixture(name):
    rows = get_task("mixture").load(1000).train
    sample = Sample(rows.x, rows.y, envs=rows.envs)
    small = rows.envs == np.bincount(rows.envs).argmin()
    robust, erm = (np.square(predictions(m, sample) - rows.y)[small].mean() for m in (name, "erm"))
    assert robust < 0.8 * erm


@pytest.mark.parametrize("name", ["irm", "vrex", "rsw-mip", "rsw-irm"])
def test_a_huge_strength_does_not_blow_the_trees_up(name):
    sample = toy_sample(0, rows=300)
    method = get_method(name).set_params(strength=1e5)
    assert np.square(predictions(method, sample) - sample.y).mean() < 2 * sample.y.var()


def test_one_hot_blocks_become_native_categories():
    rng = np.random.default_rng(1000)
    code, number = rng.integers(0, 7, 900), rng.normal(size=900)
    x = np.column_stack([np.eye(7)[code][:, 1:], number, number > 0])
    sample = Sample(x, (code % 2) * 2.0, feature_groups=np.array([0] * 6 + [1, 1]))
    categories = Categories.of(sample)
    np.testing.assert_array_equal(categories.inputs(x)[:, categories.positions[0]], code)
    assert np.abs(predictions("erm", sample) - sample.y).mean() < 0.1


@pytest.mark.parametrize("name", ["mixup", "stg", "dro"])
def test_a_method_that_needs_a_network_is_refused_with_the_reason(name):
    with pytest.raises(Unsupported, match="which the model trees does not offer"):
        predictions(name, toy_sample(0))


def test_trials_that_share_a_population_keep_their_own_settings():
    sample, method = toy_sample(2), get_method("groupdro")
    members = [Member(method.on(Trees(steps=20, leaves=n)), sample, 1000) for n in (2, 8)]
    together, alone = (predict_all(fit_population(m), sample.x) for m in (members, members[1:]))
    np.testing.assert_allclose(together[1], alone[0], atol=1e-5)
    assert not np.allclose(*together, atol=1e-3)


@pytest.mark.parametrize("n_classes", [0, 3])
def test_trees_on_no_varying_column_predict_the_mean(n_classes):
    sample = replace(toy_sample(n_classes), x=np.ones((120, 2)))
    np.testing.assert_allclose(predictions("erm", sample), predictions("constant", sample))


def test_a_missing_lightgbm_costs_only_the_trees(monkeypatch):
    monkeypatch.setitem(sys.modules, "lightgbm", None)
    with pytest.raises(OSError, match=r"trees need LightGBM.*libomp"):
        predictions("erm", toy_sample(0))
    assert np.isfinite(predictions("erm", toy_sample(0), "linear")).all()
