"""Fishr (Ramé et al. 2022): match the variances of per-row gradients across environments.

Minimise mean_e risk_e + strength * mean_j Var_e(v_ej / (1 - MEMORY)), where v_ej is a moving
average of the variance, over environment e's rows, of the loss's gradient in the last layer's
parameter j. As in DomainBed, the penalty is off for the first 30% of training, after which Adam
starts afresh. A linear model starts at ERM instead, and takes half its usual steps.

A batch may hold few rows of an environment, so its variance is estimated without bias, and needs
two rows to enter the average. Regression, linear models and trees are adaptations. Squared error
has far larger gradients than log loss, so the search reaches below the authors' 10.
"""

from dataclasses import replace
from typing import ClassVar

import torch
from torch import Tensor

from covshift.methods import LogUniform, Method, Population, Schedule, Step, Tuned, tune
from covshift.methods.engine.population import normalised, product
from covshift.methods.models.contract import Need

MEMORY = 0.95


class Fishr(Method):
    """Make the loss's gradients vary alike in every given environment."""

    label = "Fishr"
    needs: ClassVar[tuple[Need, ...]] = ("gradients", "objective")
    needs_envs = True

    strength: Tuned = tune(1000.0, LogUniform(1e-3, 1e4))

    def objective(self, step: Step) -> Tensor:
        if step.warming_up:
            return step.mean(step.risks)
        return self.strength * self.penalty(step) + step.mean(step.risks)

    def penalty(self, step: Step) -> Tensor:
        variances = gradient_variances(step)
        spare = 1 - step.envs.square().sum(-1, keepdim=True)  # (n - 1) / n for n equal rows
        counts = ((spare > 1e-3) & (spare < 1)).float()
        if step.feed.partial:
            variances = variances / spare.clamp_min(1e-3)
        total, mass = step.state.get("average", (0, 0))
        total, mass = MEMORY * total + counts * variances, MEMORY * mass + counts
        step.state["average"] = total.detach(), mass
        average = total / (mass.clamp_min(1e-6) * (1 - MEMORY))
        share = normalised((mass > 1e-6).float().mT)
        return (share @ (average - share @ average).square()).mean((2, 3))

    def default_schedule(self, population: Population) -> Schedule:
        schedule = super().default_schedule(population)
        return replace(schedule, steps=schedule.steps // 2) if self.model.linear else schedule

    def schedule(self, population: Population) -> Schedule:
        schedule = super().schedule(population)
        return replace(schedule, warm_up=0 if self.model.linear else schedule.steps * 3 // 10)

    def effort(self, n_classes: int, image: bool) -> float:
        return 1.6


def gradient_variances(step: Step) -> Tensor:
    """Each environment's variance of `step.row_gradients` [seed, trial, env, weight].

    A row's gradient is its slope times its input, so no table of them all is needed.
    """
    inputs = torch.constant_pad_nd(step.last_inputs, (0, 0, 0, 1), 1).mT
    slopes = step.population.loss.slope(step.outputs, step.batch.y).unsqueeze(2)
    weighted = step.envs.unsqueeze(3) * slopes
    means = product(weighted.flatten(2, 3), inputs)
    squares = product((weighted * slopes).flatten(2, 3), inputs.square())
    return (squares - means.square()).reshape(*weighted.shape[:3], -1)
