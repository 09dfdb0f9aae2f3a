"""IRMv1 (Arjovsky et al. 2019) on given environments.

Minimise mean_e risk_e + strength * mean_e D_e^2, where D_e is the derivative of risk_e in a scalar
that multiplies the output. A linear model starts at ERM; others warm up at strength 1.
"""

from dataclasses import replace

from torch import Tensor

from covshift.methods import LogUniform, Method, Population, Step, Tuned, tune
from covshift.methods.engine.loop import Schedule


class _Invariance(Method):
    """The mean risk over environments plus a penalty that is switched on after a warm-up."""

    strength: Tuned = tune(100.0, LogUniform(0.1, 1e5))

    def penalty(self, step: Step) -> Tensor:
        return step.irm_penalty

    def objective(self, step: Step) -> Tensor:
        strength = self.strength.clamp_max(1) if step.warming_up else self.strength
        return step.mean(step.risks) + strength * self.penalty(step)

    def default_schedule(self, population: Population) -> Schedule:
        # A strong penalty magnifies a batch's noise, which misleads a wide network the most.
        schedule = super().default_schedule(population)
        return replace(schedule, steps=400, batch_size=2048) if population.image else schedule

    def schedule(self, population: Population) -> Schedule:
        schedule = super().schedule(population)
        return schedule if self.model.linear else replace(schedule, warm_up=schedule.steps * 2 // 5)


class IRM(_Invariance):
    """One predictor that is optimal in every given environment."""

    label = "IRM"
    needs_envs = True
