"""An exact property of each method that reads unlabelled target rows."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from scipy.special import softmax

from covshift.methods import Sample
from covshift.methods.check import shifted_sample


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize(("name", "tolerance"), [("importance", 0.04), ("kmm", 0.15)])
def test_weights_are_the_ratio_of_two_gaussians(in_hooks, name, tolerance, weighted):
    x, target = np.random.default_rng(0).normal(size=(2, 4000, 1))
    # These sample weights move the training rows from N(0, 1) to N(-0.3, 1).
    weight, mean = (np.exp(-0.3 * x[:, 0]), -0.3) if weighted else (None, 0)
    method, step = in_hooks(name, Sample(x, x[:, 0], weight=weight, x_target=target + 0.5))
    ratio = np.exp(((x[:, 0] - mean) ** 2 - (x[:, 0] - 0.5) ** 2) / 2)
    found = method.weights(step.population).flatten().numpy()
    assert np.abs(found - ratio).mean() < tolerance


def test_importance_flattens_by_a_power(in_hooks):
    (full, step), (half, _) = (
        in_hooks("importance", shifted_sample(0), flattening=power) for power in (1, 0.5)
    )
    roots = full.weights(step.population).sqrt()
    torch.testing.assert_close(half.weights(step.population), roots / roots.mean())


@pytest.mark.parametrize("name", ["importance", "kmm"])
def test_a_target_far_from_every_row_still_gives_a_fit(fitted, name):
    sample = shifted_sample(2)
    fit = fitted(name, replace(sample, x_target=sample.x_target + 1e4))
    assert np.isfinite(fit.predict(sample.x)).all()


def test_target_coral_is_the_papers_loss(in_hooks):
    method, step = in_hooks("target-coral", shifted_sample(0), strength=1000)
    source, target = step.features[0, 0], step.features_of(step.x_target)[0, 0]
    expected = (source.cov() - target.cov()).square().sum() / (4 * 6**2)
    torch.testing.assert_close(method.objective(step), step.risk + 1000 * expected)
    step.x_target = step.batch.x
    torch.testing.assert_close(method.objective(step), step.risk)


def test_target_danns_body_gets_the_adversarys_gradient_reversed(in_hooks):
    method, step = in_hooks("target-dann", shifted_sample(2), strength=3)
    step.index = 1  # the end of the ramp
    total = method.objective(step) - step.risk
    source, target = (
        step.own_network("adversary", step.features_of(x), ()).sigmoid()
        for x in (step.batch.x, step.x_target)
    )
    plain = -(1 - source).log().mean() - target.log().mean()
    body, adversary = step.network.layers[0][0], step.parameters[-2]
    found, expected = (torch.autograd.grad(value, [body, adversary]) for value in (total, plain))
    torch.testing.assert_close(found, (-3 * np.tanh(5) * expected[0], expected[1]))


@pytest.mark.parametrize("prior", [[0.9, 0.1], [0.1, 0.2, 0.7]])
def test_prior_em_recovers_a_known_prior(fitted, prior):
    rng, classes = np.random.default_rng(0), len(prior)
    y, unseen = rng.integers(classes, size=6000), rng.choice(classes, 6000, p=prior)
    x, target = (2 * np.eye(classes)[c] + rng.normal(size=(6000, classes)) for c in (y, unseen))
    found = fitted("prior-em", Sample(x, y, classes, x_target=target)).predict(target)
    np.testing.assert_allclose(found.mean(0), prior, atol=0.02)
    assert np.abs(found - softmax(2 * target + np.log(prior), axis=1)).mean() < 0.01
