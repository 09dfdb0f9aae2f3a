"""Prediction intervals and sets of classes, calibrated on held-out environments.

This is split conformal prediction with the environment as the unit. A row's *error* is its absolute
residual, or minus the log of its true class's probability. A threshold on errors misses a share of
each held-out environment's rows. We expect it to miss the mean of those shares, plus one standard
error of that mean: about the worse of two environments, and the pooled rows of many.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

THRESHOLDS = 400
# Until more environments show otherwise, their shares of misses differ by this much of their mean.
USUAL_SPREAD = 0.5
BANDS, BAND_ROWS = 5, 100  # of predictions, between which the size of residuals may differ
SMALLEST_PROBABILITY = 1e-12


class Answers(NamedTuple):
    """One environment's rows, predicted by a model that never saw it."""

    predictions: np.ndarray  # [row], or probabilities [row, class]
    y: np.ndarray
    weight: np.ndarray


@dataclass(frozen=True)
class Calibration:
    thresholds: np.ndarray  # rising
    misses: np.ndarray  # the share of rows that each is expected to miss
    centres: np.ndarray  # of the bands of predictions; unused for classes
    scales: np.ndarray  # the unit of errors at each centre

    @classmethod
    def fit(cls, envs: Sequence[Answers]) -> Self:
        centres, scales = _bands(envs)
        errors = [_errors(env, centres, scales) for env in envs]
        # The ranks crowd towards the top, where the levels that people ask for lie.
        ranks = 1 - np.linspace(1, 0, THRESHOLDS) ** 2
        thresholds = np.unique(np.quantile(np.concatenate(errors), ranks, method="higher"))
        shares = np.array(
            [_missed(own, env.weight, thresholds) for own, env in zip(errors, envs, strict=True)]
        )
        mean, count = shares.mean(axis=0), len(envs)
        variance = (((shares - mean) ** 2).sum(axis=0) + (USUAL_SPREAD * mean) ** 2) / count
        # A new row may exceed every error that was seen.
        misses = mean + np.sqrt(variance / count) + 1 / (sum(map(len, errors)) + 1)
        return cls(thresholds, np.minimum.accumulate(misses), centres, scales)

    def interval(self, predictions: np.ndarray, level: float) -> tuple[np.ndarray, np.ndarray]:
        reach = self._threshold(level) * np.interp(predictions, self.centres, self.scales)
        return predictions - reach, predictions + reach

    def members(self, probabilities: np.ndarray, level: float) -> np.ndarray:
        """Mark the classes [row, class] of each row's set, which always holds the likeliest."""
        likeliest = probabilities == probabilities.max(axis=1, keepdims=True)
        return likeliest | (_surprise(probabilities) <= self._threshold(level))

    def _threshold(self, level: float) -> float:
        check_level(level)
        enough = self.misses <= 1 - level
        if not enough.any():
            most = np.floor(1e5 * (1 - self.misses[-1])) / 1e5
            raise ValueError(f"the held-out rows support a level of {most:g} at most, not {level}")
        return float(self.thresholds[enough.argmax()])


def check_level(level: float) -> None:
    if not 0 < level < 1:
        raise ValueError(f"an interval's level lies between 0 and 1, such as 0.9, not {level:g}")


def _surprise(probabilities: np.ndarray) -> np.ndarray:
    return -np.log(probabilities.clip(SMALLEST_PROBABILITY))


def _errors(env: Answers, centres: np.ndarray, scales: np.ndarray) -> np.ndarray:
    if env.predictions.ndim == 2:
        return _surprise(env.predictions[np.arange(len(env.y)), env.y])
    return np.abs(env.y - env.predictions) / np.interp(env.predictions, centres, scales)


def _missed(errors: np.ndarray, weight: np.ndarray, thresholds: np.ndarray) -> np.ndarray:
    order = np.argsort(errors)
    covered = np.append(0, weight[order].cumsum())
    return 1 - covered[errors[order].searchsorted(thresholds, "right")] / covered[-1]


def _bands(envs: Sequence[Answers]) -> tuple[np.ndarray, np.ndarray]:
    """How residuals grow with the prediction, as those of prices and counts do."""
    predictions, y, _ = map(np.concatenate, zip(*envs, strict=True))
    if predictions.ndim == 2 or (predictions == y).all():
        return np.zeros(1), np.ones(1)
    residuals, count = np.abs(y - predictions), np.clip(len(y) // BAND_ROWS, 1, BANDS)
    edges = np.quantile(predictions, np.arange(1, count) / count)
    band = np.unique(edges.searchsorted(predictions), return_inverse=True)[1]
    centres, sizes = (np.bincount(band, v) / np.bincount(band) for v in (predictions, residuals))
    # A band may owe its size to the environments that happen to fill it, so it is shrunk.
    return centres, 0.75 * sizes + 0.25 * residuals.mean()
