"""One training step as a method sees it. Everything is computed on first use, for all members."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np
import torch
from torch import Tensor

from covshift.methods.engine.batches import Batch, Feed
from covshift.methods.engine.losses import scale_derivative
from covshift.methods.engine.network import (
    Layer,
    Network,
    affine,
    features,
    forward,
    skips_features,
)
from covshift.methods.engine.population import Population, normalised, product
from covshift.methods.engine.schedule import Schedule


class Unsupported(ValueError):
    """A method asked for something that its model or its task does not offer."""


@dataclass
class Step:
    """The model's losses, risks and gradients on one batch. Environments are axis 2."""

    precision: ClassVar[str] = "float32"

    network: Network
    feed: Feed
    index: int = 0  # how many steps have been taken
    schedule: Schedule = Schedule(steps=1, rate=0, batch_size=0)  # noqa: RUF009
    transform: Callable[["Step", Batch], Batch] | None = None

    @property
    def population(self) -> Population:
        return self.feed.population

    @property
    def warming_up(self) -> bool:
        return self.index < self.schedule.warm_up

    @property
    def state(self) -> dict[str, Any]:
        """What a method keeps from step to step. Any `nn.Parameter` or module here is trained."""
        return self.feed.state

    @property
    def parameters(self) -> list[Tensor]:
        """All that is trained: the network's parameters, then the method's own."""
        return self.network.parameters + self.feed.own_parameters()

    def own_network(self, name: str, inputs: Tensor, sizes: Sequence[int]) -> Tensor:
        """Apply the method's own ReLU network to `inputs` [seed, trial, unit, row].

        It is made on first use, with layers of these `sizes`, and is trained with the model.
        """
        if name not in self.feed.networks:
            start = Network.random(self.population, (inputs.shape[2], *sizes), f"network {name}")
            self.feed.networks[name] = start.trainable(self.population)
        layers = self.feed.networks[name].layers
        return affine(layers[-1], features(layers, inputs))

    def with_gates(self, gates: Tensor) -> Self:
        """The same step, on the same rows and environments, behind other gates."""
        twin = replace(self)
        vars(twin).update(gates=gates, batch=self.batch, envs=self.envs)
        return twin

    def draw(self, purpose: str, draw: Callable[[np.random.Generator, int], np.ndarray]) -> Tensor:
        """This step's entry [seed, 1, ...] of a random stream; see `Population.stream`."""
        if purpose not in self.feed.streams:
            self.feed.streams[purpose] = self.population.stream(purpose, draw)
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
    def x_target(self) -> Tensor:
        """As many unlabelled target rows as the batch has rows [seed, 1, column, row]."""
        x, size = self.population.x_target, self.batch.x.shape[-1]
        rows = self.draw("target rows", lambda rng, n: rng.integers(x.shape[-1], size=(n, size)))
        return x.mT[torch.arange(len(x), device=x.device)[:, None, None], 0, rows].mT

    def features_of(self, x: Tensor) -> Tensor:
        """The last layer's inputs [seed, trial, unit, row] for any standardised rows."""
        return features(self.layers, x)

    def outputs_of(self, x: Tensor) -> Tensor:
        """Predictions or logits [seed, trial, output, row] for any standardised rows."""
        return forward(self.layers, x)

    @cached_property
    def features(self) -> Tensor:
        """The last layer's inputs for the batch."""
        return self.features_of(self.batch.x)

    @property
    def last_inputs(self) -> Tensor:
        """What gradients in the last layer are made of. Trees have these, but no features."""
        return self.features

    @cached_property
    def outputs(self) -> Tensor:
        """Predictions or logits [seed, trial, output, row]."""
        if skips_features(self.layers) and "features" not in vars(self):
            return self.outputs_of(self.batch.x)
        return affine(self.layers[-1], self.features)

    @cached_property
    def losses(self) -> Tensor:
        """[seed, trial, row]"""
        return self.population.loss(self.outputs, self.batch.y)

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
        rows = scale_derivative(self.population.loss, self.outputs, self.batch.y)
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
        inputs = self.last_inputs.mT  # first, so that the outputs reuse them
        slopes = self.population.loss.slope(self.outputs, self.batch.y)
        weighted = self.envs.unsqueeze(3) * slopes.unsqueeze(2)
        weight = product(weighted.flatten(2, 3), inputs)
        return weight.unflatten(2, weighted.shape[2:4]), weighted.sum(-1, keepdim=True)

    @property
    def gradients(self) -> Tensor:
        """Each risk's gradient in the last layer's weights [seed, trial, env, weight]."""
        return self.layer_gradients[0].flatten(3)

    @cached_property
    def row_gradients(self) -> Tensor:
        """Each row's gradient in the last layer's weights and bias [seed, trial, weight, row]."""
        inputs = torch.constant_pad_nd(self.last_inputs, (0, 0, 0, 1), 1)
        slopes = self.population.loss.slope(self.outputs, self.batch.y)
        return (slopes.unsqueeze(3) * inputs.unsqueeze(2)).flatten(2, 3)

    def hessian_times(self, directions: Tensor) -> Layer:
        """The gradient, in the last layer, of sum(directions * layer_gradients[0])."""
        moves = product(directions.flatten(2, 3), self.features).unflatten(2, directions.shape[2:4])
        move = moves.mul_(self.envs.unsqueeze(3)).sum(2)
        curved = self.population.loss.hessian_times(self.outputs, move)
        return product(curved, self.features.mT), curved.sum(-1, keepdim=True)


def reverse_gradient(values: Tensor) -> Tensor:
    """The same values, with their gradient negated. Whatever made them becomes an adversary."""
    return 2 * values.detach() - values
