"""The model that ignores the covariates."""

import numpy as np

from covshift.methods.fit import Always, Predictor
from covshift.methods.models.contract import Cost, Model
from covshift.methods.sample import Sample


class Mean(Model):
    """The training mean, or the training class frequencies."""

    name = "constant"

    def fit(self, sample: Sample, seed: int) -> Predictor:
        if sample.n_classes:
            return Always(np.bincount(sample.y, sample.share, sample.n_classes))
        return Always(np.array(sample.y_mean))

    def cost(self, rows: int, columns: int, n_classes: int, image: bool, plain: bool) -> Cost:
        return Cost(0, 0.005)
