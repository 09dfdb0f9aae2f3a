"""Fit a network by Levenberg-Marquardt steps, under priors that are learned as it goes.

Each feature has one Gaussian prior on its linear weights and one on its hidden weights, and each
unit has one on its head. MacKay's evidence update (automatic relevance determination) sets their
precisions; what a prior shrinks to nothing is removed, which also makes later steps cheaper.
"""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from covshift.methods.blanket.network import Floats, Indices, Mask, SmallNetwork
from covshift.methods.blanket.problem import Problem

WARM_STEPS = 6  # new units and columns get these steps to become useful before they are judged
# A group of weights survives roughly when its mean squared z-score exceeds its bar.
LINEAR_BAR, HIDDEN_BAR, HEAD_BAR, SPARSE_HEAD_BAR = 0.7, 2.0, 1.0, 3.0
SETTLED = 0.05  # four steps in a row that gain less deviance than this end the training
MIN_PRECISION = 0.02
MIN_FREEDOM = 0.03  # effective parameters under which a group is removed


@dataclass(frozen=True)
class ScoredNetwork:
    network: SmallNetwork
    loss: float  # approximate leave-one-out negative log-likelihood, summed over rows
    covariance: Floats  # of the weights, by Laplace's approximation
    selection_bias: float  # see `Problem.selection_bias`

    @property
    def cost(self) -> float:
        """The loss, plus about what choosing the columns and units on these rows lowers it by."""
        network = self.network
        choices = len(network.columns) + network.units + 3 * len(network.hidden)
        return self.loss + self.selection_bias * choices


def train(
    network: SmallNetwork, problem: Problem, steps: int = 40, sparse: bool = False
) -> ScoredNetwork:
    """Alternate damped Gauss-Newton steps with updates of the priors and the noise.

    `sparse` favours few units with few inputs each: worse for searching, better for extrapolating.
    """
    from scipy.linalg import lapack

    precision = _first_precision(network)
    output = network(problem.x)
    noise, damping, quiet = problem.noise(output, 0), 1.0, 0
    for step in range(steps):
        scaled, residual = _linearised(network, problem, output)
        problem.budget.charge_step(len(problem.y), len(network.weights))
        gram, gradient = scaled @ scaled.T, scaled @ residual
        if step < WARM_STEPS:
            noise = problem.noise(output, 0)
        elif step % 2 == 0:
            root = _inverse_root(gram, precision * noise)
            freedom = np.clip(1 - precision * noise * (root * root).sum(axis=0), 1e-9, 1)
            noise = problem.noise(output, freedom.sum())
            precision, keep = _relevance(network, problem.feature, precision, freedom, sparse)
            if not keep.all():
                network, precision = _pruned(network, keep), precision[keep]
                output = network(problem.x)
                gram = gram[np.ix_(keep, keep)]
                gradient = scaled[keep] @ problem.working(output)[1]
        ridge = precision * noise
        before = problem.deviance(output) + ridge @ network.weights**2
        gradient -= ridge * network.weights
        gain = 0.0
        for _ in range(8):
            _, move, failed = lapack.dposv(gram + np.diag(ridge + damping), gradient, lower=True)
            moved = replace(network, weights=network.weights + move)
            new_output = moved(problem.x)
            after = problem.deviance(new_output) + ridge @ moved.weights**2
            if not failed and after <= before:
                network, output, gain = moved, new_output, float(before - after) / noise
                damping = max(damping / 3, 1e-6)
                break
            damping = min(damping * 4, 1e8)
        quiet = quiet + 1 if gain < SETTLED and step > WARM_STEPS else 0
        if quiet == 4:
            break
    return _assessed(network, problem, output, precision * noise, noise)


def _linearised(network: SmallNetwork, problem: Problem, output: Floats) -> tuple[Floats, Floats]:
    """The least-squares problem that stands in for the loss near the present weights."""
    scale, residual = problem.working(output)
    jacobian = network.jacobian(problem.x)
    jacobian *= scale
    return jacobian, residual


def _inverse_root(gram: Floats, ridge: Floats) -> Floats:
    """R with R'R = (gram + ridge)^-1."""
    from scipy.linalg import lapack

    # The relative term keeps exactly collinear columns factorable when there is no noise.
    factor, _ = lapack.dpotrf(gram + np.diag(ridge + 1e-10 * gram.diagonal()), lower=True)
    return lapack.dtrtri(factor, lower=True)[0]


def _first_precision(network: SmallNetwork) -> Floats:
    """Unit-scale priors, widened where earlier training has made weights large."""
    precision = np.ones_like(network.weights)
    inner = network.split(precision)[2]
    inner[1:] = max(2, len(network.hidden) / 2)
    return precision / np.maximum(1, precision * network.weights**2)


def _relevance(
    network: SmallNetwork, feature: Indices, precision: Floats, freedom: Floats, sparse: bool
) -> tuple[Floats, Mask]:
    """The weights' next precisions, and which weights stay."""
    n = feature.max() + 1
    group = np.concatenate(
        [
            feature[network.linear],
            2 * n + np.arange(network.units),
            n + feature[network.hidden].repeat(network.units),
        ]
    )
    inner = (group >= n) & (group < 2 * n)
    bar = np.select(
        [group < n, inner], [LINEAR_BAR, HIDDEN_BAR], SPARSE_HEAD_BAR if sparse else HEAD_BAR
    )
    used = np.bincount(group, freedom)[group]
    wanted = bar * used / (np.bincount(group, network.weights**2)[group] + 1e-20)
    if sparse:  # each hidden weight's own estimate, pooled with its feature's
        wanted[inner] = ((freedom + 0.5) / (network.weights**2 + 0.5 / wanted))[inner]
    precision = np.clip(wanted, MIN_PRECISION, 10 * precision)
    keep = used > MIN_FREEDOM
    for offsets, fixed in ((group == 0, MIN_PRECISION), (group == n, 0.5)):
        precision[offsets], keep[offsets] = fixed, True
    _, units, connections = network.split(keep)
    connections &= units
    return precision, keep


def _pruned(network: SmallNetwork, keep: Mask) -> SmallNetwork:
    linear, units, inner = network.split(keep)
    hidden = np.union1d(0, network.hidden[inner.any(axis=1)])
    return SmallNetwork(
        network.linear[linear], hidden, network.saturates[units], network.weights[keep]
    )


def _assessed(
    network: SmallNetwork, problem: Problem, output: Floats, ridge: Floats, noise: float
) -> ScoredNetwork:
    """Leave each row out by one Newton step, which is exact for a linear regression."""
    scaled, residual = _linearised(network, problem, output)
    root = _inverse_root(scaled @ scaled.T, ridge)
    leverage = np.minimum(((root @ scaled) ** 2).sum(axis=0), 1 - 1e-6)
    left_out = output - leverage / (1 - leverage) * residual / problem.working(output)[0]
    return ScoredNetwork(
        network, problem.nats(left_out), noise * root.T @ root, problem.selection_bias
    )
