"""Turn the fits of one seed into the measured fields of their records."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from covshift.benchmark.metrics import METRICS, large_enough
from covshift.benchmark.sweep.scorers import Estimate, score
from covshift.datasets import Rows, Split
from covshift.methods.sample import is_indicator

if TYPE_CHECKING:
    from covshift.methods.fit import Fit

COLLAPSE_SHARE = 0.05  # of the target's variance
TILT_AXES = 8
MIN_SLICE_ROWS = 10
# The fields that every classification task records, with the scorer of each.
OTHER_SCORES = {
    "test_balanced_accuracy": "balanced_accuracy",
    "test_auc": "auc",
    "test_log_loss": "exact_log_loss",
}


def all_rows(split: Split) -> list[Rows]:
    """The parts that `measure` wants predictions for, in order."""
    return [split.train, split.validation, *split.tests.values()]


def measure(metric: str, split: Split, predictions: Sequence[np.ndarray]) -> list[dict[str, Any]]:
    """Score each fit, given predictions [fit, row(, class)] for each of `all_rows(split)`."""
    train, validation, *tests = predictions

    def per_env(name: str, part: slice = slice(None)) -> np.ndarray:  # [score | error, fit, env]
        pairs = zip(tests, split.tests.values(), strict=True)
        return np.stack([_score(name, guess, rows, part) for guess, rows in pairs], axis=2)

    scores, errors = per_env(metric)
    columns = {
        "train": _rounded(_score(metric, train, split.train)[0], 16),
        "validation": _rounded(_score(metric, validation, split.validation)[0], 24),
        "robust": _rounded(_worst_slice(metric, validation, split.validation), 24),
        "test_scores": _rounded(scores, 24),
        "test_half_a": _rounded(per_env(metric, slice(0, None, 2))[0], 16),
        "test_half_b": _rounded(per_env(metric, slice(1, None, 2))[0], 16),
        "test_errors": _rounded(errors, 8),
        "collapsed": _collapsed(train, split).tolist(),
    }
    if split.n_classes:
        columns |= {key: _rounded(per_env(name)[0], 16) for key, name in OTHER_SCORES.items()}
    shared = {"test_envs": list(split.tests), "test_rows": list(map(len, split.tests.values()))}
    return [
        shared | dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)
    ]


def diagnose(fit: Fit, stable: np.ndarray | None) -> dict[str, float]:
    """The fit's own diagnostics and, where the stable features are known, how it treats them."""
    found = dict(fit.diagnostics)
    if stable is not None and fit.gates is not None:
        found["gate_stable"] = fit.gates[stable].mean()
        found["gate_variant"] = fit.gates[~stable].mean()
    if stable is not None and fit.selected is not None:
        hits = (fit.selected & stable).sum()
        found["precision"] = hits / max(fit.selected.sum(), 1)
        found["recall"] = hits / stable.sum()
    return {name: float(f"{value:.3g}") for name, value in found.items()}


def slices(rows: Rows) -> list[np.ndarray]:
    """Index the slices behind the `robust` rule.

    They are the training environments where there are several, and otherwise the lowest and the
    highest third of the rows along each leading principal axis of the covariates.
    """
    if rows.envs is not None and len(envs := np.unique(rows.envs)) > 1:
        parts = [np.flatnonzero(rows.envs == env) for env in envs]
        kept = large_enough([len(part) for part in parts], MIN_SLICE_ROWS)
        return [part for part, keep in zip(parts, kept, strict=True) if keep]
    third = len(rows) // 3
    if third < MIN_SLICE_ROWS:
        return [np.arange(len(rows))]
    x = rows.x.astype(np.float64)
    # Scaling an indicator would let its rarest category take an axis for itself.
    unscaled = (np.ptp(x, axis=0) == 0) | is_indicator(x)
    x = (x - x.mean(0)) / np.where(unscaled, 1, x.std(0))
    axes = np.linalg.eigh(x.T @ x).eigenvectors[:, -TILT_AXES:]
    orders = np.argsort(x @ axes, axis=0, kind="stable").T
    return [end for order in orders for end in (order[:third], order[-third:])]


def _score(
    metric: str, predictions: np.ndarray, rows: Rows, part: np.ndarray | slice = slice(None)
) -> Estimate:
    weight = None if rows.weight is None else rows.weight[part]
    return score(metric, predictions[:, part], rows.y[part], weight)


def _worst_slice(metric: str, predictions: np.ndarray, rows: Rows) -> np.ndarray:
    sign = METRICS[metric].sign
    losses = [sign * _score(metric, predictions, rows, part)[0] for part in slices(rows)]
    return sign * np.fmax.reduce(losses)


def _collapsed(predictions: np.ndarray, split: Split) -> np.ndarray:
    if split.n_classes:
        return np.ptp(predictions.argmax(2), axis=1) == 0
    return predictions.var(1) < COLLAPSE_SHARE * split.train.y.var()


def _rounded(values: np.ndarray, bits: int) -> list[Any]:
    """Keep `bits` significant bits: the rest is noise, and would triple the size of the records."""
    fraction, exponent = np.frexp(values)
    return np.ldexp(np.round(fraction * 2**bits), exponent - bits).tolist()
