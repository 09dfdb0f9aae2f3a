"""Products with covariates that are mostly one value in each column, as one-hot blocks are."""

import torch
from torch import Tensor
from torch.nn.functional import embedding_bag

MOST_NONZERO = 0.2


class SparseRows:
    """Covariates [seed, 1, column, row] as each column's median plus a sparse rest.

    Here rows come first and models last, so that each stored value moves one contiguous vector.
    """

    def __init__(self, x: Tensor) -> None:
        self.median = x.median(-1).values.mT  # [seed, column, 1]
        rest = torch.cat([x.squeeze(1) - self.median, torch.ones_like(x[:, 0, :1])], 1)
        self.worthwhile = bool(rest.count_nonzero() < MOST_NONZERO * rest.numel())
        self._by_column = [_Bags(matrix) for matrix in rest if self.worthwhile]
        self._by_row = [_Bags(matrix.T) for matrix in rest if self.worthwhile]

    def times(self, weights: Tensor) -> Tensor:
        """From weights [seed, column, model], the outputs [seed, row, model]."""
        return _each(self._by_row, torch.cat([weights, self.median.mT @ weights], 1))

    def sums(self, values: Tensor) -> Tensor:
        """From values [seed, row, model], their sums times [x, 1] as [seed, column + 1, model]."""
        sums = _each(self._by_column, values.contiguous())
        sums[:, :-1] += self.median * sums[:, -1:]
        return sums


def blend(weights: Tensor, values: Tensor) -> Tensor:
    """Sum values [seed, row, env * model] over env with weights [seed, row, env], in one pass."""
    flat = weights.flatten(0, 1)
    index = torch.arange(flat.numel(), device=flat.device).view_as(flat)
    sums = embedding_bag(index, values.view(flat.numel(), -1), mode="sum", per_sample_weights=flat)
    return sums.unflatten(0, weights.shape[:2])


class _Bags:
    """A sparse matrix. `embedding_bag` multiplies several times as fast as torch's CSR product."""

    def __init__(self, matrix: Tensor) -> None:
        stored = matrix != 0
        self.values, self.columns = matrix[stored], stored.nonzero()[:, 1].contiguous()
        self.starts = stored.sum(1).cumsum(0) - stored.sum(1)

    def __matmul__(self, dense: Tensor) -> Tensor:
        return embedding_bag(
            self.columns, dense, self.starts, mode="sum", per_sample_weights=self.values
        )


def _each(matrices: list[_Bags], dense: Tensor) -> Tensor:
    products = [matrix @ part for matrix, part in zip(matrices, dense, strict=True)]
    return products[0][None] if len(products) == 1 else torch.stack(products)
