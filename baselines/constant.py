"""The control that ignores the covariates. A method that only matches it has learned nothing."""

from dataclasses import dataclass

import numpy as np

from covshift.methods import Fit, Method, Population, Sample


@dataclass
class _Always:
    value: np.ndarray

    def __call__(self, x: np.ndarray) -> np.ndarray:
        return np.repeat(self.value[None], len(x), axis=0)


class Constant(Method):
    """Predict the training mean, or the training class frequencies."""

    label = "Constant"
    role = "control"
    fixed_model = "constant"

    def fit(self, population: Population) -> list[Fit]:
        fits = [Fit(_Always(_mean(sample)), precision="float64") for sample in population.samples]
        return [fit for fit in fits for _ in range(population.trials)]


def _mean(sample: Sample) -> np.ndarray:
    if sample.n_classes:
        return np.bincount(sample.y, sample.share, sample.n_classes)
    return np.array(sample.y_mean)
