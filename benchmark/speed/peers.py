"""covshift beside scikit-learn, LightGBM, and the `stg` and `dro` packages where they work."""

import contextlib
import io
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.linear_model import LogisticRegression, Ridge

from covshift.benchmark.speed.measure import Row, made_up, seconds, versus
from covshift.methods import Sample, ShiftClassifier, ShiftRegressor, Trees
from covshift.methods.boosted import import_lightgbm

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
    yield _package("stg", "mlp", _stg, SHAPES[0])
    for shape in [(200, 5), SHAPES[0], SHAPES[2]]:
        yield _package("cvar-dro", "linear", _cvar, shape)
        yield _package("chi2-dro", "linear", _chi2, shape)


def trees(folder: Path) -> Iterator[Row]:
    """Fits on trees, beside LightGBM called directly with the same settings and its own loss."""
    lightgbm, model = import_lightgbm(), Trees()
    params = {
        "learning_rate": model.rate,
        "num_leaves": model.leaves,
        "lambda_l2": model.leaf_penalty,
        "feature_fraction": model.column_share,
        "extra_trees": model.random_splits,
        "num_threads": 1,
        "verbosity": -1,
    }

    def directly(sample: Sample) -> None:
        objective = {"objective": "binary" if sample.n_classes else "regression"}
        lightgbm.train(params | objective, lightgbm.Dataset(sample.x, sample.y), model.steps)

    for shape, n_classes in zip(SHAPES, (0, 0, 2), strict=True):
        sample = made_up(*shape, n_classes)
        theirs = seconds(partial(directly, sample), 1)
        for name in ("erm", "vrex"):
            estimator = (ShiftClassifier if n_classes else ShiftRegressor)(name, "trees")
            envs = sample.envs if name == "vrex" else None
            ours = seconds(partial(estimator.fit, sample.x, sample.y, envs=envs), 1)
            yield versus("{}, {:,} x {}".format(name, *shape), ours, "LightGBM", theirs)


def _package(
    name: str, model: str, peer: Callable[[Sample], Callable[[], Any]], shape: tuple[int, int]
) -> Row:
    sample, job = made_up(*shape), "{} {}, {:,} x {}".format(model, name, *shape)
    ours = seconds(partial(ShiftRegressor(name, model).fit, sample.x, sample.y), 1)
    package = f"the {name.rpartition('-')[2]} package"
    try:
        with contextlib.redirect_stdout(io.StringIO()):
            return versus(job, ours, package, seconds(peer(sample), 0.5))
    except Exception as error:  # optional, and not ours to mend
        return versus(job, ours, package, np.nan, f"{type(error).__name__}: {error}"[:60])


def _stg(sample: Sample) -> Callable[[], Any]:
    from stg import STG

    x, y = sample.inputs, sample.targets.T.astype(np.float32)
    shape = {"input_dim": x.shape[1], "output_dim": 1, "hidden_dims": [64], "activation": "relu"}
    model = STG("cpu", task_type="regression", learning_rate=1e-2, batch_size=128, **shape)
    return partial(model.fit, x, y, nr_epochs=125, verbose=False)


def _cvar(sample: Sample) -> Callable[[], Any]:
    from dro.linear_model.cvar_dro import CVaRDRO

    model = CVaRDRO(sample.x.shape[1], model_type="ols", solver="CLARABEL", alpha=0.2)
    return partial(model.fit, sample.x, sample.y)


def _chi2(sample: Sample) -> Callable[[], Any]:
    from dro.linear_model.chi2_dro import Chi2DRO

    model = Chi2DRO(sample.x.shape[1], model_type="ols", solver="CLARABEL")
    model.update({"eps": 2.0})  # its divergence lacks our factor of one half
    return partial(model.fit, sample.x, sample.y)
