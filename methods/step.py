"""One training step as a method sees it. Everything is computed on first use, for all members."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from covshift.methods.batches import Batch, Feed
from covshift.methods.losses import scale_derivative
from covshift.methods.network import Layer, Network, affine, features, forward, skips_features
from covshift.methods.population import normalised, product


@dataclass
class Step:
    """The model's losses, risks and gradients on one batch. Environments are axis 2."""

    network: Network
    feed: Feed
    warming_up: bool = False
    transform: Callable[["Step", Batch], Batch] | None = None

    @property
    def state(self) -> dict[str, Tensor]:
        """What a method keeps from step to step."""
        return self.feed.state

    def draw(self, purpose: str, draw: Callable[[np.random.Generator, int], np.ndarray]) -> Tensor:
        """This step's entry [seed, 1, ...] of a random stream; see `Population.stream`."""
        if purpose not in self.feed.streams:
            self.feed.streams[purpose] = self.feed.population.stream(purpose, draw)
        return next(self.feed.streams[purpose])

    @cached_property
    def gates(self) -> Tensor | None:
        """This step's noisy gates [seed, trial, 1, column], if the network has any."""
        if (gates := self.network.gates) is None:
            return None
        shape = gates.mean.shape[2:]
        noise = self.draw("gates", lambda rng, n: rng.standard_normal((n, *shape), np.float32))
        return torch.addcmul(gates.mean, gates.noise, noise).clamp(0, 1)

    @cached_property
    def layers(self) -> list[Layer]:
        return self.network.gated(self.gates)

    @cached_property
    def batch(self) -> Batch:
        batch = next(self.feed.batches)
        return self.transform(self, batch) if self.transform else batch

    @cached_property
    def features(self) -> Tensor:
        """The last layer's inputs [seed, trial, unit, row]."""
        return features(self.layers, self.batch.x)

    @cached_property
    def outputs(self) -> Tensor:
        """Predictions or logits [seed, trial, output, row]."""
        if skips_features(self.layers) and "features" not in vars(self):
            return forward(self.layers, self.batch.x)
        return affine(self.layers[-1], self.features)

    @cached_property
    def losses(self) -> Tensor:
        """[seed, trial, row]"""
        return self.feed.population.loss(self.outputs, self.batch.y)

    @cached_property
    def risk(self) -> Tensor:
        """The weighted mean loss [seed, trial]: ERM's objective."""
        return (self.losses * self.batch.weight).sum(-1)

    @cached_property
    def envs(self) -> Tensor:
        """Row weights [seed, trial, env, row]; each environment sums to 1 or is empty."""
        return self.feed.envs(self.batch, lambda: self.features)

    @cached_property
    def env_share(self) -> Tensor:
        """Equal shares [seed, trial, env] for the environments that are not empty."""
        return normalised(self.envs.sum(-1).sign()) if self.feed.partial else self.feed.env_share

    def per_env(self, values: Tensor) -> Tensor:
        """Each environment's mean [seed, trial, env] of values [seed, trial, row]."""
        return product(values.unsqueeze(2), self.envs.mT).squeeze(2)

    def mean(self, values: Tensor) -> Tensor:
        """The mean over environments of values [seed, trial, env, ...]."""
        share = self.env_share
        return (values * share.view(*share.shape, *[1] * (values.ndim - 3))).sum(2)

    def variance(self, values: Tensor) -> Tensor:
        """The variance over environments (divisor E) of values [seed, trial, env, ...]."""
        return self.mean((values - self.mean(values).unsqueeze(2)).square())

    @cached_property
    def risks(self) -> Tensor:
        """[seed, trial, env]"""
        return self.per_env(self.losses)

    @cached_property
    def irm_penalty(self) -> Tensor:
        """IRMv1: the mean over environments of the squared scale derivative [seed, trial]."""
        rows = scale_derivative(self.feed.population.loss, self.outputs, self.batch.y)
        squares = self.per_env(rows).square()
        if self.feed.partial:
            # A squared batch mean is biased. Leaving out each row's product with itself mends
            # that, like multiplying two disjoint halves, but over all ways of halving.
            own = self.envs.square()
            squares = squares - product(rows.square().unsqueeze(2), own.mT).squeeze(2)
            squares = squares / (1 - own.sum(-1)).clamp_min(0.5)
        return self.mean(squares)

    @cached_property
    def layer_gradients(self) -> Layer:
        """Each risk's gradient in the last layer's weight and bias [seed, trial, env, out, in]."""
        inputs = self.features.mT  # first, so that the outputs reuse them
        slopes = self.feed.population.loss.slope(self.outputs, self.batch.y)
        weighted = self.envs.unsqueeze(3) * slopes.unsqueeze(2)
        weight = product(weighted.flatten(2, 3), inputs)
        return weight.unflatten(2, weighted.shape[2:4]), weighted.sum(-1, keepdim=True)

    @property
    def gradients(self) -> Tensor:
        """Each risk's gradient in the last layer's weights [seed, trial, env, weight]."""
        return self.layer_gradients[0].flatten(3)

    def curvature(self, directions: Tensor) -> Layer:
        """The gradient, in the last layer, of sum(directions * layer_gradients[0])."""
        moves = product(directions.flatten(2, 3), self.features).unflatten(2, directions.shape[2:4])
        move = moves.mul_(self.envs.unsqueeze(3)).sum(2)
        bent = self.feed.population.loss.bend(self.outputs, move)
        return product(bent, self.features.mT), bent.sum(-1, keepdim=True)
