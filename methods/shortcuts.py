"""Steps that give the same quantities as `Step` for less work, where the data allows it."""

from functools import cached_property

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import linear

from covshift.methods.batches import Feed
from covshift.methods.network import Layer
from covshift.methods.population import product
from covshift.methods.sparse import blend
from covshift.methods.step import Step


def cheapest_step(feed: Feed) -> type[Step]:
    if feed.has_moments:
        return MomentStep
    return SparseStep if feed.is_sparse else PixelStep if feed.is_mostly_blank else Step


class MomentStep(Step):
    """The same quantities for least squares, from second moments: no cost grows with the rows.

    With t = [x, 1, y], the residual is `coefficients` . t and a risk is a quadratic form in it.
    """

    @cached_property
    def coefficients(self) -> Tensor:
        """[weight, bias, -1] as [seed, trial, output, term]."""
        weight, bias = self.layers[0]
        if "target" not in self.state:
            minus = -torch.eye(bias.shape[2], device=bias.device)
            self.state["target"] = minus.expand(*bias.shape[:3], -1)
        return torch.cat([weight, bias, self.state["target"]], -1)

    @cached_property
    def moments(self) -> Tensor:
        return next(self.feed.moments)

    @cached_property
    def products(self) -> Tensor:
        """Each environment's mean of residual times term [seed, trial, env, output, term]."""
        flat = product(self.coefficients, self.moments.mT)
        return flat.view(*flat.shape[:3], -1, self.moments.shape[-1]).transpose(2, 3)

    @cached_property
    def risk(self) -> Tensor:
        products = product(self.coefficients, self.feed.pooled_moments)
        return (products * self.coefficients).sum((2, 3))

    @cached_property
    def env_share(self) -> Tensor:
        return self.feed.env_share

    @cached_property
    def risks(self) -> Tensor:
        return (self.products * self.coefficients.unsqueeze(2)).sum((3, 4))

    @cached_property
    def irm_penalty(self) -> Tensor:
        terms = self.feed.population.n_columns + 1
        derivatives = (self.products * self.coefficients.unsqueeze(2))[..., :terms].sum((3, 4))
        return 4 * self.mean(derivatives.square())

    @cached_property
    def layer_gradients(self) -> Layer:
        return self._as_layer(self.products)

    def curvature(self, directions: Tensor) -> Layer:
        padding = (0, self.moments.shape[-1] - directions.shape[-1])
        padded = torch.constant_pad_nd(directions.transpose(2, 3), padding)
        return self._as_layer(product(padded.flatten(3), self.moments))

    def _as_layer(self, products: Tensor) -> Layer:
        sizes = [self.feed.population.n_columns, 1, products.shape[-2]]
        weight, bias, _ = (products + products).split_with_sizes(sizes, -1)
        return weight, bias


class SparseStep(Step):
    """The same quantities for a linear model on one-hot columns, under redrawn weights."""

    @cached_property
    def outputs(self) -> Tensor:
        weight, bias = self.layers[0]
        outputs = self.feed.sparse.times(weight.flatten(1, 2).mT)
        return outputs.mT.contiguous().unflatten(1, weight.shape[1:3]) + bias

    @cached_property
    def _envs_by_row(self) -> Tensor:
        """[seed, row, env, 1]"""
        return self.envs.permute(0, 3, 2, 1).contiguous()

    @cached_property
    def layer_gradients(self) -> Layer:
        slopes = self.feed.population.loss.slope(self.outputs, self.batch.y)
        weighted = self._envs_by_row * slopes.flatten(1, 2).mT.contiguous().unsqueeze(2)
        sums = self.feed.sparse.sums(weighted.flatten(2))
        sums = sums.unflatten(2, (-1, *slopes.shape[1:3])).permute(0, 3, 2, 4, 1)
        return sums[..., :-1], sums[..., -1:]

    def curvature(self, directions: Tensor) -> Layer:
        moves = self.feed.sparse.times(directions.permute(0, 4, 2, 1, 3).flatten(2))
        move = blend(self._envs_by_row.squeeze(3), moves).mT.contiguous().view_as(self.outputs)
        bent = self.feed.population.loss.bend(self.outputs, move)
        sums = self.feed.sparse.sums(bent.flatten(1, 2).mT).mT.unflatten(1, bent.shape[1:3])
        return sums[..., :-1], sums[..., -1:]


class PixelStep(Step):
    """The same quantities for a network on images, whose first layer skips the blank pixels.

    These products are large, so members take turns, with rows first as the sparse product has them.
    """

    @cached_property
    def _members(self) -> list[tuple[Tensor, Tensor]]:
        """Each member's features [row, unit] and outputs [row, output]."""
        assert self.batch.rows is not None
        seeds = zip(self.feed.pixels, self.batch.rows.numpy(), strict=True)
        batches = [pixels.take(rows) for pixels, rows in seeds]
        results = []
        for at in np.ndindex(self.feed.population.shape):
            first, *middle, last = ((weight[at], bias[at][:, 0]) for weight, bias in self.layers)
            x = batches[at[0]].affine(*first).relu_()
            for layer in middle:
                x = linear(x, *layer).relu_()
            results.append((x, linear(x, *last)))
        return results

    def _stacked(self, which: int) -> Tensor:
        stacked = torch.stack([member[which] for member in self._members])
        return stacked.unflatten(0, self.feed.population.shape).mT

    @cached_property
    def features(self) -> Tensor:
        return self._stacked(0)

    @cached_property
    def outputs(self) -> Tensor:
        return self._stacked(1)
