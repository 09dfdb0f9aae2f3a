"""Ways to fit a baseline, and to call its hooks on their own."""

import pytest
import torch

from covshift.methods import MLP, Member, Population, Step, fit_population, get_method
from covshift.methods.engine.batches import Feed
from covshift.methods.engine.environments import given
from covshift.methods.engine.losses import loss_for


@pytest.fixture
def fitted():
    def fit(name, sample, model="linear", **params):
        member = Member(get_method(name).set_params(**params), sample, 1000)
        return fit_population([member], model)[0]

    return fit


@pytest.fixture
def in_hooks():
    """A method as its hooks see it, and the first step of a small MLP on all of a sample's rows."""

    def make(name, sample, **params):
        method = get_method(name).set_params(**params).on(MLP(width=6))
        method.set_params(**{k: torch.tensor([[float(v)]]) for k, v in method.per_member().items()})
        population = Population([sample], [1000], 1, loss_for(sample.n_classes))
        network = method.model.start(population).trainable(population)
        return method, Step(network, Feed(population, None, given(population), len(sample.y)))

    return make
