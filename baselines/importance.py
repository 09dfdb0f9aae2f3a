"""Importance weighting (Shimodaira 2000): weight each row by (p_target(x) / p_train(x))^flattening.

The density ratio is the odds of a logistic regression that tells target rows from training rows,
which is skada's default. `flattening` is the paper's lambda: 1 removes the bias, and less trades it
for variance. Where the two sets barely overlap, a few rows take all the weight; the diagnostic
`ess` shows it.
"""

from dataclasses import replace

import numpy as np
from torch import Tensor

from covshift.methods import Method, Population, Sample, Tuned, Uniform, solve, tune
from covshift.methods.engine.losses import Logistic


class Importance(Method):
    """Density-ratio weights towards the unlabelled target rows."""

    label = "Importance"
    needs_target = True

    flattening: Tuned = tune(1.0, Uniform(0, 1), within=(0, 1))

    def weights(self, population: Population) -> Tensor:
        samples = list(map(_training_and_target, population.samples))
        both = replace(population, samples=samples, trials=1, loss=Logistic())
        logits = solve(both).outputs(both.x[..., : population.n_rows]).squeeze(2)
        odds = (self.flattening[..., None] * logits).softmax(-1).clamp_min(1e-20)
        return odds / (odds * population.weight).sum(-1, keepdim=True)

    def effort(self, n_classes: int, image: bool) -> float:
        return 2 if self.model.linear else 1


def _training_and_target(sample: Sample) -> Sample:
    assert sample.x_target is not None
    sizes = [len(sample.x), len(sample.x_target)]
    weight = np.append(sample.share * sizes[0], np.ones(sizes[1]))
    x = np.vstack([sample.x, sample.x_target])
    return Sample(x, np.repeat([0, 1], sizes), 2, weight, image=sample.image)
