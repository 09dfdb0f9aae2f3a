"""StableNet (Zhang et al. 2021): reweight rows until random Fourier features are uncorrelated.

Map each column to z_j = sqrt(2) * cos(omega_j * x_j + phi_j), drawn afresh at each step as in the
authors' code. With softmax weights w of mean 1, and C the weighted covariance of z, minimise

    strength * mean_j sum_{k != j} C_jk^2 + mean(w^2),

then fit with w. Unlike `dwr`, this also removes dependence that is not linear.

The authors reweight each batch, on an image network's hidden features. Here the features are the
table's columns, and all rows are weighted once, so that any model can follow. Their constants
suit 512 such features, so the range of `strength` is ours. A step reads at most `COLUMNS` columns,
drawn at random, and the columns of one feature are not decorrelated from each other.
"""

import math

import numpy as np
import torch
from torch import Tensor

from covshift.baselines.covariance import WeightedCovariance
from covshift.methods import LogUniform, Method, Population, Schedule, Tuned, descend, tune

COLUMNS = 24
SCHEDULE = Schedule(steps=150, rate=0.1, batch_size=0)


class StableNet(Method):
    """Weights that make the covariates independent."""

    name = "stablenet"
    label = "StableNet"
    tables_only = True

    strength: Tuned = tune(30.0, LogUniform(1, 1000))

    def weights(self, population: Population) -> Tensor:
        total, drawn = population.n_columns, min(population.n_columns, COLUMNS)
        x, given = population.x.contiguous(), population.weight
        groups = population.stack([sample.groups for sample in population.samples])
        orders = population.stream("columns", lambda rng, n: rng.random((n, total)).argsort())
        waves = population.stream("waves", lambda rng, n: _waves(rng, n, drawn))
        # The mean over all columns of a sum over the others, from the pairs that are drawn.
        scale = self.strength[..., None] * (total - 1) / max(drawn * (drawn - 1), 1)
        logits = x.new_zeros(*population.shape, population.n_rows)
        seeds = torch.arange(len(x), device=x.device)[:, None, None]

        def weights() -> Tensor:
            odds = logits.softmax(-1)
            return odds / (odds * given).sum(-1, keepdim=True)

        def gradients() -> list[Tensor]:
            columns, (omega, phi) = next(orders)[..., :drawn], next(waves).unbind(2)
            z = torch.addcmul(phi, omega, x[seeds, 0, columns]).cos_().mul_(math.sqrt(2))
            group, w = groups.gather(-1, columns), weights()
            pairs = group.unsqueeze(2) != group.unsqueeze(3)
            slopes = scale * dependence_slopes(z, w * given, pairs) + 2 * w
            slopes -= (w * given * slopes).sum(-1, keepdim=True)  # the weights' mean stays 1
            return [population.n_rows * w * given * slopes]

        descend([logits], gradients, SCHEDULE)
        return weights()

    def effort(self, n_classes: int, image: bool) -> float:
        return 4 if self.model.linear else 1.5


def _waves(rng: np.random.Generator, steps: int, columns: int) -> np.ndarray:
    """Frequencies and phases [step, 2, column, 1]."""
    shape = steps, columns, 1
    return np.stack([rng.normal(size=shape), rng.uniform(0, 2 * np.pi, shape)], 1, dtype=np.float32)


def dependence_slopes(z: Tensor, share: Tensor, pairs: Tensor) -> Tensor:
    """The gradient of sum(pairs * C^2) in each row's share [seed, trial, row]."""
    covariance = WeightedCovariance([z], share)
    return covariance.share_gradient(2 * pairs * covariance.matrix)
