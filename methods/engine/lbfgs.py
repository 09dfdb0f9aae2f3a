"""L-BFGS on all rows, for objectives on which it needs far fewer steps than Adam."""

from collections.abc import Callable

import numpy as np
import torch

from covshift.methods.engine.batches import Feed, TrainAlone
from covshift.methods.engine.loop import Training
from covshift.methods.engine.network import Network
from covshift.methods.engine.population import Population
from covshift.methods.engine.step import Step

PATIENCE = 5  # steps
CONVEX_TOLERANCE = 1e-4


def lbfgs(
    evaluate: Callable[[np.ndarray], tuple[float, np.ndarray]],
    start: np.ndarray,
    steps: int,
    tolerance: float,
) -> np.ndarray:
    """Minimise a value, given with its gradient, until a few steps gain under `tolerance` of it.

    One step says too little where the objective has kinks, so SciPy's own tests are not used.
    """
    from scipy.optimize import OptimizeResult, minimize  # SciPy is slow to import

    values: list[float] = []

    def stop_if_settled(intermediate_result: OptimizeResult) -> None:
        values.append(value := intermediate_result.fun)
        if len(values) > PATIENCE and values[-1 - PATIENCE] - value < tolerance * abs(value):
            raise StopIteration

    options = {"maxfun": steps, "gtol": 0, "ftol": 0}
    return minimize(
        evaluate, start, jac=True, method="L-BFGS-B", callback=stop_if_settled, options=options
    ).x


def solve_convex(population: Population, training: Training) -> Network:
    """The linear model that minimises a convex objective. A classifier keeps its usual prior."""
    from covshift.methods.engine.logistic import whitening

    if population.shape != (1, 1):
        raise TrainAlone
    (sample,), network = population.samples, training.start().trainable(population)
    network.selected = training.selected
    feed = Feed(population, training.weights, training.environments, population.n_rows)
    ((weight, bias),) = network.layers
    origin = torch.cat([weight, bias], -1)[0, 0].numpy(force=True).astype(float)
    precision = np.append(np.full(population.n_columns, 1 / sample.total_weight), 0)
    basis = whitening(sample.inputs, sample.share.astype(np.float32), precision)
    prior = precision * bool(sample.n_classes)

    def move_to(point: np.ndarray) -> np.ndarray:
        move = point.reshape(origin.shape)
        solution = origin + (move if basis is None else move @ basis)
        weight.detach().copy_(torch.from_numpy(solution[:, :-1]))
        bias.detach().copy_(torch.from_numpy(solution[:, -1:]))
        return solution

    def evaluate(point: np.ndarray) -> tuple[float, np.ndarray]:
        solution = move_to(point)
        value, pull = training.objective(Step(network, feed)).sum(), prior * solution
        slopes = torch.cat(torch.autograd.grad(value, [weight, bias]), -1)
        gradient = slopes[0, 0].numpy(force=True) + pull
        gradient = gradient if basis is None else gradient @ basis.T
        return value.item() + float(np.vdot(pull, solution)) / 2, gradient.ravel()

    move_to(lbfgs(evaluate, np.zeros(origin.size), training.schedule.steps, CONVEX_TOLERANCE))
    network.freeze()
    return network
