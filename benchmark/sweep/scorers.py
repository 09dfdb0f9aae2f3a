"""The metrics, each computed for many fits at once, with its standard error over rows.

Predictions are [fit, row] for regression and probabilities [fit, row, class] for classification.
"""

from collections.abc import Callable

import numpy as np

Estimate = tuple[np.ndarray, np.ndarray]  # score [fit], standard error [fit]
Weight = np.ndarray | None  # positive [row]; None where all rows count equally

# The least probability that log loss counts, so that a few rows of a new class cannot decide it.
FLOOR = 1e-4


def score(metric: str, predictions: np.ndarray, y: np.ndarray, weight: Weight = None) -> Estimate:
    """Score every fit. What the rows cannot settle, such as one class's AUC, is NaN."""
    return _SCORERS[metric](predictions, y, weight) if len(y) else _undefined(predictions)


def row_losses(predictions: np.ndarray, y: np.ndarray, floor: float = FLOOR) -> np.ndarray:
    """The squared error, or the log loss, of each [fit, row]."""
    if predictions.ndim == 2:
        return (predictions - y) ** 2
    return -np.log(predictions[:, np.arange(len(y)), y].clip(floor))


def _undefined(predictions: np.ndarray) -> Estimate:
    return np.full(len(predictions), np.nan), np.full(len(predictions), np.nan)


def _mean(values: np.ndarray, weight: Weight) -> Estimate:
    mean, rows = np.average(values, axis=1, weights=weight), values.shape[1]
    if rows == 1:
        return mean, np.full_like(mean, np.nan)
    if weight is not None:
        values = (values - mean[:, None]) * weight / weight.mean()
    return mean, values.std(1, ddof=1) / np.sqrt(rows)


def _average(parts: list[Estimate]) -> Estimate:
    scores, errors = np.array(parts).swapaxes(0, 1)
    # A class with one row has no spread of its own; 0.5 is the most that a proportion can have.
    return scores.mean(0), np.sqrt((np.nan_to_num(errors, nan=0.5) ** 2).sum(0)) / len(parts)


def _among(weight: Weight, rows: np.ndarray) -> Weight:
    return None if weight is None else weight[rows]


def _mean_loss(predictions: np.ndarray, y: np.ndarray, weight: Weight) -> Estimate:
    return _mean(row_losses(predictions, y), weight)


def _exact_log_loss(predictions: np.ndarray, y: np.ndarray, weight: Weight) -> Estimate:
    return _mean(row_losses(predictions, y, floor=1e-15), weight)


def _rmse(predictions: np.ndarray, y: np.ndarray, weight: Weight) -> Estimate:
    mse, error = _mean_loss(predictions, y, weight)
    rmse = np.sqrt(mse)
    return rmse, error / np.where(rmse > 0, 2 * rmse, 1)


def _accuracy(probabilities: np.ndarray, y: np.ndarray, weight: Weight) -> Estimate:
    return _mean(probabilities.argmax(2) == y, weight)


def _balanced_accuracy(probabilities: np.ndarray, y: np.ndarray, weight: Weight) -> Estimate:
    correct = probabilities.argmax(2) == y
    classes = (y == label for label in np.unique(y))
    return _average([_mean(correct[:, rows], _among(weight, rows)) for rows in classes])


def _auc(probabilities: np.ndarray, y: np.ndarray, weight: Weight) -> Estimate:
    """Each class against the rest, averaged over the classes present; DeLong's standard error."""
    labels = np.unique(y)
    if len(labels) < 2:
        return _undefined(probabilities)
    parts = []
    for label in labels[1:] if probabilities.shape[2] == 2 else labels:
        inside, outside = probabilities[:, y == label, label], probabilities[:, y != label, label]
        weight_inside, weight_outside = _among(weight, y == label), _among(weight, y != label)
        if weight is None:  # sorted values are found much faster
            inside, outside = np.sort(inside), np.sort(outside)
        auc, error_inside = _mean(_share_below(outside, weight_outside, inside), weight_inside)
        _, error_outside = _mean(_share_below(inside, weight_inside, outside), weight_outside)
        parts.append((auc, np.hypot(error_inside, error_outside)))
    return _average(parts)


def _share_below(others: np.ndarray, weight: Weight, values: np.ndarray) -> np.ndarray:
    """For each fit and value, the share of `others` that lies below it. A tie counts half.

    Unweighted `others` come sorted.
    """
    shares, totals = [], np.arange(others.shape[1] + 1)
    for row, value in zip(others, values, strict=True):
        if weight is not None:
            order = row.argsort()
            row, totals = row[order], np.append(0, weight[order].cumsum())
        below = totals[row.searchsorted(value, "left")] + totals[row.searchsorted(value, "right")]
        shares.append(below / (2 * totals[-1]))
    return np.array(shares)


_SCORERS: dict[str, Callable[[np.ndarray, np.ndarray, Weight], Estimate]] = {
    "mse": _mean_loss,
    "rmse": _rmse,
    "accuracy": _accuracy,
    "balanced_accuracy": _balanced_accuracy,
    "auc": _auc,
    "log_loss": _mean_loss,
    "exact_log_loss": _exact_log_loss,
}
