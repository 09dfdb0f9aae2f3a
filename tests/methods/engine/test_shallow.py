"""The written-out gradient of a shallow network is autograd's."""

from dataclasses import replace

import numpy as np
import pytest
import torch

from covshift.methods import Population
from covshift.methods.check import toy_sample
from covshift.methods.engine.batches import Feed
from covshift.methods.engine.losses import loss_for
from covshift.methods.engine.network import Network
from covshift.methods.engine.shallow import risk_gradients
from covshift.methods.engine.step import Step


@pytest.mark.parametrize("n_classes", [0, 2])
@pytest.mark.parametrize("selects", [False, True])
def test_it_equals_autograd_under_weights_and_a_selection(n_classes, selects):
    rng = np.random.default_rng(1000)
    samples = [toy_sample(n_classes, seed=seed) for seed in (1000, 1001)]
    population = Population(samples, [1000, 1001], 3, loss_for(n_classes))
    selected = torch.from_numpy(rng.random((2, 3, population.n_columns)) < 0.6)
    start = Network.random(population, (population.n_columns, 7, 1))
    network = replace(start, selected=selected if selects else None).trainable(population)
    weights = population.tensor(rng.random((2, 3, population.n_rows)))
    step = Step(network, Feed(population, weights, None, 32))

    expected = torch.autograd.grad(step.risk.sum(), network.parameters)
    for found, wanted in zip(risk_gradients(step), expected, strict=True):
        torch.testing.assert_close(found, wanted, rtol=1e-4, atol=1e-6)


@pytest.mark.parametrize("name", ["x", "y", "weight"])
def test_rows_that_a_written_out_gradient_reads_first_still_suit_autograd(name):
    population = Population([toy_sample(2)], [1000], 1, loss_for(2))
    with torch.inference_mode():
        rows = getattr(population, name)
    scale = torch.ones((), requires_grad=True)
    torch.testing.assert_close(torch.autograd.grad((scale * rows).sum(), scale)[0], rows.sum())
