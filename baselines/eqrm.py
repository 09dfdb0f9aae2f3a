"""Empirical quantile risk minimisation (Eastwood et al. 2022), in its Gaussian form.

Fit a normal distribution to the environments' risks and minimise its `quantile`, the paper's alpha:
mean + z * standard deviation. As in DomainBed, the first half of training minimises the mean alone,
after which Adam starts afresh. A linear model starts at ERM instead. Trees are an adaptation.
"""

from dataclasses import replace

import torch
from torch import Tensor

from covshift.methods import Method, Population, Schedule, Step, Tuned, Uniform, tune


class EQRM(Method):
    """Minimise a risk that a new environment will probably not exceed."""

    label = "EQRM"
    needs_envs = True

    quantile: Tuned = tune(0.75, Uniform(0.5, 0.99), within=(0.5, 1 - 1e-7))

    def objective(self, step: Step) -> Tensor:
        mean = step.mean(step.risks)
        if step.warming_up:
            return mean
        count = (step.env_share > 0).sum(-1)
        variance = step.variance(step.risks) * (count / (count - 1).clamp_min(1))
        return mean + torch.special.ndtri(self.quantile) * (variance + 1e-16).sqrt()

    def schedule(self, population: Population) -> Schedule:
        schedule = super().schedule(population)
        return replace(schedule, warm_up=0 if self.model.linear else schedule.steps // 2)
