"""What a hook states takes effect, and means the same under every shortcut."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from torch import nn

from covshift.methods import (
    RSW,
    Linear,
    Member,
    Method,
    Network,
    Population,
    ShiftRegressor,
    Step,
    Trees,
    Tuned,
    Uniform,
    Unsupported,
    fit_population,
    get_method,
    predict_all,
    reverse_gradient,
    solve,
    tune,
)
from covshift.methods.check import shifted_sample, toy_sample
from covshift.methods.engine.batches import Feed
from covshift.methods.engine.losses import loss_for
from covshift.methods.engine.network import Gates
from covshift.methods.engine.shortcuts import Bfloat16Step, MomentStep

TOY = toy_sample(0)


def population_of(sample):
    return Population([sample], [1000], 1, loss_for(sample.n_classes))


def predictions(method, model="linear", sample=TOY):
    return fit_population([Member(method, sample, 1000)], model)[0].predict(sample.x)


@pytest.mark.parametrize("penalty", ["mip", "irm"])
@pytest.mark.parametrize(("n_classes", "kind"), [(0, MomentStep), (0, Step), (3, Step)])
def test_linear_rsws_objective_has_its_hand_written_gradient(penalty, n_classes, kind):
    population = population_of(toy_sample(n_classes))
    values = {"strength": 7.0, "sparsity": 0.3, "gate_noise": 0.2}
    method = RSW(penalty=penalty, **{k: torch.tensor([[v]]) for k, v in values.items()}).on(
        Linear()
    )
    gates = Gates(torch.tensor([[[[-0.05, 0.2, 0.5, 0.9, 1.6]]]]), torch.tensor([[[[0.2]]]]))
    network = replace(Network.random(population, (5, population.n_outputs)), gates=gates)
    network = network.trainable(population)
    by_autograd, by_hand = (
        gradients(
            method, kind(network, Feed(population, None, method.environments(population), 120))
        )
        for gradients in (Method.gradients, RSW.gradients)
    )
    torch.testing.assert_close(list(by_hand), list(by_autograd), rtol=1e-3, atol=1e-4)


def test_an_objective_on_top_of_linear_rsw_takes_effect():
    class Shrunk(RSW):
        def objective(self, step):
            return super().objective(step) + 100 * step.outputs.square().mean((2, 3))

    plain, shrunk = (predictions(cls(strength=1, steps=200, rate=0.02)) for cls in (RSW, Shrunk))
    assert shrunk.std() < 0.2 * plain.std()


@pytest.mark.parametrize("model", ["linear", "mlp", "trees"])
@pytest.mark.parametrize("make", [lambda: nn.Parameter(torch.zeros(1)), lambda: nn.Linear(1, 1)])
def test_parameters_in_the_state_are_trained_for_each_member(model, make):
    reached = {}

    class Learning(Method):
        goal: Tuned = tune(0.0, Uniform(0, 1))

        def objective(self, step):
            own = step.state.setdefault("own", make())
            value = own(torch.ones(1)) if callable(own) else own
            reached[self.goal.flatten()[0].item()] = value.item()
            return step.risk + (value - self.goal).square()

    fit_population([Member(Learning(goal=goal, steps=250), TOY) for goal in (0.25, 0.5)], model)
    assert reached == pytest.approx({0.25: 0.25, 0.5: 0.5}, abs=0.03)


@pytest.mark.parametrize("model", ["linear", "trees"])
def test_an_own_network_behind_a_reversed_gradient_climbs(model):
    seen = []

    class Climbing(Method):
        def objective(self, step):
            score = step.own_network("a", step.batch.x, [4, 1]).sigmoid().mean((2, 3))
            seen.append(score.item())
            return step.risk + reverse_gradient(score)

    predictions(Climbing(steps=100), model)
    assert seen[-1] > seen[0] + 0.1


@pytest.mark.parametrize("batch_size", [32, 120])
@pytest.mark.parametrize("base", [RSW, type(get_method("irm"))])
def test_risks_are_the_means_of_the_losses_under_every_shortcut(base, batch_size):
    class Comparing(base):
        def objective(self, step):
            risks = step.risks
            torch.testing.assert_close(risks, step.per_env(step.losses), rtol=1e-3, atol=1e-4)
            compared.append(step.index)
            return step.mean(risks)

    compared = []
    predictions(Comparing(steps=60, batch_size=batch_size))
    assert compared == list(range(60))


def test_a_closed_form_has_the_populations_type_and_predicts_with_every_digit():
    population = population_of(TOY)
    network = solve(population)
    assert (network.layers[0][0] @ population.x).dtype == torch.float32
    design = np.column_stack([TOY.x, np.ones(120)])
    exact = design @ np.linalg.lstsq(design, TOY.y)[0]
    np.testing.assert_allclose(network.fits(population)[0].predict(TOY.x), exact, atol=1e-10)
    network.layers[0][0].zero_()
    assert np.ptp(network.fits(population)[0].predict(TOY.x)) == 0


@pytest.mark.parametrize("n_classes", [0, 2, 3])
def test_row_gradients_equal_a_loop_over_rows(n_classes):
    population = population_of(toy_sample(n_classes, rows=12))
    network = Network.random(population, (5, 4, population.n_outputs)).trainable(population)
    step = Step(network, Feed(population, None, None, 12))
    for row, loss in enumerate(step.losses.flatten()):
        expected = torch.cat(torch.autograd.grad(loss, network.layers[-1], retain_graph=True), -1)
        torch.testing.assert_close(step.row_gradients[0, 0, :, row], expected.flatten())


def test_a_hold_out_keeps_blocks_whole():
    sample = replace(TOY, blocks=np.arange(120) // 4 * 7)
    held = population_of(sample).hold_out(0.3).view(30, 4)
    assert (held.all(1) == held.any(1)).all() and held.sum() == 36


def test_target_rows_reach_only_a_method_that_asks():
    sample, seen = shifted_sample(0), []

    class Spy(Method):
        def weights(self, population):
            seen.append(population.samples[0].x_target)

    class Asking(Method):
        needs_target = True

        def objective(self, step):
            seen.append(step.x_target[0, 0].T * torch.tensor(sample.x_scale))
            return step.risk

    for method in (Spy(), Asking(steps=1)):
        ShiftRegressor(method).fit(sample.x, sample.y, X_target=sample.x_target)
    rows = seen[-1].numpy() + sample.x_mean
    assert seen[0] is None
    assert np.abs(rows[:, None] - sample.x_target).max(2).min(1).max() < 1e-5
    with pytest.raises(ValueError, match="needs unlabelled target rows"):
        ShiftRegressor(Asking()).fit(sample.x, sample.y)


def test_reading_features_that_a_model_lacks_is_unsupported():
    class Undeclared(Method):
        def objective(self, step):
            return step.risk + step.features.square().mean((2, 3))

    with pytest.raises(Unsupported, match="needs hidden features"):
        predictions(Undeclared(), Trees())


def test_bfloat16_leaves_the_risks_in_float32():
    population = population_of(toy_sample(2))
    network = Network.random(population, (5, 8, 8, 1))
    exact, rounded = (k(network, Feed(population, None, None, 120)) for k in (Step, Bfloat16Step))
    assert rounded.risks.dtype == torch.float32
    assert 0 < (exact.risks - rounded.risks).abs().max() < 5e-4


@pytest.mark.parametrize("model", ["linear", "mlp", "trees"])
def test_keeping_the_history_changes_no_fit(model):
    members = [Member(get_method("groupdro").set_params(steps=60), TOY)]
    (plain,), (kept,) = (fit_population(members, model, history=keep) for keep in (False, True))
    np.testing.assert_array_equal(*predict_all([plain, kept], TOY.x))
    assert not plain.history and kept.history[-1][0] == 60
    np.testing.assert_array_equal(kept.history[-1][1](TOY.x), kept.predict(TOY.x))
    assert not np.allclose(kept.history[0][1](TOY.x), kept.predict(TOY.x))
