"""Spectral decoupling (Pezeshki et al. 2021): minimise risk + strength * mean(outputs^2).

The default and range are DomainBed's. The model keeps its own weight decay, as it does there.
Regression is an adaptation, in which least squares shrinks by 1 / (1 + strength) towards the mean.
"""

from torch import Tensor

from covshift.methods import (
    LogUniform,
    Method,
    Network,
    Population,
    Step,
    Trained,
    Tuned,
    solve,
    tune,
)


class SD(Method):
    """Penalise large outputs, so that one easy feature cannot starve the others of gradient."""

    label = "SD"

    strength: Tuned = tune(0.1, LogUniform(1e-5, 0.1))

    def objective(self, step: Step) -> Tensor:
        size = (step.outputs.square().mean(2) * step.batch.weight).sum(-1)
        return step.risk + self.strength * size

    def train(self, population: Population) -> Trained:
        if not (self.model.linear and population.squared):
            return super().train(population)
        weight, bias = solve(population).layers[0]
        shrink = 1 / (1 + self.strength[..., None, None])
        return Network([(weight * shrink, bias * shrink)])

    def effort(self, n_classes: int, image: bool) -> float:
        return 0.05 if self.model.linear and not n_classes else 1
