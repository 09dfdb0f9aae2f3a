"""Weighted linear models solved outright: least squares and logistic regression."""

from contextlib import suppress

import numpy as np
import torch
from torch import Tensor

from covshift.methods.engine.network import Network
from covshift.methods.engine.population import Population
from covshift.methods.sample import Sample

# Directions of less than this share of the largest variance count as collinear, and get no weight.
COLLINEAR = 1e-12
CLEARLY_DISTINCT = 1e-6
ABSENT_LOGIT = -30.0


def solve(
    population: Population,
    weights: Tensor | None = None,
    ridge: Tensor | None = None,
    selected: Tensor | None = None,
) -> Network:
    """Minimise the weighted mean loss + ridge * |coefficients|^2 over the selected columns.

    `weights` [seed, trial, row] multiply the user's; `ridge` is [seed, trial] and `selected`
    [seed, trial, column]. Trials are solved once where all three are shared.
    """
    seeds = len(population.seeds)
    trials = max([1, *(t.shape[1] for t in (weights, ridge, selected) if t is not None)])

    def members(tensor: Tensor | None, default: np.ndarray) -> np.ndarray:
        array = default if tensor is None else tensor.detach().cpu().numpy()
        return np.broadcast_to(array, (seeds, trials, *array.shape[2:]))

    factors = members(weights, np.ones((1, 1, 1)))
    ridges = members(ridge, np.zeros((1, 1)))
    masks = members(selected, np.ones((1, 1, population.n_columns), bool))
    outputs = len(population.samples[0].targets)
    solution = np.zeros((seeds, trials, outputs, population.n_columns + 1))
    for seed, trial in np.ndindex(seeds, trials):
        sample, at = population.samples[seed], (seed, trial)
        share = sample.share * factors[at]
        share /= share.sum()
        used = np.append(masks[at], True)
        if not np.isfinite(share.sum() + ridges[at]):
            solution[at] = np.nan
        elif sample.n_classes:
            solution[at][:, used] = _logistic(sample, share, float(ridges[at]), masks[at])
        else:
            if trial == 0 or (weights is not None and weights.shape[1] > 1):
                gram = _gram(sample, share)
            solution[at][:, used] = _least_squares(gram, float(ridges[at]), used)
    solved = torch.as_tensor(solution, device=population.device)
    return Network([(solved[..., :-1], solved[..., -1:])], selected=selected)


def _gram(sample: Sample, share: np.ndarray) -> np.ndarray:
    """Weighted second moments of the standardised [x, 1, y], in double precision."""
    size = sample.x.shape[1] + 2
    gram, even = np.zeros((size, size)), share.min() == share.max()
    for rows in sample.chunks():
        block = np.empty((len(share[rows]), size))
        np.subtract(sample.x[rows], sample.x_mean, out=block[:, :-2])
        block[:, -2], block[:, -1] = 1, sample.targets[0, rows]
        if not even:
            block *= np.sqrt(share[rows, None])
        gram += block.T @ block
    scale = np.append(sample.x_scale, [1, 1])
    return gram / np.outer(scale, scale * (len(share) if even else 1))


def _least_squares(gram: np.ndarray, ridge: float, used: np.ndarray) -> np.ndarray:
    kept = np.flatnonzero(used)
    penalty = np.full(len(kept), ridge)
    penalty[-1] = 0
    matrix, cross = gram[kept][:, kept] + np.diag(penalty), gram[kept, -1]
    with suppress(np.linalg.LinAlgError):
        # Each pivot is the variance that the columns before it leave unexplained.
        if np.linalg.cholesky(matrix).diagonal().min() ** 2 > CLEARLY_DISTINCT * matrix.max():
            return np.linalg.solve(matrix, cross)  # several times as fast as the general way
    return np.linalg.lstsq(matrix, cross, COLLINEAR)[0]


def _logistic(sample: Sample, share: np.ndarray, ridge: float, mask: np.ndarray) -> np.ndarray:
    """Coefficients and intercept [output, kept column + 1]; unseen classes get no probability.

    Coefficients keep a standard normal prior, scikit-learn's default. Without it, a category that
    one training row has gets a huge coefficient, which ruins environments where it is common.
    """
    from covshift.methods.engine.logistic import logistic_regression  # SciPy is slow to import

    prior = np.bincount(sample.y, share, max(sample.n_classes, 2))
    seen = np.flatnonzero(prior)
    logits = np.zeros((len(prior), mask.sum() + 1))
    logits[:, -1] = np.log(prior + np.exp(ABSENT_LOGIT))
    if len(seen) > 1 and mask.any():
        x = sample.inputs if mask.all() else sample.inputs[:, mask]
        scored = seen if len(seen) > 2 else seen[1:]
        logits[seen] = 0
        logits[scored] = logistic_regression(
            x, sample.y == scored[:, None], share, 1 / sample.total_weight + 2 * ridge
        )
    return logits if len(prior) > 2 else logits[1:] - logits[:1]
