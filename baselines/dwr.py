"""Decorrelated weighting (Kuang et al. 2020): reweight rows until the columns are uncorrelated.

With w = u^2 scaled to mean 1 and C the weighted covariance, minimise

    mean_j sqrt(sum_{k != j} C_jk^2) + evenness * 2.5e-5 * mean(w^2),

then fit with w. `evenness` 1 gives the authors' constants, in a form that holds for any number of
rows. Its optimum rests on a handful of rows when columns are strongly correlated, so the default is
higher. Columns of one feature are not decorrelated from each other. Anything beyond linear
regression is an adaptation.
"""

import torch
from torch import Tensor

from covshift.methods import Choice, Method, Population, Tuned, tune
from covshift.methods.engine import Schedule, descend
from covshift.methods.population import normalised, product

EVENNESS = 1e3
SCHEDULE = Schedule(steps=300, rate=0.1, batch_size=0)


class DWR(Method):
    """Weights that decorrelate the covariates."""

    label = "DWR"
    tables_only = True

    evenness: Tuned = tune(EVENNESS, Choice(0.1, 1.0, 10.0, 100.0, 1e3, 1e4))

    def weights(self, population: Population) -> Tensor:
        return decorrelate(population, self.evenness)


def covariance(x: Tensor, share: Tensor) -> Tensor:
    """[seed, trial, column, column] under row weights that sum to 1."""
    mean = product(share.unsqueeze(2), x.mT)
    return product(x * share.unsqueeze(2), x.mT) - mean.mT * mean


def decorrelate(population: Population, evenness: Tensor, emphasis: Tensor | float = 1.0) -> Tensor:
    """DWR's weights [seed, trial, row]; `emphasis` multiplies each C_jk^2."""
    groups = population.stack([sample.groups for sample in population.samples])
    pairs = (groups.unsqueeze(2) != groups.unsqueeze(3)) * emphasis
    x = population.x.contiguous()
    roots = x.new_ones(*population.shape, population.n_rows).requires_grad_()

    def weights() -> Tensor:
        squares = roots * roots
        return squares / (squares * population.weight).sum(-1, keepdim=True)

    def gradients(index: int) -> tuple[Tensor, ...]:
        w = weights()
        share = normalised(w * population.weight)
        norms = ((covariance(x, share).square() * pairs).sum(-1) + 1e-8).sqrt()
        objective = norms.mean(-1) + 2.5e-5 * evenness * (w * share).sum(-1)
        # Times the rows, so that each weight's gradient stays well above Adam's epsilon.
        return torch.autograd.grad(objective.sum() * population.n_rows, roots)

    descend([([roots], SCHEDULE.rate)], gradients, SCHEDULE)
    return weights().detach()
