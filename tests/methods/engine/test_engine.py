"""The engine computes what a plain loop computes, for every member on its own."""

from dataclasses import replace

import numpy as np
import pytest
import torch

from covshift.benchmark.speed import plain
from covshift.methods import (
    RSW,
    Linear,
    Member,
    Population,
    Sample,
    fit_population,
    get_method,
    get_model,
    predict_all,
)
from covshift.methods.check import toy_sample
from covshift.methods.engine.batches import Feed
from covshift.methods.engine.loop import Schedule, descend
from covshift.methods.engine.losses import loss_for
from covshift.methods.engine.network import Gates, Network
from covshift.methods.engine.shortcuts import (
    MomentStep,
    PixelStep,
    SparseStep,
    linear_step,
    mlp_step,
)
from covshift.methods.engine.step import Step


def population_of(n_classes):
    return Population([toy_sample(n_classes)], [1000], 1, loss_for(n_classes))


def random_network(population, hidden=()):
    return Network.random(population, (population.n_columns, *hidden, population.n_outputs))


def plain_rows(population):
    sample = population.samples[0]
    y = torch.tensor(sample.y).float() if sample.n_classes else population.y[0, 0, 0]
    return population.x[0, 0].T.clone(), y.clone()


def rsw_for(population, model="linear", **params):
    method = RSW(**params).on(get_model(model))
    for name, value in method.per_member().items():
        setattr(method, name, population.tensor([[value]]))
    return method


@pytest.mark.parametrize("penalty", ["mip", "irm"])
@pytest.mark.parametrize(("n_classes", "kind"), [(0, MomentStep), (0, Step), (2, Step), (3, Step)])
def test_linear_rsw_gradients_equal_the_plain_loops(penalty, n_classes, kind):
    population = population_of(n_classes)
    method = rsw_for(population, penalty=penalty, strength=7.0, sparsity=0.3, gate_noise=0.2)
    network = random_network(population)
    mean = torch.tensor([[[[0.01, 0.2, 0.5, 0.9, 1.6]]]])
    network.gates = Gates(mean, method.gate_noise[..., None, None])

    def feed():
        return Feed(population, None, method.environments(population), population.n_rows)

    ours = method.gradients(kind(network, feed()))

    twin = Step(network, feed())  # the same streams, so the same weights and gate noise
    noise = population.rngs("gates")[0].standard_normal(5, np.float32)
    model = plain.GatedLinear(5, n_classes, 7.0, 0.3, 0.2)
    weight, bias = network.layers[0]
    model.load_state_dict(
        {"linear.weight": weight[0, 0], "linear.bias": bias[0, 0, :, 0], "mu": mean.flatten()}
    )
    envs = list(twin.envs[0, 0])
    model.objective(*plain_rows(population), envs, torch.tensor(noise), penalty).backward()
    for got, expected in zip(ours, (model.linear.weight, model.linear.bias, model.mu), strict=True):
        torch.testing.assert_close(got.flatten(), expected.grad.flatten(), rtol=1e-3, atol=1e-4)


@pytest.mark.parametrize("hidden", [(8,), (8, 4)])
@pytest.mark.parametrize("n_classes", [0, 2, 3])
def test_mlp_rsw_gradients_equal_the_plain_loops(n_classes, hidden):
    population = population_of(n_classes)
    method = rsw_for(population, "mlp", penalty="irm", strength=7.0)
    network = random_network(population, hidden)
    model = plain.mlp([5, *hidden, population.y.shape[2]])
    for ours, theirs in zip(network.parameters, model.parameters(), strict=True):
        theirs.data = ours.view_as(theirs).clone()
        ours.requires_grad_()
    step = Step(network, Feed(population, None, method.environments(population), 1000))
    gradients = method.gradients(step)

    x, y = plain_rows(population)
    plain.irm_objective(model(x), y, n_classes, step.envs[0, 0], 7.0).backward()
    for got, expected in zip(gradients, model.parameters(), strict=True):
        torch.testing.assert_close(got.flatten(), expected.grad.flatten(), rtol=1e-3, atol=1e-5)


