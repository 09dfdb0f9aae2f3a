"""The weighted covariance of columns, and its gradient in the weights, for DWR and StableNet.

Both are written out, a block of rows at a time, as autograd's whole-table temporaries cost more
than the arithmetic.
"""

from collections.abc import Sequence
from functools import reduce
from operator import add

import torch
from torch import Tensor

from covshift.methods.engine.population import product


class WeightedCovariance:
    """Of `blocks` [seed, 1, column, row], where each row has a `share` [seed, trial, row]."""

    def __init__(self, blocks: Sequence[Tensor], share: Tensor) -> None:
        shares = share.unsqueeze(2).split(blocks[0].shape[-1], -1)
        parts = list(zip(blocks, shares, strict=True))
        self.blocks = blocks
        self.mean = reduce(add, (product(part, x.mT) for x, part in parts))
        moments = reduce(add, (product(x * part, x.mT) for x, part in parts))
        self.matrix = moments - self.mean.mT * self.mean  # [seed, trial, column, column]

    def share_gradient(self, gradient: Tensor) -> Tensor:
        """A function's gradient in each row's share, from its `gradient` in the matrix."""
        shift = (gradient + gradient.mT) @ self.mean.mT
        slopes = [product(gradient, x).sub_(shift).mul_(x).sum(2) for x in self.blocks]
        return torch.cat(slopes, -1)
