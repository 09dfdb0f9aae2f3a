"""mixup (Zhang et al. 2018): train on t * row + (1 - t) * partner, with t ~ Beta(alpha, alpha).

Linear use is an adaptation. For least squares the minimiser is ERM's whatever alpha is, so that
case is solved outright and has nothing to search.
"""

from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from covshift.methods import LogUniform, Method, Model, Population, Step, Tuned, tune
from covshift.methods.engine.batches import Batch
from covshift.methods.engine.loop import Schedule
from covshift.methods.engine.network import Trained
from covshift.methods.space import Distribution


class _Mixing(Method):
    alpha: Tuned = tune(1.0, LogUniform(0.1, 10), within=(1e-3, 1e3))

    def partners(self, step: Step, batch: Batch) -> Tensor:
        """Each row's partner [seed, trial, row], drawn in proportion to its weight."""
        return torch.searchsorted(batch.weight.cumsum(-1), self.uniforms(step, batch))

    def uniforms(self, step: Step, batch: Batch) -> Tensor:
        """A uniform number per row [seed, 1, row]."""
        rows = batch.x.shape[-1]
        return step.draw("partners", lambda rng, n: rng.random((n, rows), np.float32))

    def transform(self, step: Step, batch: Batch) -> Batch:
        from scipy.special import betaincinv

        alpha = self.alpha.cpu().numpy()
        level = step.draw("mix", lambda rng, n: rng.random(n)).cpu().numpy()
        t = step.population.tensor(betaincinv(alpha, alpha, level))[..., None, None]
        partners = self.partners(step, batch).clamp_max(batch.x.shape[-1] - 1)
        seeds = torch.arange(len(t), device=t.device)[:, None, None]

        def mix(values: Tensor) -> Tensor:
            return torch.lerp(values.mT[seeds, 0, partners], values.mT, t).mT

        return replace(batch, x=mix(batch.x), y=mix(batch.y))

    def default_schedule(self, population: Population) -> Schedule:
        # Every member has its own mixed rows, so large batches are costly.
        schedule = super().default_schedule(population)
        return replace(schedule, batch_size=128) if self.model.linear else schedule


class Mixup(_Mixing):
    """Train on random convex combinations of two rows."""

    label = "Mixup"

    def equals_erm(self, model: Model, n_classes: int) -> bool:
        return model.linear and not n_classes

    def space(self, model: Model, n_classes: int) -> dict[str, Distribution]:
        return {} if self.equals_erm(model, n_classes) else super().space(model, n_classes)

    def train(self, population: Population) -> Trained:
        solvable = self.model.linear and population.squared
        return (self.erm() if solvable else self).minimise(population)
