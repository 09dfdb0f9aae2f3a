"""Steps that give the same quantities as `Step` for less work, where the data allows it."""

from dataclasses import replace
from functools import cached_property
from typing import ClassVar, Self

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import linear

from covshift.methods.engine.batches import Batch, Feed, Moments
from covshift.methods.engine.environments import Redrawn
from covshift.methods.engine.network import Layer
from covshift.methods.engine.population import product
from covshift.methods.engine.sparse import MOST_NONZERO, blend
from covshift.methods.engine.step import Step

# Widths up to which second moments are cheaper than rows, for fixed and for redrawn weights.
MOMENT_COLUMNS = 128
REDRAWN_MOMENT_COLUMNS = 40
LONG_MOMENT_COLUMNS = 512  # where a step would otherwise read eight rows for each column


def linear_step(feed: Feed) -> type[Step]:
    """The cheapest kind of step for a linear model."""
    population = feed.population
    if feed.changes_rows:
        return Step
    if not isinstance(feed.environments, Redrawn):
        long = 0 if feed.partial else min(population.n_rows // 8, LONG_MOMENT_COLUMNS)
        narrow = population.n_columns <= max(MOMENT_COLUMNS, long)
        return MomentStep if population.squared and narrow else Step
    if feed.partial:
        return Step
    if population.squared and population.n_columns <= REDRAWN_MOMENT_COLUMNS:
        return MomentStep
    return SparseStep if feed.sparse.worthwhile else Step


def mlp_step(feed: Feed) -> type[Step]:
    """The cheapest kind of step for dense layers."""
    if not feed.population.image or feed.population.device != "cpu":
        return Step
    if has_bfloat16():
        return Bfloat16Step
    unchanged = feed.partial and not feed.changes_rows
    return PixelStep if unchanged and all(p.density < MOST_NONZERO for p in feed.pixels) else Step


def has_bfloat16() -> bool:
    """Whether this processor multiplies bfloat16 in hardware; emulating it is slower."""
    return torch.cpu._is_avx512_bf16_supported()


class NeedsRows(Exception):
    """A method read a batch of rows, whose risks are not those of the whole sample's moments."""


class Bfloat16Step(Step):
    """Hidden layers in bfloat16. The last layer, the risks and the penalties stay in float32."""

    precision: ClassVar[str] = "bfloat16"

    def features_of(self, x: Tensor) -> Tensor:
        # The cast weights must not be cached, since Adam changes them behind autocast's back.
        with torch.autocast("cpu", cache_enabled=False):
            return super().features_of(x).float()


class MomentStep(Step):
    """The same quantities for least squares, from second moments: no cost grows with the rows.

    With t = [x, 1, y], the residual is `coefficients` . t and a risk is a quadratic form in it.
    """

    @cached_property
    def coefficients(self) -> Tensor:
        """[weight, bias, -1] as [seed, trial, output, term]."""
        weight, bias = self.layers[0]
        return torch.cat([weight, bias, self.feed.minus_identity], -1)

    @cached_property
    def drawn(self) -> Moments:
        return next(self.feed.moments)

    @property
    def moments(self) -> Tensor:
        return self.drawn.values

    @cached_property
    def batch(self) -> Batch:
        if self.feed.partial:
            raise NeedsRows
        return self.feed.whole

    @cached_property
    def envs(self) -> Tensor:
        return self.drawn.envs()

    def with_gates(self, gates: Tensor) -> Self:
        twin = replace(self)
        vars(twin).update(gates=gates, drawn=self.drawn)
        return twin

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
        terms = self.population.n_columns + 1
        derivatives = (self.products * self.coefficients.unsqueeze(2))[..., :terms].sum((3, 4))
        return 4 * self.mean(derivatives.square())

    @cached_property
    def layer_gradients(self) -> Layer:
        return self._as_layer(self.products)

    def hessian_times(self, directions: Tensor) -> Layer:
        padding = (0, self.moments.shape[-1] - directions.shape[-1])
        padded = torch.constant_pad_nd(directions.transpose(2, 3), padding)
        return self._as_layer(product(padded.flatten(3), self.moments))

    def _as_layer(self, products: Tensor) -> Layer:
        sizes = [self.population.n_columns, 1, products.shape[-2]]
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
        slopes = self.population.loss.slope(self.outputs, self.batch.y)
        weighted = self._envs_by_row * slopes.flatten(1, 2).mT.contiguous().unsqueeze(2)
        sums = self.feed.sparse.sums(weighted.flatten(2))
        sums = sums.unflatten(2, (-1, *slopes.shape[1:3])).permute(0, 3, 2, 4, 1)
        return sums[..., :-1], sums[..., -1:]

    def hessian_times(self, directions: Tensor) -> Layer:
        moves = self.feed.sparse.times(directions.permute(0, 4, 2, 1, 3).flatten(2))
        move = blend(self._envs_by_row.squeeze(3), moves).mT.contiguous().view_as(self.outputs)
        curved = self.population.loss.hessian_times(self.outputs, move)
        sums = self.feed.sparse.sums(curved.flatten(1, 2).mT).mT.unflatten(1, curved.shape[1:3])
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
        for at in np.ndindex(self.population.shape):
            first, *middle, last = ((weight[at], bias[at][:, 0]) for weight, bias in self.layers)
            x = batches[at[0]].affine(*first).relu_()
            for layer in middle:
                x = linear(x, *layer).relu_()
            results.append((x, linear(x, *last)))
        return results

    def _stacked(self, which: int) -> Tensor:
        stacked = torch.stack([member[which] for member in self._members])
        return stacked.unflatten(0, self.population.shape).mT

    @cached_property
    def features(self) -> Tensor:
        return self._stacked(0)

    @cached_property
    def outputs(self) -> Tensor:
        return self._stacked(1)
