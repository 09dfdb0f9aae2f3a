"""The methods of the real tables run on every kind of model, with environments as they come."""

import pickle
from dataclasses import replace

import numpy as np
import pytest
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor
from torch import nn

from covshift.methods import Member, TorchModel, fit_population, get_method, get_model, predict_all
from covshift.methods.check import toy_sample

WEIGHTS_ONLY = ["balance", "maximin", "icp", "stablenet", "importance", "kmm", "prior-em"]
ON_FEATURES = ["dfr", "coral", "mmd", "dann", "target-coral", "target-dann"]
NAMES = [*WEIGHTS_ONLY, *ON_FEATURES, "fishr", "and-mask", "eqrm", "sd", "swad", "arl"]
SKIPPED = {
    "linear": {*ON_FEATURES, "swad"},
    "trees": {*ON_FEATURES, "swad", "and-mask"},
    "estimator": set(NAMES) - set(WEIGHTS_ONLY),
}


def awkward_sample(n_classes, seed=1000, n_envs=30):
    """Environments down to one row, of which most lack a class; weights; a constant column."""
    sample, rng = toy_sample(n_classes, 200, seed), np.random.default_rng(seed)
    small = [1, *[2] * (n_envs - 2)]
    envs = np.empty(200, int)
    envs[np.argsort(sample.y)] = np.repeat(range(n_envs), [200 - sum(small), *small])
    x = np.column_stack([sample.x, np.ones(200)])
    weight = rng.lognormal(size=200) * (rng.random(200) > 0.05)
    blocks = rng.integers(20, size=200)
    return replace(sample, x=x, envs=envs, weight=weight, blocks=blocks, x_target=x[:7] + 1)


def network(n_inputs, n_outputs):
    return nn.Sequential(nn.Linear(n_inputs, 8), nn.Tanh(), nn.Linear(8, n_outputs))


@pytest.mark.parametrize("n_classes", [0, 2, 4])
@pytest.mark.parametrize("name", NAMES)
def test_every_model_that_suits_gives_a_sound_fit(name, n_classes):
    sample = awkward_sample(n_classes)
    tree = (DecisionTreeClassifier if n_classes else DecisionTreeRegressor)(max_depth=2)
    models = {"torch": TorchModel(network), "estimator": tree}
    for kind in ["linear", "mlp", "trees", "torch", "estimator"]:
        method = get_method(name).set_params(steps=6, batch_size=32)
        method = method.on(get_model(models.get(kind, kind)))
        skipped = name in SKIPPED.get(kind, ()) or (name == "prior-em" and not n_classes)
        assert bool(method.why_skipped(n_classes, 30, has_target=True)) == skipped, kind
        if not skipped:
            (fit,) = fit_population([Member(method, sample, 1000)])
            predictions = pickle.loads(pickle.dumps(fit.predict))(sample.x)
            assert not fit.diverged and np.isfinite(predictions).all(), kind


@pytest.mark.parametrize("name", NAMES)
def test_a_seed_gives_the_same_fit_beside_another(name):
    method = get_method(name).set_params(steps=6, batch_size=32)
    members = [Member(method, awkward_sample(2, seed), seed) for seed in (1000, 1001)]
    together, alone = (fit_population(some, "mlp")[-1] for some in (members, members[1:]))
    np.testing.assert_allclose(*predict_all([together, alone], members[0].sample.x), atol=1e-3)


@pytest.mark.parametrize("bfloat16", [False, True])
@pytest.mark.parametrize("name", [name for name in NAMES if not get_method(name).tables_only])
def test_images_give_a_sound_fit(name, bfloat16, monkeypatch):
    monkeypatch.setattr("covshift.methods.engine.shortcuts.has_bfloat16", lambda: bfloat16)
    sample = awkward_sample(2, n_envs=2)
    sample = replace(sample, x=sample.x.clip(1.5) - 1.5, image=True)
    method = get_method(name).set_params(steps=3, batch_size=32)
    (fit,) = fit_population([Member(method, sample, 1000)], get_model("mlp").set_params(width=8))
    assert not fit.diverged and np.isfinite(fit.predict(sample.x)).all()
