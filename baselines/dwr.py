"""Decorrelated weighting (Kuang et al. 2020): reweight rows until the columns are uncorrelated.

With w = u^2 scaled to mean 1 and C the weighted covariance, minimise

    mean_j sqrt(sum_{k != j} C_jk^2) + evenness * 2.5e-5 * mean(w^2),

then fit with w. `evenness` 1 gives the authors' constants, in a form that holds for any number of
rows. Its optimum rests on a handful of rows when columns are strongly correlated, so the default is
higher. Columns of one feature are not decorrelated from each other. Anything beyond linear
regression is an adaptation.
"""

import numpy as np
from torch import Tensor

from covshift.baselines.covariance import WeightedCovariance
from covshift.methods import Choice, Method, Population, Tuned, tune
from covshift.methods.engine.batches import TrainAlone
from covshift.methods.engine.lbfgs import lbfgs
from covshift.methods.engine.loop import Schedule, descend

EVENNESS = 1e3
BLOCK_ROWS = 1024
SCHEDULE = Schedule(steps=300, rate=0.1, batch_size=0)
# From so many rows * columns^2, members gain nothing from company, and L-BFGS replaces Adam.
LARGE = 2e8
TOLERANCE = 3e-4


class DWR(Method):
    """Weights that decorrelate the covariates."""

    label = "DWR"
    tables_only = True
    shares_stage = True

    evenness: Tuned = tune(EVENNESS, Choice(0.1, 1.0, 10.0, 100.0, 1e3, 1e4))

    def weights(self, population: Population) -> Tensor:
        return population.tensor_once("weights", lambda: decorrelate(population, self.evenness))


def decorrelate(population: Population, evenness: Tensor, emphasis: Tensor | float = 1.0) -> Tensor:
    """DWR's weights [seed, trial, row]; `emphasis` multiplies each C_jk^2."""
    groups = population.stack([sample.groups for sample in population.samples])
    pairs = (groups.unsqueeze(2) != groups.unsqueeze(3)) * emphasis
    blocks = [block.contiguous() for block in population.x.split(BLOCK_ROWS, -1)]
    roots, given = population.x.new_ones(*population.shape, population.n_rows), population.weight

    def objective(roots: Tensor) -> tuple[Tensor, Tensor]:
        """Value and gradient, times the rows so that the slopes stay above Adam's epsilon."""
        squares = roots.square()
        total = (squares * given).sum(-1, keepdim=True)
        w = squares / total
        share, uneven = w * given, 5e-5 * evenness[..., None] * w
        value, slopes = correlation(blocks, share, pairs)
        slopes += uneven
        slopes -= (share * slopes).sum(-1, keepdim=True)  # the weights' mean stays 1
        value = population.n_rows * (value + (share * uneven).sum(-1) / 2)
        return value, 2 * population.n_rows / total * roots * given * slopes

    def on_arrays(point: np.ndarray) -> tuple[float, np.ndarray]:
        value, slopes = objective(population.tensor(point).view_as(roots))
        return value.item(), slopes.double().numpy(force=True).ravel()

    if population.n_rows * population.n_columns**2 < LARGE:
        descend([roots], lambda: objective(roots)[1:], SCHEDULE)
    elif population.shape == (1, 1):
        best = lbfgs(on_arrays, np.ones(population.n_rows), SCHEDULE.steps, TOLERANCE)
        roots = population.tensor(best).view_as(roots)
    else:
        raise TrainAlone
    return roots.square() / (roots.square() * given).sum(-1, keepdim=True)


def correlation(blocks: list[Tensor], share: Tensor, pairs: Tensor) -> tuple[Tensor, Tensor]:
    """The first term [seed, trial], and its gradient in each row's share of the weight."""
    covariance = WeightedCovariance(blocks, share)
    norms = ((covariance.matrix.square() * pairs).sum(-1, keepdim=True) + 1e-8).sqrt()
    gradient = covariance.matrix * pairs / (norms * norms.shape[2])
    return norms.mean((2, 3)), covariance.share_gradient(gradient)
