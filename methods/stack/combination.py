"""The weights and the temperature that serve the held-out environments best.

With l_e the loss in held-out environment e (RMSE, or log loss) and s_e its share, they minimise

    log(sum_e s_e l_e^4) / 4 + PULL * KL(weights, prior) + TEMPERATURE_PULL * log(temperature)^2.

The fourth power leans towards the worst environment, and the logarithm makes the pulls relative: a
few environments are thin evidence, so the weights leave the prior only for a gain of a few percent.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from covshift.methods.stack.predictors import LEAST_PROBABILITY

POWER = 4
PULL = 0.03
TEMPERATURE_PULL = 0.05
FAMILIAR_EVIDENCE = 0.4  # the share that goes to new rows of the training environments


@dataclass(frozen=True)
class Evidence:
    """Every learner's predictions for the rows that one fold held out."""

    predictions: np.ndarray  # [learner, row] or [learner, row, class]
    y: np.ndarray
    weight: np.ndarray  # [row]
    envs: np.ndarray | None  # [row]; None for rows of the training environments


def combine(folds: Sequence[Evidence], prior: np.ndarray) -> tuple[np.ndarray, float]:
    """The learners' weights, which sum to 1, and a temperature of 1 or more."""
    from scipy.optimize import minimize

    prior = prior / prior.sum()
    if not folds:
        return prior, 1.0
    part, share = _parts(folds)
    given = np.concatenate([fold.weight for fold in folds])
    weight = torch.tensor(given / np.bincount(part, given)[part])
    predictions = torch.tensor(np.concatenate([fold.predictions for fold in folds], 1, dtype=float))
    y = torch.tensor(np.concatenate([fold.y for fold in folds]))
    log_prior, parts = torch.tensor(np.log(prior)), torch.tensor(part)

    def objective(point: Tensor) -> Tensor:
        log_weights, log_temperature = (log_prior + point[:-1]).log_softmax(0), point[-1]
        mean = torch.tensordot(log_weights.exp(), predictions, 1)
        if mean.ndim == 1:
            rows, power = (mean - y).square(), POWER / 2
        else:
            logits = mean.clamp_min(LEAST_PROBABILITY).log() / log_temperature.exp()
            rows, power = torch.nn.functional.cross_entropy(logits, y, reduction="none"), POWER
        losses = rows.new_zeros(len(share)).index_add(0, parts, rows * weight)
        fit = (power * (losses + 1e-300).log() + torch.tensor(np.log(share))).logsumexp(0) / POWER
        divergence = log_weights.exp() @ (log_weights - log_prior)
        return fit + PULL * divergence + TEMPERATURE_PULL * log_temperature**2

    def with_gradient(values: np.ndarray) -> tuple[float, np.ndarray]:
        point = torch.tensor(values, requires_grad=True)
        value = objective(point)
        return value.item(), torch.autograd.grad(value, point)[0].numpy()

    bounds = [(-12, 12)] * len(prior) + [(0, 3)]
    start, options = np.zeros(len(bounds)), {"maxiter": 60}
    best = minimize(with_gradient, start, jac=True, bounds=bounds, options=options).x
    weights = prior * np.exp(best[:-1])
    return weights / weights.sum(), float(np.exp(best[-1]))


def _parts(folds: Sequence[Evidence]) -> tuple[np.ndarray, np.ndarray]:
    """Number each row by its fold and environment, and give each such part its share."""
    keys = [
        np.column_stack([np.full(len(f.y), k), np.full(len(f.y), -1) if f.envs is None else f.envs])
        for k, f in enumerate(folds)
    ]
    distinct, part, rows = np.unique(
        np.concatenate(keys), axis=0, return_inverse=True, return_counts=True
    )
    familiar = distinct[:, 1] < 0
    # A large environment counts for more, but not in proportion, and a tiny one for very little.
    share = rows / np.sqrt(rows + 30)
    for side, total in ((familiar, FAMILIAR_EVIDENCE), (~familiar, 1 - FAMILIAR_EVIDENCE)):
        share[side] *= total / max(share[side].sum(), 1e-300)
    return part, share / share.sum()
