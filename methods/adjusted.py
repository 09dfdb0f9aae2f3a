"""Predictors that adjust or combine others. Predicting with them needs no torch."""

from dataclasses import dataclass

import numpy as np

from covshift.methods.fit import Predictor, probabilities


@dataclass(frozen=True)
class Reweighed:
    """A classifier under other class priors."""

    predict: Predictor
    ratio: np.ndarray  # [class]

    def __call__(self, x: np.ndarray) -> np.ndarray:
        return under_priors(self.predict(x), self.ratio)


def under_priors(probabilities: np.ndarray, ratio: np.ndarray) -> np.ndarray:
    odds = probabilities * ratio
    return odds / odds.sum(1, keepdims=True)


@dataclass(frozen=True)
class Aggregated:
    """A weighted sum of predictors' outputs, plus an intercept."""

    parts: list[tuple[float, Predictor]]
    intercept: np.ndarray  # [output]
    classifies: bool

    def __call__(self, x: np.ndarray) -> np.ndarray:
        outputs = self.intercept + sum(w * as_outputs(predict(x)) for w, predict in self.parts)
        return probabilities(outputs) if self.classifies else outputs[:, 0]


def as_outputs(predictions: np.ndarray) -> np.ndarray:
    """A number, or logits that sum to 0, as [row, output]."""
    if predictions.ndim == 1:
        return predictions[:, None]
    logits = np.log(predictions.clip(1e-6))
    return logits - logits.mean(1, keepdims=True)
