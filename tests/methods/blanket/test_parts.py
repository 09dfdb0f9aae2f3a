"""Exact properties of the search's parts."""

from dataclasses import replace

import numpy as np
import pytest

from covshift.methods.blanket.evidence import best_share
from covshift.methods.blanket.network import SmallNetwork, with_constant
from covshift.methods.blanket.problem import Budget, Problem
from covshift.methods.blanket.screening import concurvity, nonlinearity
from covshift.methods.blanket.search import search
from covshift.methods.blanket.training import WARM_STEPS, train


def problem_of(x, y, binary=False):
    return Problem(with_constant(x), np.arange(x.shape[1] + 1), y, np.ones(len(y)), binary)


def line(columns):
    return SmallNetwork.empty().rewired(np.arange(columns + 1), np.zeros(0, int))


def random_network(rng):
    network = SmallNetwork.empty().rewired(np.array([1, 3]), np.array([2, 3]))
    network = network.grown(rng.random(5) < 0.5, rng)
    return replace(network, weights=rng.normal(size=len(network.weights)))


@pytest.mark.parametrize("seed", range(5))
def test_the_jacobian_matches_finite_differences(seed):
    rng = np.random.default_rng(seed)
    network, x = random_network(rng), with_constant(rng.normal(size=(9, 4)))
    nudges = 1e-7 * np.eye(len(network.weights))
    slopes = [replace(network, weights=network.weights + n)(x) - network(x) for n in nudges]
    np.testing.assert_allclose(network.jacobian(x), np.array(slopes) / 1e-7, atol=1e-4)


@pytest.mark.parametrize("seed", range(5))
def test_opening_more_columns_leaves_the_output_alone(seed):
    rng = np.random.default_rng(seed)
    network, x = random_network(rng), with_constant(rng.normal(size=(9, 4)))
    np.testing.assert_allclose(network.rewired(np.arange(5), np.arange(5))(x), network(x))


@pytest.mark.parametrize("binary", [False, True])
def test_the_loss_matches_refits_without_each_row(binary):
    rng = np.random.default_rng(1000)
    x = rng.normal(size=(150, 3))
    y = x[:, 0] + rng.normal(size=150)
    problem = problem_of(x, 1.0 * (y > 0) if binary else y, binary)
    whole, rows = train(line(3), problem, WARM_STEPS), np.arange(150)
    refits = [train(line(3), problem.on(rows[rows != i]), WARM_STEPS).network for i in rows]
    exact = np.array([refit(problem.x)[i] for i, refit in enumerate(refits)])
    optimism = problem.nats(exact) - problem.nats(whole.network(problem.x))
    assert abs(whole.loss - problem.nats(exact)) < 0.1 * optimism


@pytest.mark.parametrize("columns", [[3, 17], [3, 17, 25]])
def test_screening_finds_a_pure_interaction(columns):
    x = np.random.default_rng(1000).normal(size=(1000, 40))
    scores = nonlinearity(problem_of(x, x[:, columns].prod(axis=1)), SmallNetwork.empty())
    assert sorted(np.argsort(-scores[1:])[: len(columns)]) == columns


def test_screening_finds_inputs_whose_curve_other_columns_carry():
    x = np.random.default_rng(1000).normal(size=(1000, 12))
    x[:, 0] = x[:, 4] ** 2 + x[:, 4] * x[:, 7] - x[:, 1] + 0.2 * x[:, 0]
    scores = concurvity(problem_of(x / x.std(axis=0), x[:, 0]), np.arange(1, 13), 2)
    assert np.flatnonzero(scores[1:]).tolist() == [4, 7]


def test_the_share_follows_clear_evidence_and_splits_evenly_without_it():
    change, noise = np.random.default_rng(1000).normal(size=(2, 500))
    weight = np.ones(500)
    assert best_share(0.8 * change, change, weight) == pytest.approx(0.8)
    assert best_share(-change, change, weight) == 0
    assert best_share(1e3 * noise, change, weight) == pytest.approx(0.5, abs=0.01)
    assert best_share(noise, 0 * change, weight) == 0.5


def test_a_search_does_less_work_on_a_smaller_budget(monkeypatch):
    x, steps = np.random.default_rng(1000).normal(size=(200, 4)), []
    problem, charge = problem_of(x, x[:, 0] + x[:, 1] * x[:, 2]), Budget.charge_step
    monkeypatch.setattr(Budget, "charge_step", lambda *args: steps.append(charge(*args)))
    search(problem, np.random.default_rng(0), effort=1e-6)
    few = len(steps)
    search(problem, np.random.default_rng(0))
    assert few < (len(steps) - few) / 2
