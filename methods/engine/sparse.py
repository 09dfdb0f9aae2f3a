"""Products with covariates that are mostly one value in each column, as one-hots and digits are."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import embedding_bag

from covshift.methods.sample import Sample

if TYPE_CHECKING:
    from scipy.sparse import csr_array

MOST_NONZERO = 0.2


class SparseRows:
    """Covariates [seed, 1, column, row] as each column's median plus a sparse rest.

    Here rows come first and models last, so that each stored value moves one contiguous vector.
    """

    def __init__(self, x: Tensor) -> None:
        self.median = x.median(-1).values.mT  # [seed, column, 1]
        rest = torch.cat([x.squeeze(1) - self.median, torch.ones_like(x[:, 0, :1])], 1)
        self.worthwhile = bool(rest.count_nonzero() < MOST_NONZERO * rest.numel())
        self._by_column = [_Bags.of(matrix) for matrix in rest if self.worthwhile]
        self._by_row = [_Bags.of(matrix.T) for matrix in rest if self.worthwhile]

    def times(self, weights: Tensor) -> Tensor:
        """From weights [seed, column, model], the outputs [seed, row, model]."""
        return _each(self._by_row, torch.cat([weights, self.median.mT @ weights], 1))

    def sums(self, values: Tensor) -> Tensor:
        """From values [seed, row, model], their sums times [x, 1] as [seed, column + 1, model]."""
        sums = _each(self._by_column, values.contiguous())
        sums[:, :-1] += self.median * sums[:, -1:]
        return sums


@dataclass(frozen=True)
class Pixels:
    """One seed's images as their lit pixels [row, column + 1], the last column being all ones."""

    lit: "csr_array"
    mean: Tensor  # [column], which the inputs are centred on

    @classmethod
    def of(cls, sample: Sample) -> "Pixels":
        from scipy.sparse import csr_array, hstack  # slow to import, and tables never need it

        parts = [csr_array(sample.x, dtype=np.float32), csr_array(np.ones((len(sample.x), 1)))]
        return cls(hstack(parts, "csr", np.float32), torch.from_numpy(sample.x_mean).float())

    @property
    def density(self) -> float:
        return self.lit.nnz / np.prod(self.lit.shape)

    def take(self, rows: np.ndarray) -> "Pixels":
        return replace(self, lit=self.lit[rows])

    def affine(self, weight: Tensor, bias: Tensor) -> Tensor:
        """A layer's outputs [row, unit] on the centred images."""
        return _Product.apply(self.lit, torch.cat([weight.T, (bias - weight @ self.mean)[None]]))


class _Product(torch.autograd.Function):
    """A CSR matrix times a dense one. `embedding_bag`'s own gradient is several times slower."""

    @staticmethod
    def forward(context: Any, matrix: "csr_array", dense: Tensor) -> Tensor:
        context.matrix = matrix
        parts = matrix.data, matrix.indices, matrix.indptr[:-1]
        return _Bags(*map(torch.from_numpy, parts)) @ dense.detach().contiguous()

    @staticmethod
    def backward(context: Any, *slopes: Tensor) -> tuple[None, Tensor]:
        return None, _Product.apply(context.matrix.T.tocsr(), *slopes)


def blend(weights: Tensor, values: Tensor) -> Tensor:
    """Sum values [seed, row, env * model] over env with weights [seed, row, env], in one pass."""
    flat = weights.flatten(0, 1)
    index = torch.arange(flat.numel(), device=flat.device).view_as(flat)
    sums = embedding_bag(index, values.view(flat.numel(), -1), mode="sum", per_sample_weights=flat)
    return sums.unflatten(0, weights.shape[:2])


@dataclass(frozen=True)
class _Bags:
    """A sparse matrix. `embedding_bag` multiplies several times as fast as torch's CSR product."""

    values: Tensor
    columns: Tensor
    starts: Tensor  # where each row begins

    @classmethod
    def of(cls, matrix: Tensor) -> "_Bags":
        stored = matrix != 0
        counts = stored.sum(1)
        return cls(matrix[stored], stored.nonzero()[:, 1].contiguous(), counts.cumsum(0) - counts)

    def __matmul__(self, dense: Tensor) -> Tensor:
        return embedding_bag(
            self.columns, dense, self.starts, mode="sum", per_sample_weights=self.values
        )


def _each(matrices: list[_Bags], dense: Tensor) -> Tensor:
    products = [matrix @ part for matrix, part in zip(matrices, dense, strict=True)]
    return products[0][None] if len(products) == 1 else torch.stack(products)
