"""An exact property of sd, swad, arl and stablenet, which need no environments."""

from dataclasses import replace

import numpy as np
import pytest
import torch

from covshift.baselines import stablenet, swad
from covshift.methods import MLP, Linear, Member, Sample, fit_population
from covshift.methods.check import toy_sample


def test_sd_shrinks_least_squares(fitted, in_hooks):
    sample = toy_sample(0)
    expected = sample.y_mean + (fitted("erm", sample).predict(sample.x) - sample.y_mean) / 1.5
    solved = fitted("sd", sample, strength=0.5)
    np.testing.assert_allclose(solved.predict(sample.x), expected, atol=1e-5)
    method, step = in_hooks("sd", sample, strength=0.5, steps=300)
    (descended,) = method.on(Linear()).minimise(step.population).fits(step.population)
    np.testing.assert_allclose(descended.predict(sample.x), expected, atol=1e-3)


def test_swad_is_the_mean_of_the_iterates_in_its_valley(monkeypatch):
    iterates = []

    class Watched(swad.SWAD):
        def objective(self, step):
            iterates.append(step.network.layers[-1][0].detach().numpy().copy())
            return step.risk

    monkeypatch.setattr(swad, "valley", lambda losses: np.isin(range(len(losses)), range(10, 30)))
    (fit,) = fit_population([Member(Watched(), toy_sample(2), 1000)], MLP(steps=100))
    expected = np.mean(iterates[21:61], 0)[0, 0]  # a segment has two steps; 0 is the start
    np.testing.assert_allclose(fit.predict.weights[-1], expected, atol=1e-6)


@pytest.mark.parametrize(
    ("losses", "expected"),
    [
        ([5, 3, 1, 1.1, 1.2, 9, 1, 2, 2, 2, 2, 2, 2, 1], range(2, 7)),
        ([5, 1, 1.1, 1.2, 1.3], range(1, 5)),
        ([5, 4, 3, 2, 1], [4]),
        ([1], [0]),
    ],
)
def test_swads_valley_outlasts_a_spike_but_not_a_lasting_rise(losses, expected):
    assert np.flatnonzero(swad.valley(np.array(losses))).tolist() == list(expected)


def test_a_frozen_adversary_makes_arl_weighted_erm(in_hooks):
    sample = replace(toy_sample(2), weight=1 + np.arange(120) % 4)
    method, step = in_hooks("arl", sample, adversary_rate=0.01)
    found = method.gradients(step)
    batch = step.batch
    scores = step.own_network("adversary", torch.cat([batch.x, batch.y], 2), ()).sigmoid()[0]
    weights = (1 + scores / (scores * batch.weight).sum()) / 2
    losses = step.population.loss(step.network.forward(batch.x), batch.y)
    expected = torch.autograd.grad((batch.weight * weights * losses).sum(), step.parameters)
    torch.testing.assert_close(found[:4], expected[:4])
    torch.testing.assert_close(found[4:], [-slope for slope in expected[4:]])  # it ascends


def test_stablenet_cuts_a_dependence_that_is_not_linear(in_hooks):
    x = np.random.default_rng(0).normal(size=(2000, 2))
    x[:, 1] += np.abs(x[:, 0])
    left = {}
    for name, params in [("dwr", {}), ("stablenet", {"strength": 300})]:
        method, step = in_hooks(name, Sample(x, x[:, 0]), **params)
        weights = method.weights(step.population).flatten().numpy()
        covariance = np.cov(np.abs(x[:, 0]), x[:, 1], aweights=weights)
        left[name] = covariance[0, 1] / np.sqrt(covariance.diagonal().prod())
    assert left["dwr"] > 0.45
    assert abs(left["stablenet"]) < 0.2


def test_stablenets_gradient_is_autograds():
    generator = torch.Generator().manual_seed(0)
    z = torch.randn(1, 1, 4, 50, generator=generator)
    share = torch.rand(1, 1, 50, generator=generator).softmax(-1).requires_grad_()
    pairs, mean = 1 - torch.eye(4), z[0, 0] @ share[0, 0]
    (pairs * ((z * share) @ z.mT - mean.outer(mean)).square()).sum().backward()
    torch.testing.assert_close(stablenet.dependence_slopes(z, share.detach(), pairs), share.grad)
