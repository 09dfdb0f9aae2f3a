"""What shifted in each test environment: whether ERM's loss rose, why, and which features moved."""

import logging
import sys
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from covshift.benchmark.comparison.decomposition import (
    Decomposition,
    RowLosses,
    chance_of_rise,
    decompose,
)
from covshift.benchmark.comparison.fitted.histograms import Histograms, one_per_block
from covshift.benchmark.comparison.out_of_fold import HeldOut, OutOfFold
from covshift.benchmark.comparison.performance import score_rows
from covshift.benchmark.metrics import MIN_ROWS
from covshift.benchmark.suites.own_table.folds import Folds
from covshift.benchmark.suites.own_table.rows import TableRows
from covshift.benchmark.sweep.scorers import row_losses
from covshift.common.messages import counted
from covshift.datasets.coding import TableCoding

log = logging.getLogger(__name__)

# The chances that a table with no shift names a rise, or a moved feature, in any environment.
RISE_ALPHA, MOVED_ALPHA = 0.01, 0.005
MIN_INDEPENDENT_ROWS = 5  # on each side
MAX_SPLIT = 20  # environments; the rise in any others is named, and not split


def diagnosed_metric(metric: str) -> str:
    """The metric itself if it is an average over rows, as it must be to be split."""
    return metric if metric in ("rmse", "mse", "accuracy") else "log_loss"


def diagnose(folds: Folds, predicted: OutOfFold) -> pd.DataFrame:
    """One row per test environment, in the units of `diagnosed_metric`; accuracy as error rate."""
    data, metric = folds.compared, diagnosed_metric(folds.tasks[0].metric)
    x = TableCoding.fit(data.features, folds.tasks[0].max_categories, clip=True).apply(
        data.features
    )
    histograms, envs = Histograms(data.features), len(predicted.tests)

    rows: dict[str, dict[str, Any]] = {}
    risen = {}
    for task, validation in zip(folds.tasks, predicted.validations, strict=True):
        trained = np.flatnonzero(data.env.isin(task.train_envs))
        before = histograms.count(one_per_block(trained, data.blocks))
        p = _row_losses(metric, validation, data, x)
        validation_loss = _loss(metric, validation, data)
        for env in task.test_envs:
            held = predicted.tests[env]
            q = _row_losses(metric, [held], data, x)
            after = histograms.count(one_per_block(held.rows, data.blocks))
            rows[env] = {
                "env": env,
                "rows": len(held.rows),
                "validation_loss": validation_loss,
                "loss": _loss(metric, [held], data),
                **_terms(Decomposition(np.nan), 1),
                "shift": "no clear rise",
                "moved": histograms.moved(before, after, MOVED_ALPHA / envs),
            }
            independent = min(p.independent_rows, q.independent_rows)
            if len(held.rows) < MIN_ROWS or independent < MIN_INDEPENDENT_ROWS:
                rows[env]["shift"] = "too few rows"
            elif chance_of_rise(p, q) < RISE_ALPHA / envs:
                unseen = task.n_classes > 0 and ~np.isin(data.y[held.rows], data.y[trained])
                from_unseen = np.average(q.loss * unseen, weights=q.weight)
                new_classes = from_unseen > (q.mean - p.mean) / 2
                rows[env]["shift"] = "new classes" if new_classes else "not split"
                risen[env] = p, q

    split = sorted(risen, key=lambda env: -rows[env]["loss"])[:MAX_SPLIT]
    for env in _with_progress(split):
        (p, q), row = risen[env], rows[env]
        parts = decompose(p, q)
        # Squared errors add up, so the parts of an RMSE are their shares of its rise.
        row |= _terms(parts, abs(row["loss"] - row["validation_loss"]) / (q.mean - p.mean))
        if row["shift"] == "not split":
            row["shift"] = parts.reading
    return pd.DataFrame([rows[env] for env in predicted.tests])


def _with_progress(envs: list[str]) -> Iterable[str]:
    if envs:
        log.info("Finding the cause of the rise in loss in %s.", counted(len(envs), "environment"))
    if not (envs and sys.stderr.isatty()):
        return envs
    from rich.console import Console
    from rich.progress import track

    return track(envs, "diagnosis", console=Console(stderr=True), transient=True)


def _terms(parts: Decomposition, scale: float) -> dict[str, float]:
    return {
        "from_x": scale * parts.covariate.value,
        "from_x_se": scale * parts.covariate.error,
        "from_y_given_x": scale * parts.conditional.value,
        "from_y_given_x_se": scale * parts.conditional.error,
        "overlap": parts.overlap,
    }


def _loss(metric: str, parts: Sequence[HeldOut], data: TableRows) -> float:
    mean = float(np.mean([score_rows(metric, held, data)[0] for held in parts]))
    return 1 - mean if metric == "accuracy" else mean


def _row_losses(metric: str, parts: Sequence[HeldOut], data: TableRows, x: np.ndarray) -> RowLosses:
    """Each row once, with its mean loss over the seeds that held it out.

    The prediction joins the inputs: it is a function of them, and says most about the loss.
    """
    losses, guesses = [], []
    for held in parts:
        guess, y = held.predictions, data.y[held.rows]
        loss = guess.argmax(axis=2) != y if metric == "accuracy" else row_losses(guess, y)
        losses.append(loss.mean(axis=0))
        guesses.append((guess if guess.ndim == 2 else guess.max(axis=2)).mean(axis=0))
    rows, position, times = np.unique(
        np.concatenate([held.rows for held in parts]), return_inverse=True, return_counts=True
    )
    loss, guess = (np.bincount(position, np.concatenate(v)) / times for v in (losses, guesses))
    # A regression's guesses may be in any units, and single precision must hold their differences.
    guess = (guess - data.y.mean()) / data.y.std() if parts[0].predictions.ndim == 2 else guess
    inputs = np.column_stack([x[rows], guess.astype(np.float32)])
    return RowLosses(inputs, loss, data.row_weights[rows], data.row_blocks[rows])
