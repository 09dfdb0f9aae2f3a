"""A sweep of MLPs, beside a loop over scikit-learn's."""

import math
import warnings
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
from sklearn.neural_network import MLPRegressor

from covshift.benchmark.speed.measure import SEED, Row, made_up, search, seconds, versus
from covshift.methods import Fit, Sample, fit_population

TRIALS = 40
VALIDATION_ROWS = 2000
NEAR = 1.01  # times our validation loss
MOST_STEPS = 2000  # twice ours


def networks(folder: Path) -> Iterator[Row]:
    """40 trials of erm on the MLP. scikit-learn gets the same width, batches and decays."""
    for rows, columns in [(1000, 10), (6000, 35)]:
        yield _sweep(made_up(rows + VALIDATION_ROWS, columns), rows)


def _sweep(table: Sample, rows: int) -> Row:
    """scikit-learn is told after how many passes it first matches our validation loss."""
    sample, x_valid, y_valid = table.take(np.arange(rows)), table.x[rows:], table.y[rows:]
    members = search("erm", sample, "mlp", TRIALS)
    fits: list[Fit] = []
    ours = seconds(lambda: fits.extend(fit_population(members, "mlp")))

    x, y, batch = sample.inputs, sample.targets[0], max(rows // 32, 128)
    scaled = ((x_valid - sample.x_mean) / sample.x_scale).astype(x.dtype)
    most, theirs, matched = math.ceil(MOST_STEPS * batch / rows), 0.0, 0

    def loss(predictions: np.ndarray) -> float:
        return float(np.mean((predictions - y_valid) ** 2))

    for member, fit in zip(members, fits, strict=True):
        network = partial(
            MLPRegressor,
            hidden_layer_sizes=(64,),
            alpha=batch * member.method.model.get_params()["decay"],
            batch_size=batch,
            random_state=SEED,
            learning_rate_init=1e-2,
            n_iter_no_change=most,
        )
        probe, goal, passes = network(), NEAR * loss(fit.predict(x_valid)), 0
        while (passes := passes + 1) < most:
            if (
                loss(probe.partial_fit(x, y).predict(scaled) * sample.y_scale + sample.y_mean)
                < goal
            ):
                matched += 1
                break
        with warnings.catch_warnings(action="ignore"):
            theirs += seconds(partial(network(max_iter=passes).fit, x, y))
    job = f"{TRIALS} fits, {rows:,} x {table.x.shape[1]}"
    note = f"it came within 1% of our validation loss in {matched} of {TRIALS}"
    return versus(job, ours, "MLPRegressor in a loop", theirs, note)
