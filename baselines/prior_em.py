"""Re-estimate the class priors on unlabelled target rows (Saerens et al. 2002).

Train ERM. Then alternate between multiplying its probabilities by (target prior / training prior),
and setting the target prior to their mean over the target rows. This assumes that only the priors
shift, and that the probabilities are calibrated.

As in the code of Alexandari et al. (2020), the training prior is the model's mean probability, and
there are at most 100 rounds. We add one row at the training prior, so that no class dies out.
"""

from dataclasses import replace

import numpy as np

from covshift.methods import Fit, Method, Model, Population, Sample, predict_all
from covshift.methods.adjusted import Reweighed, under_priors

ROUNDS = 100
SETTLED = 1e-6


class PriorEM(Method):
    """ERM's probabilities, adjusted to the class frequencies of the target rows."""

    name = "prior-em"
    label = "Prior EM"
    needs_target = True

    def fit(self, population: Population) -> list[Fit]:
        fits = super().fit(population)
        return [
            _adjusted(fit, population.samples[index // population.trials])
            for index, fit in enumerate(fits)
        ]

    def skip_reason(
        self, model: Model, n_classes: int, n_envs: int, image: bool = False
    ) -> str | None:
        return None if n_classes else "re-estimates class priors, and the target is a number"


def _adjusted(fit: Fit, sample: Sample) -> Fit:
    assert sample.x_target is not None
    prior = sample.share @ predict_all([fit], sample.x)[0]
    ratio = prior_ratio(predict_all([fit], sample.x_target)[0], prior)
    history = [(step, Reweighed(predict, ratio)) for step, predict in fit.history]
    return replace(fit, predict=Reweighed(fit.predict, ratio), history=history)


def prior_ratio(probabilities: np.ndarray, prior: np.ndarray) -> np.ndarray:
    """Each class's target prior over its training `prior`, from the target rows' probabilities."""
    prior, ratio = prior.clip(1e-12), np.ones(len(prior))
    for _ in range(ROUNDS):
        counts = under_priors(probabilities, ratio).sum(0) + prior
        previous, ratio = ratio, counts / counts.sum() / prior
        if np.abs((ratio - previous) * prior).max() < SETTLED:
            break
    return ratio
