"""Wasserstein DRO (Sinha, Namkoong and Duchi 2018).

Minimise the mean over rows of max_delta [loss(x + delta) - cost * |delta|^2], where `cost` is the
paper's gamma. Regression and linear models are adaptations. For least squares the optimum is
ridge regression with strength J / cost, J being the optimal value, so no ascent is needed.
"""

import math
from collections.abc import Callable
from dataclasses import replace

import torch
from torch import Tensor

from covshift.methods import LogUniform, Method, Population, Step, Tuned, tune
from covshift.methods.engine.batches import Batch
from covshift.methods.engine.exact import solve
from covshift.methods.engine.loop import Schedule
from covshift.methods.engine.network import Trained


class DRO(Method):
    """Train on rows moved by an adversary who pays for distance."""

    label = "DRO"

    cost: Tuned = tune(2.0, LogUniform(0.3, 100), within=(1e-9, math.inf))
    ascent_steps: int = 15

    def transform(self, step: Step, batch: Batch) -> Batch:
        loss = step.population.loss
        if self.model.linear:
            # A linear model's adversary moves along the coefficients, so ascend in that span.
            weight, outputs = step.layers[0][0].detach(), step.outputs_of(batch.x).detach()
            gram = weight @ weight.mT
            shift = self.ascend(lambda a: loss.slope(outputs + gram @ a, batch.y), outputs)
            return replace(batch, x=batch.x + weight.mT @ shift)

        def slope(delta: Tensor) -> Tensor:
            moved = (batch.x + delta).requires_grad_()
            return torch.autograd.grad(loss(step.outputs_of(moved), batch.y).sum(), moved)[0]

        like = batch.x.expand(*self.cost.shape, -1, -1)
        return replace(batch, x=batch.x + self.ascend(slope, like))

    def ascend(self, slope: Callable[[Tensor], Tensor], like: Tensor) -> Tensor:
        """The authors' damped iteration towards delta = slope(delta) / (2 cost)."""
        reach, delta = 0.5 / self.cost[..., None, None], torch.zeros_like(like)
        for index in range(self.ascent_steps + 1):
            delta = delta.lerp(reach * slope(delta), 1 / math.sqrt(index + 1))
        return delta

    def default_schedule(self, population: Population) -> Schedule:
        schedule = super().default_schedule(population)
        return replace(schedule, batch_size=256) if self.model.linear else schedule

    def train(self, population: Population) -> Trained:
        if not (self.model.linear and population.squared):
            return super().train(population)
        # Dinkelbach's iteration on J = cost * mse / (cost - |beta|^2), from the constant's value.
        value, x = torch.ones_like(self.cost), population.x
        for _ in range(10):
            network = solve(population, ridge=value / self.cost)
            mse = (population.loss(network.outputs(x), population.y) * population.weight).sum(-1)
            room = self.cost - network.layers[0][0].square().sum((2, 3))
            value = value.minimum(self.cost * mse / room.clamp_min(1e-12))
        return network
