"""covshift beside scikit-learn, and beside the `stg` and `dro` packages where they work."""

import contextlib
import io
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.neural_network import MLPRegressor

from covshift.benchmark.speed.measure import SEED, Row, made_up, search, seconds, versus
from covshift.methods import Fit, Sample, ShiftClassifier, ShiftRegressor, fit_population

SHAPES = [(1000, 10), (100_000, 100), (7000, 35)]


def peers(folder: Path) -> Iterator[Row]:
    """The same fit through each library's Python interface."""
    pairs = {0: (ShiftRegressor(), Ridge(1e-6)), 2: (ShiftClassifier(), LogisticRegression())}
    for shape in SHAPES:
        for n_classes, pair in pairs.items():
            sample = made_up(*shape, n_classes)
            ours, theirs = (seconds(partial(each.fit, sample.x, sample.y), 1) for each in pair)
            yield versus(
                "linear erm, {:,} x {}".format(*shape), ours, type(pair[1]).__name__, theirs
            )
    yield _mlp_sweep(made_up(*SHAPES[0]))
    yield _package("stg", "mlp", _stg, SHAPES[0])
    for shape in (SHAPES[0], SHAPES[2]):
        yield _package("cvar-dro", "linear", _dro, shape)


def _package(
    name: str, model: str, peer: Callable[[Sample], Callable[[], Any]], shape: tuple[int, int]
) -> Row:
    sample, job = made_up(*shape), "{} {}, {:,} x {}".format(model, name, *shape)
    ours = seconds(partial(ShiftRegressor(name, model).fit, sample.x, sample.y), 1)
    package = f"the {peer.__name__[1:]} package"
    try:
        with contextlib.redirect_stdout(io.StringIO()):
            return versus(job, ours, package, seconds(peer(sample)))
    except Exception as error:  # optional, and not ours to mend
        return versus(job, ours, package, np.nan, f"{type(error).__name__}: {error}"[:60])


def _mlp_sweep(sample: Sample, trials: int = 40) -> Row:
    """scikit-learn's MLP gets the same shape, rate, batches and decay, and stops at our loss."""
    members = search("erm", sample, "mlp", trials)
    fits: list[Fit] = []
    ours = seconds(lambda: fits.extend(fit_population(members, "mlp")))
    x, y, theirs, reached = sample.inputs, sample.targets[0], 0.0, 0

    def objective(weights: list[np.ndarray], predictions: np.ndarray, decay: float) -> float:
        return np.mean((predictions - y) ** 2) + decay * sum(np.sum(w**2) for w in weights)

    for member, fit in zip(members, fits, strict=True):
        decay, layers = member.method.model.get_params()["decay"], fit.predict
        first, last = vars(layers)["weights"]
        scaled = (layers(sample.x) - sample.y_mean) / sample.y_scale
        goal = 1.02 * objective([first * sample.x_scale, last / sample.y_scale], scaled, decay)
        network = partial(
            MLPRegressor,
            hidden_layer_sizes=(64,),
            alpha=128 * decay,
            batch_size=128,
            random_state=SEED,
            learning_rate_init=1e-2,
            n_iter_no_change=1000,
        )
        # Find, off the clock, how many passes it needs; give up at twice our number of steps.
        probe, passes = network(), 0
        while (passes := passes + 1) < 250:
            if objective(probe.partial_fit(x, y).coefs_, probe.predict(x), decay) <= goal:
                reached += 1
                break
        with warnings.catch_warnings(action="ignore"):
            theirs += seconds(partial(network(max_iter=passes).fit, x, y))
    note = f"it came within 2% of our loss in {reached} of {trials}"
    return versus(f"mlp erm, {trials} fits", ours, "MLPRegressor in a loop", theirs, note)


def _stg(sample: Sample) -> Callable[[], Any]:
    from stg import STG

    x, y = sample.inputs, sample.targets.T.astype(np.float32)
    shape = {"input_dim": x.shape[1], "output_dim": 1, "hidden_dims": [64], "activation": "relu"}
    model = STG("cpu", task_type="regression", learning_rate=1e-2, batch_size=128, **shape)
    return partial(model.fit, x, y, nr_epochs=125, verbose=False)


def _dro(sample: Sample) -> Callable[[], Any]:
    from dro.linear_model.cvar_dro import CVaRDRO

    model = CVaRDRO(sample.x.shape[1], model_type="ols", solver="CLARABEL", alpha=0.2)
    return partial(model.fit, sample.x, sample.y)
