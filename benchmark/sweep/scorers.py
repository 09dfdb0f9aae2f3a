"""The metrics, each computed for many fits at once, with its standard error over rows.

Predictions are [fit, row] for regression and probabilities [fit, row, class] for classification.
"""

from collections.abc import Callable

import numpy as np

Estimate = tuple[np.ndarray, np.ndarray]  # score [fit], standard error [fit]


def score(metric: str, predictions: np.ndarray, y: np.ndarray) -> Estimate:
    """Score every fit. What the rows cannot settle, such as one class's AUC, is NaN."""
    return _SCORERS[metric](predictions, y) if len(y) else _undefined(predictions)


def _undefined(predictions: np.ndarray) -> Estimate:
    return np.full(len(predictions), np.nan), np.full(len(predictions), np.nan)


def _mean(values: np.ndarray) -> Estimate:
    mean, rows = values.mean(1), values.shape[1]
    if rows == 1:
        return mean, np.full_like(mean, np.nan)
    return mean, values.std(1, ddof=1) / np.sqrt(rows)


def _average(parts: list[Estimate]) -> Estimate:
    scores, errors = np.array(parts).swapaxes(0, 1)
    # A class with one row has no spread of its own; 0.5 is the most that a proportion can have.
    return scores.mean(0), np.sqrt((np.nan_to_num(errors, nan=0.5) ** 2).sum(0)) / len(parts)


def _mse(predictions: np.ndarray, y: np.ndarray) -> Estimate:
    return _mean((predictions - y) ** 2)


def _rmse(predictions: np.ndarray, y: np.ndarray) -> Estimate:
    mse, error = _mse(predictions, y)
    rmse = np.sqrt(mse)
    return rmse, error / np.where(rmse > 0, 2 * rmse, 1)


def _accuracy(probabilities: np.ndarray, y: np.ndarray) -> Estimate:
    return _mean(probabilities.argmax(2) == y)


def _balanced_accuracy(probabilities: np.ndarray, y: np.ndarray) -> Estimate:
    correct = probabilities.argmax(2) == y
    return _average([_mean(correct[:, y == label]) for label in np.unique(y)])


def _log_loss(probabilities: np.ndarray, y: np.ndarray) -> Estimate:
    return _mean(-np.log(probabilities[:, np.arange(len(y)), y].clip(1e-15)))


def _auc(probabilities: np.ndarray, y: np.ndarray) -> Estimate:
    """Each class against the rest, averaged over the classes present; DeLong's standard error."""
    labels = np.unique(y)
    if len(labels) < 2:
        return _undefined(probabilities)
    parts = []
    for label in labels[1:] if probabilities.shape[2] == 2 else labels:
        inside = np.sort(probabilities[:, y == label, label])
        outside = np.sort(probabilities[:, y != label, label])
        auc, error_inside = _mean(_share_below(outside, inside))
        _, error_outside = _mean(_share_below(inside, outside))
        parts.append((auc, np.hypot(error_inside, error_outside)))
    return _average(parts)


def _share_below(ordered: np.ndarray, values: np.ndarray) -> np.ndarray:
    """For each fit and value, the share of `ordered` that lies below it. A tie counts half."""
    counts = [
        row.searchsorted(value, "left") + row.searchsorted(value, "right")
        for row, value in zip(ordered, values, strict=True)
    ]
    return np.array(counts) / (2 * ordered.shape[1])


_SCORERS: dict[str, Callable[[np.ndarray, np.ndarray], Estimate]] = {
    "mse": _mse,
    "rmse": _rmse,
    "accuracy": _accuracy,
    "balanced_accuracy": _balanced_accuracy,
    "auc": _auc,
    "log_loss": _log_loss,
}
