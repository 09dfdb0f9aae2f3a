"""L-BFGS on all rows, for objectives on which it needs far fewer steps than Adam."""

import math
from collections.abc import Callable
from contextlib import suppress

import numpy as np
import torch

from covshift.methods.engine.batches import Feed, TrainAlone
from covshift.methods.engine.loop import Training
from covshift.methods.engine.network import Network
from covshift.methods.engine.population import Population
from covshift.methods.engine.step import Step

PATIENCE = 7  # steps
CONVEX_TOLERANCE = 1e-4


class _Finished(Exception):
    """Ends SciPy's search, even within a line search."""


def lbfgs(
    evaluate: Callable[[np.ndarray], tuple[float, np.ndarray]],
    start: np.ndarray,
    steps: int,
    tolerance: float,
) -> np.ndarray:
    """Minimise a value, given with its gradient, until a few steps gain under `tolerance` of it.

    A step is one evaluation. SciPy's own tests would go on with long line searches, which at a kink
    or at the limit of single precision gain nothing.
    """
    from scipy.optimize import minimize  # SciPy is slow to import

    best, lowest = start, [math.inf]  # the lowest value after each step

    def watched(point: np.ndarray) -> tuple[float, np.ndarray]:
        nonlocal best
        value, gradient = evaluate(point)
        if value < lowest[-1]:
            best = point.copy()
        lowest.append(min(lowest[-1], value))
        gain = lowest[-1 - PATIENCE] - lowest[-1] if len(lowest) > PATIENCE else math.inf
        if gain < tolerance * abs(lowest[-1]) or len(lowest) > steps:
            raise _Finished
        return value, gradient

    with suppress(_Finished):
        minimize(watched, start, jac=True, method="L-BFGS-B", options={"gtol": 0, "ftol": 0})
    return best


def solve_convex(population: Population, training: Training) -> Network:
    """The linear regression that minimises a convex objective."""
    from covshift.methods.engine.logistic import whitening

    if population.shape != (1, 1):
        raise TrainAlone
    (sample,), network = population.samples, training.start().trainable(population)
    network.selected = training.selected
    feed = Feed(population, training.weights, training.environments, population.n_rows)
    ((weight, bias),) = network.layers
    origin = torch.cat([weight, bias], -1)[0, 0].numpy(force=True).astype(float)
    margin = np.append(np.full(population.n_columns, 1 / sample.total_weight), 0)
    basis = whitening(sample.inputs, sample.share.astype(np.float32), margin)

    def move_to(point: np.ndarray) -> None:
        move = point.reshape(origin.shape)
        solution = origin + (move if basis is None else move @ basis)
        weight.detach().copy_(torch.from_numpy(solution[:, :-1]))
        bias.detach().copy_(torch.from_numpy(solution[:, -1:]))

    def evaluate(point: np.ndarray) -> tuple[float, np.ndarray]:
        move_to(point)
        value = training.objective(Step(network, feed)).sum()
        slopes = torch.cat(torch.autograd.grad(value, [weight, bias]), -1)
        gradient = slopes[0, 0].numpy(force=True).astype(float)
        gradient = gradient if basis is None else gradient @ basis.T
        return value.item(), gradient.ravel()

    move_to(lbfgs(evaluate, np.zeros(origin.size), training.schedule.steps, CONVEX_TOLERANCE))
    network.freeze()
    return network
