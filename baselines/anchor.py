"""Anchor regression (Rothenhäusler et al. 2021), with the given environments as anchors.

Minimise mean(r^2) + (gamma - 1) * mean((P r)^2), where P r is the mean residual of each row's
environment and gamma is `strength`. For least squares that is ERM on rows moved towards or away
from their environment's mean. MLPs, and classes (r = probability - label), are adaptations.
"""

import torch
from torch import Tensor

from covshift.methods import LogUniform, Method, Population, Step, Tuned, tune
from covshift.methods.engine.environments import given
from covshift.methods.engine.exact import COLLINEAR
from covshift.methods.engine.losses import Squared
from covshift.methods.engine.network import Network, Trained
from covshift.methods.engine.population import product


class Anchor(Method):
    """Penalise residuals that differ between the given environments."""

    label = "Anchor"
    needs_envs = True

    strength: Tuned = tune(5.0, LogUniform(0.1, 100))

    def objective(self, step: Step) -> Tensor:
        loss, batch = step.population.loss, step.batch
        assert batch.envs is not None
        residuals = loss.slope(step.outputs, batch.y) / (2 if isinstance(loss, Squared) else 1)
        sizes = (batch.envs * batch.weight.unsqueeze(2)).sum(-1)
        between = (product(residuals, step.envs.mT).square().sum(2) * sizes).sum(-1)
        return step.risk + (self.strength - 1) * between

    def train(self, population: Population) -> Trained:
        if not (self.model.linear and population.squared):
            return super().train(population)
        terms = torch.cat([population.x, population.y], 2).double()  # centred, so no intercept
        weight = population.weight.unsqueeze(2).double()
        labels = given(population)
        assert labels is not None
        envs = labels * weight
        sums = terms @ envs.mT
        between = sums / envs.sum(-1).unsqueeze(2).clamp_min(1e-30) @ sums.mT
        gram = (terms * weight) @ terms.mT + (self.strength[..., None, None] - 1) * between
        beta = gram[..., -1:, :-1] @ torch.linalg.pinv(gram[..., :-1, :-1], rtol=COLLINEAR)
        return Network([(beta, torch.zeros_like(beta[..., :1]))])
