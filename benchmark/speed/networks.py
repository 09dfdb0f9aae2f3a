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
        yield from _sweep(made_up(rows + VALIDATION_ROWS, columns), rows)


def _sweep(table: Sample, rows: int) -> Iterator[Row]:
    sample, x_valid, y_valid = table.take(np.arange(rows)), table.x[rows:], table.y[rows:]
    members = search("erm", sample, "mlp", TRIALS)
    fits: list[Fit] = []
    ours = seconds(lambda: fits.extend(fit_population(members, "mlp")))
    our_losses = [np.mean((fit.predict(x_valid) - y_valid) ** 2) for fit in fits]

    x, y, batch = sample.inputs, sample.targets[0], max(rows // 32, 128)
    scaled = ((x_valid - sample.x_mean) / sample.x_scale).astype(x.dtype)
    most, job = math.ceil(MOST_STEPS * batch / rows), f"{TRIALS} fits, {rows:,} x {x.shape[1]}"
    decays = [member.method.model.get_params()["decay"] for member in members]
    shared = {"hidden_layer_sizes": (64,), "batch_size": batch, "learning_rate_init": 1e-2}
    trials = [partial(MLPRegressor, alpha=batch * d, random_state=SEED, **shared) for d in decays]

    def loss(network: MLPRegressor) -> float:
        predictions = network.predict(scaled) * sample.y_scale + sample.y_mean
        return float(np.mean((predictions - y_valid) ** 2))

    def loop(networks: list[MLPRegressor]) -> float:
        with warnings.catch_warnings(action="ignore"):
            return seconds(lambda: [network.fit(x, y) for network in networks])

    def passes_to_reach(goal: float, network: MLPRegressor) -> int:
        return next((n for n in range(1, most) if loss(network.partial_fit(x, y)) < goal), most)

    theirs = loop(usual := [trial() for trial in trials])
    note = f"best validation loss {min(our_losses):.3f} and {min(map(loss, usual)):.3f}"
    yield versus(job, ours, "MLPRegressor, stopping by its own rule", theirs, note)

    pairs = zip(our_losses, trials, strict=True)
    passes = [passes_to_reach(NEAR * goal, trial()) for goal, trial in pairs]
    told = [t(max_iter=n, n_iter_no_change=most) for t, n in zip(trials, passes, strict=True)]
    note = f"it came within 1% of our validation loss in {sum(n < most for n in passes)} trials"
    yield versus(job, ours, "MLPRegressor, told when it matches us", loop(told), note)
