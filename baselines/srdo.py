"""Sample reweighted decorrelation (Shen et al. 2020): reweight rows towards independent features.

Shuffle each feature on its own, train a network with layers (`width`, 5) to tell shuffled rows
from real ones, and weight each real row by its odds of being shuffled. The `cap` on weights, and
any use beyond linear and logistic regression, are adaptations. `steps`, if stated, is the length of
both trainings.
"""

import math
from dataclasses import replace

import numpy as np
from torch import Tensor

from covshift.methods import (
    MLP,
    Choice,
    LogUniform,
    Method,
    Network,
    Population,
    Sample,
    Tuned,
    tune,
)
from covshift.methods.engine.losses import Logistic


class SRDO(Method):
    """Density-ratio weights towards the product of the features' marginals."""

    label = "SRDO"
    tables_only = True

    width: Tuned = tune(100, Choice(5, 20, 100), within=(1, 1e4))
    cap: Tuned = tune(100.0, LogUniform(5, 100), within=(1, 1e9))

    def weights(self, population: Population) -> Tensor:
        def odds(width: float) -> Tensor:
            return density_ratio(population, (int(width), 5), self.steps)

        weights = population.each(self.width, odds)
        for _ in range(20):  # capping lowers the mean, which the other rows must then make up
            weights = (weights / weights.mean(-1, keepdim=True)).minimum(self.cap[..., None])
        return weights

    def effort(self, n_classes: int, image: bool) -> float:
        return 15 if self.model.linear else 3


class _Discriminator(MLP):
    def start(self, population: Population) -> Network:
        """Glorot's scale, as the authors have it."""
        layers = []
        for weight, bias in super().start(population).layers:
            scale = math.sqrt(6 * weight.shape[3] / sum(weight.shape[2:]))
            layers.append((scale * weight, scale * bias))
        # The last five units start on, and unused: else the first steps may kill them all.
        layers[-2][1].fill_(1)
        layers[-1][0].zero_()
        return Network(layers)


def density_ratio(
    population: Population, hidden: tuple[int, ...], steps: int | None = None
) -> Tensor:
    """Each row's odds [seed, 1, row], from a discriminator with these hidden layers."""
    samples = list(map(_real_and_shuffled, population.samples, population.rngs("shuffle")))
    both = replace(population, samples=samples, trials=1, loss=Logistic())
    model = _Discriminator(width=hidden, decay=1e-4, batch_size=256)
    logits = Method(steps=steps).on(model).train(both).outputs(both.x[..., : population.n_rows])
    return logits.squeeze(2).clamp(-30, 30).exp()


def _real_and_shuffled(sample: Sample, rng: np.random.Generator) -> Sample:
    shuffled = sample.x.copy()
    for feature in np.unique(sample.groups):
        block = sample.groups == feature
        rows = len(shuffled)
        order = (
            rng.permutation(rows)
            if sample.weight is None
            else rng.choice(rows, rows, p=sample.share)
        )
        shuffled[:, block] = sample.x[:, block][order]
    weight = np.append(sample.share * len(shuffled), np.ones(len(shuffled)))
    return Sample(np.vstack([sample.x, shuffled]), np.repeat([0, 1], len(shuffled)), 2, weight)