@pytest.mark.parametrize("quantity", ["risk", "risks", "irm_penalty", "gradients"])
def test_moments_give_what_rows_give(quantity):
    population = population_of(0)
    rng = np.random.default_rng(0)
    weights, envs = (population.tensor(rng.random(s)) for s in ((1, 1, 120), (1, 1, 4, 120)))
    envs[0, 0, 2] = 0
    network = random_network(population)
    rows, moments = (
        kind(network, Feed(population, weights, envs, 120)) for kind in (Step, MomentStep)
    )
    torch.testing.assert_close(getattr(moments, quantity), getattr(rows, quantity))


@pytest.mark.parametrize("n_classes", [0, 2, 3])
def test_sparse_products_give_what_dense_ones_give(n_classes):
    rng = np.random.default_rng(0)
    samples = [toy_sample(n_classes, seed=seed) for seed in range(2)]
    samples = [
        replace(s, x=np.hstack([s.x, np.eye(50)[rng.integers(50, size=120)]])) for s in samples
    ]
    population = Population(samples, [0, 1], 3, loss_for(n_classes))
    outputs = population.y.shape[2]
    weight, bias = (population.tensor(rng.normal(size=(2, 3, outputs, n))) for n in (55, 1))
    directions = population.tensor(rng.normal(size=(2, 3, 4, outputs, 55)))
    results = []
    for kind in (Step, SparseStep):
        feed = Feed(population, None, RSW(n_envs=4).on(Linear()).environments(population), 120)
        assert linear_step(feed) is SparseStep
        step = kind(Network([(weight, bias)]), feed)
        results.append([step.outputs, *step.layer_gradients, *step.hessian_times(directions)])
    torch.testing.assert_close(*results, rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize("penalty", ["mip", "irm"])
@pytest.mark.parametrize("n_classes", [2, 3])
def test_skipping_blank_pixels_changes_no_gradient(n_classes, penalty):
    rng = np.random.default_rng(0)
    images = rng.random((2, 120, 40)) * (rng.random((2, 120, 40)) < 0.1)
    images[:, :30] = images[:, :, :3] = 0
    samples = [Sample(x, np.arange(120) % n_classes, n_classes, image=True) for x in images]
    population = Population(samples, [0, 1], 3, loss_for(n_classes))
    method = rsw_for(population, penalty=penalty, strength=7.0)
    layers = [
        tuple(population.tensor(rng.normal(size=(2, 3, *t.shape[2:]))).requires_grad_() for t in ts)
        for ts in random_network(population, (8, 4)).layers
    ]
    results = []
    for kind in (Step, PixelStep):
        feed = Feed(population, None, method.environments(population), 32)
        assert mlp_step(feed) is PixelStep
        results.append(method.gradients(kind(Network(layers), feed)))
    torch.testing.assert_close(*results, rtol=1e-3, atol=1e-3)


@pytest.mark.parametrize(("n_classes", "hidden"), [(3, (8,)), (2, (8, 4))])
def test_a_step_computes_its_hidden_layers_once(n_classes, hidden):
    population = population_of(n_classes)
    network = random_network(population, hidden)
    network.layers[0][0].requires_grad_()
    step = Step(network, Feed(population, None, None, 1000))
    assert torch.autograd.grad(step.risk.sum(), step.features)[0].any()


def test_the_minibatch_irm_penalty_is_unbiased():
    population = Population([toy_sample(0, rows=4000)], [1000], 1, loss_for(0))
    network = get_method("erm").on(Linear()).train(population)
    feed = Feed(population, None, None, 32)
    estimates = torch.cat([Step(network, feed).irm_penalty for _ in range(1000)])
    # Least squares has no penalty, where the square of a batch's mean would always be positive.
    assert abs(estimates.mean()) < 0.15 * estimates.std()


def test_descend_is_adam():
    ours, theirs = torch.ones(1, 1, 3), torch.ones(1, 1, 3, requires_grad=True)
    target = torch.tensor([0.0, 2.0, -5.0])
    schedule = Schedule(steps=50, rate=0.1, batch_size=1, anneal=False)
    descend([ours], lambda: [2 * (ours - target)], schedule)
    optimiser = torch.optim.Adam([theirs], lr=0.1)
    for _ in range(50):
        optimiser.zero_grad()
        (theirs - target).square().sum().backward()
        optimiser.step()
    torch.testing.assert_close(ours, theirs.detach())


@pytest.mark.parametrize("model", ["linear", "mlp"])
@pytest.mark.parametrize("n_classes", [0, 3])
@pytest.mark.parametrize("name", ["rsw-mip", "rsw-irm", "kmeans-irm", "stg", "mixup", "jtt"])
def test_a_member_does_not_depend_on_its_population(name, n_classes, model):
    rng = np.random.default_rng(0)
    samples = [toy_sample(n_classes, seed=seed) for seed in range(3)]

    def drawn():
        method = get_method(name).set_params(steps=20, batch_size=None if n_classes else 64)
        method = method.on(get_model(model))
        return method.configured({k: v.draw(rng) for k, v in method.full_space(n_classes).items()})

    members = [
        Member(drawn(), sample, seed) for seed, sample in enumerate(samples) for _ in range(3)
    ]
    together = predict_all(fit_population(members, model), samples[0].x)
    alone = predict_all(fit_population(members[4:5], model), samples[0].x)
    np.testing.assert_allclose(alone[0], together[4], atol=2e-3)
    assert not np.allclose(together[1], together[4], atol=2e-3)


@pytest.mark.parametrize("model", ["linear", "mlp"])
@pytest.mark.parametrize("absurd", [{"strength": 1e300}, {"strength": 1e30}, {"rate": 1e6}])
def test_a_diverged_member_is_marked_and_harms_no_other(absurd, model):
    sample = toy_sample(0)
    sample = replace(sample, y=sample.y * 4e5)
    sane = Member(RSW(strength=1.0, steps=150), sample)
    wild = Member(RSW(strength=1.0, steps=150).set_params(**absurd), sample)
    (first, second), (alone,) = fit_population([wild, sane], model), fit_population([sane], model)
    assert first.diverged
    assert not second.diverged
    np.testing.assert_allclose(second.predict(sample.x), alone.predict(sample.x), atol=4e3)


def test_seeds_differ():
    sample = toy_sample(0)
    fits = fit_population([Member(RSW(steps=50), sample, seed) for seed in (0, 1)])
    assert not np.allclose(*predict_all(fits, sample.x))


def test_only_a_method_that_asks_gets_environment_labels():
    seen = []

    class Spy(type(get_method("erm"))):
        def weights(self, population):
            seen.append(population.samples[0].envs)

    class Asking(Spy):
        needs_envs = True

    fit_population([Member(Spy(), toy_sample(0)), Member(Asking(), toy_sample(0))])
    assert [envs is None for envs in seen] == [True, False]


def test_a_lone_fit_takes_one_thread_and_gives_the_rest_back():
    class Counting(type(get_method("erm"))):
        def weights(self, population):
            seen.append(torch.get_num_threads())

    seen = []
    torch.set_num_threads(2)
    fit_population([Member(Counting(), toy_sample(0))])
    seen.append(torch.get_num_threads())
    torch.set_num_threads(1)
    assert seen == [1, 2]


def test_bfloat16_is_recorded_where_it_is_used(monkeypatch):
    sample = toy_sample(2)
    member = Member(RSW(penalty="irm", steps=8), Sample(sample.x, sample.y, 2, image=True))
    fits = []
    for supported in (False, True):
        monkeypatch.setattr(
            "covshift.methods.engine.shortcuts.has_bfloat16", lambda on=supported: on
        )
        fits += fit_population([member], "mlp")
    assert [fit.precision for fit in fits] == ["float32", "bfloat16"]
    np.testing.assert_allclose(*predict_all(fits, sample.x), atol=0.05)


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
@pytest.mark.parametrize("model", ["linear", "mlp"])
@pytest.mark.parametrize("n_classes", [0, 2, 3])
@pytest.mark.parametrize("name", ["rsw-mip", "rsw-irm", "stg", "dwr", "dro", "jtt", "hrm", "irm"])
def test_cuda_agrees_with_the_processor(name, n_classes, model):
    member = Member(get_method(name).set_params(steps=20), toy_sample(n_classes))
    fits = [fit_population([member], model, device)[0] for device in ("cpu", "cuda")]
    np.testing.assert_allclose(*predict_all(fits, member.sample.x), atol=0.02)


@pytest.mark.parametrize("device", ["gpu", "cuda:99", "cuda:x"])
def test_an_absent_device_is_refused(device):
    with pytest.raises(ValueError, match="device"):
        fit_population([], device=device)
