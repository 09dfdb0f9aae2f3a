"""Decorrelated weighting (Kuang et al. 2020): reweight rows until the columns are uncorrelated.

With w = u^2 scaled to mean 1 and C the weighted covariance, minimise

    mean_j sqrt(sum_{k != j} C_jk^2) + evenness * 2.5e-5 * mean(w^2),

then fit with w. `evenness` 1 gives the authors' constants, in a form that holds for any number of
rows. Its optimum rests on a handful of rows when columns are strongly correlated, so the default is
higher. Columns of one feature are not decorrelated from each other. Anything beyond linear
regression is an adaptation.
"""

from functools import reduce
from operator import add

import torch
from torch import Tensor

from covshift.methods import Choice, Method, Population, Tuned, tune
from covshift.methods.engine.loop import Schedule, descend
from covshift.methods.engine.population import product

EVENNESS = 1e3
BLOCK_ROWS = 1024
SCHEDULE = Schedule(steps=300, rate=0.1, batch_size=0)


class DWR(Method):
    """Weights that decorrelate the covariates."""

    label = "DWR"
    tables_only = True

    evenness: Tuned = tune(EVENNESS, Choice(0.1, 1.0, 10.0, 100.0, 1e3, 1e4))

    def weights(self, population: Population) -> Tensor:
        return decorrelate(population, self.evenness)


def decorrelate(population: Population, evenness: Tensor, emphasis: Tensor | float = 1.0) -> Tensor:
    """DWR's weights [seed, trial, row]; `emphasis` multiplies each C_jk^2."""
    groups = population.stack([sample.groups for sample in population.samples])
    pairs = (groups.unsqueeze(2) != groups.unsqueeze(3)) * emphasis
    blocks = [block.contiguous() for block in population.x.split(BLOCK_ROWS, -1)]
    roots, given = population.x.new_ones(*population.shape, population.n_rows), population.weight

    def weights() -> Tensor:
        return roots.square() / (roots.square() * given).sum(-1, keepdim=True)

    def gradients() -> list[Tensor]:
        w = weights()
        slopes = correlation_slopes(blocks, w * given, pairs) + 5e-5 * evenness[..., None] * w
        slopes -= (w * given * slopes).sum(-1, keepdim=True)  # the weights' mean stays 1
        # Times the rows, so that each weight's gradient stays well above Adam's epsilon.
        scale = 2 * population.n_rows / (roots.square() * given).sum(-1, keepdim=True)
        return [scale * roots * given * slopes]

    descend([roots], gradients, SCHEDULE)
    return weights()


def correlation_slopes(blocks: list[Tensor], share: Tensor, pairs: Tensor) -> Tensor:
    """The first term's gradient in each row's share of the weight [seed, trial, row].

    It is written out, a block of rows at a time, as autograd's whole-table temporaries cost more
    than the arithmetic.
    """
    parts = list(zip(blocks, share.unsqueeze(2).split(BLOCK_ROWS, -1), strict=True))
    mean = reduce(add, (product(part, x.mT) for x, part in parts))
    covariance = reduce(add, (product(x * part, x.mT) for x, part in parts)) - mean.mT * mean
    norms = ((covariance.square() * pairs).sum(-1, keepdim=True) + 1e-8).sqrt()
    pull = covariance * pairs / (norms * norms.shape[2])
    shift = (pull + pull.mT) @ mean.mT
    return torch.cat([product(pull, x).sub_(shift).mul_(x).sum(2) for x in blocks], -1)
