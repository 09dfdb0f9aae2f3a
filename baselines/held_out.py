"""Training rows that a method keeps for its own use."""

from torch import Tensor

from covshift.methods import Batch, Population
from covshift.methods.engine.population import normalised


def weighted_rows(population: Population, weight: Tensor) -> Batch:
    """The rows that have any `weight` [seed, 1, row]. A seed with fewer is padded at no weight."""
    used = weight > 0
    rows = (~used).argsort(dim=-1, stable=True)[..., : int(used.sum(-1).max())]
    x, y = (part.take_along_dim(rows.unsqueeze(2), -1) for part in (population.x, population.y))
    return Batch(x, y, normalised(weight.take_along_dim(rows, -1)))
