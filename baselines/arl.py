"""Adversarially reweighted learning (Lahoti et al. 2020).

An adversary scores each row from its covariates and target, s = sigmoid(a(x, y)). The model
minimises the mean loss under the weights (1 + s / mean(s)) / 2, and the adversary maximises it.
As in the authors' code, the adversary is linear, so it can find regions of high loss but not single
noisy rows, and it waits while the model takes its first steps (here a quarter of them). A linear
model starts at ERM instead.

Both players use Adam for the authors' Adagrad, the adversary at about `adversary_rate`. Regression,
more than two classes, linear models and trees are adaptations.
"""

from dataclasses import replace

import torch
from torch import Tensor

from covshift.methods import (
    LogUniform,
    Method,
    Population,
    Schedule,
    Step,
    Tuned,
    reverse_gradient,
    tune,
)
from covshift.methods.engine.population import normalised


class ARL(Method):
    """Upweight whichever region of the data an adversary finds the model worst on."""

    label = "ARL"

    adversary_rate: Tuned = tune(1e-3, LogUniform(1e-4, 0.1))

    def objective(self, step: Step) -> Tensor:
        return step.risk if step.warming_up else (step.losses * self.shares(step)).sum(-1)

    def shares(self, step: Step) -> Tensor:
        """Each row's part [seed, trial, row] of the batch's weight."""
        batch = step.batch
        logits = step.own_network("adversary", torch.cat([batch.x, batch.y], 2), (1,)).squeeze(2)
        # Members share one rate, and under Adam a factor on a linear output acts as another.
        logits = logits * (self.adversary_rate[..., None] / step.schedule.own_rate)
        return (batch.weight + normalised(batch.weight * reverse_gradient(logits).sigmoid())) / 2

    def schedule(self, population: Population) -> Schedule:
        schedule = super().schedule(population)
        return replace(schedule, warm_up=0 if self.model.linear else schedule.steps // 4)

    def effort(self, n_classes: int, image: bool) -> float:
        return 1.3
