"""Every kind of model keeps the contract, and sits under the methods that suit it."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import torch
from sklearn.base import clone
from sklearn.ensemble import ExtraTreesClassifier, ExtraTreesRegressor
from sklearn.linear_model import LinearRegression, Ridge
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from torch import nn

from covshift.methods import (
    MLP,
    Member,
    ShiftClassifier,
    ShiftRegressor,
    TorchModel,
    Trees,
    fit_population,
    get_method,
    get_model,
    model_names,
)
from covshift.methods.check import check_model, toy_sample

TOY = toy_sample(0)


def small_net(n_inputs, n_outputs, width=8):
    layers = nn.Linear(n_inputs, width), nn.BatchNorm1d(width), nn.ReLU(), nn.Dropout(0.1)
    return nn.Sequential(*layers, nn.Linear(width, n_outputs))


@pytest.mark.parametrize(
    "model", [*model_names(), ExtraTreesClassifier(5, min_samples_leaf=5), KNeighborsRegressor()]
)
def test_a_model_passes_the_check(model):
    assert [finding for finding in check_model(get_model(model)) if not finding.passed] == []


@pytest.mark.parametrize(
    ("model", "widths"),
    [(MLP(), [64]), (MLP(width=7, depth=3), [7, 7, 7]), (MLP(width=[9, 4]), [9, 4])],
)
def test_an_mlp_has_the_layers_that_were_asked_for(model, widths):
    fit = ShiftRegressor(get_method("erm").set_params(steps=2), model).fit(TOY.x, TOY.y).fit_
    assert [len(bias) for bias in fit.predict.biases] == [*widths, 1]


def test_a_torch_model_trains_as_a_plain_loop_does():
    start = nn.Sequential(nn.Linear(5, 6), nn.Tanh(), nn.Linear(6, 1))
    model = TorchModel(lambda *_: start, steps=25, rate=0.01, decay=0.01)
    ours = ShiftRegressor(model=model).fit(TOY.x, TOY.y).predict(TOY.x)

    x, y = torch.tensor(TOY.inputs), torch.tensor(TOY.targets.T).float()
    optimiser = torch.optim.Adam(start.parameters(), lr=0.01)
    cosine = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, 25)
    for _ in range(25):
        optimiser.zero_grad()
        decay = sum(layer.weight.square().sum() for layer in start[::2])
        ((start(x) - y).square().mean() + 0.01 * decay).backward()
        optimiser.step()
        cosine.step()
    expected = start(x).detach().numpy()[:, 0] * TOY.y_scale + TOY.y_mean
    np.testing.assert_allclose(ours, expected, atol=1e-4)


@pytest.mark.parametrize(
    "name", ["jtt", "groupdro", "irm", "rsw-mip", "mixup", "stg", "dro", "eiil", "hrm"]
)
@pytest.mark.parametrize("n_classes", [0, 3])
def test_a_users_network_sits_under_any_method_and_repeats_itself(name, n_classes):
    sample, method = toy_sample(n_classes), get_method(name).set_params(steps=8)
    state = torch.get_rng_state()
    first, again, other = (
        fit_population([Member(method, replace(sample), seed)], small_net)[0].predict(sample.x)
        for seed in (1000, 1000, 1001)
    )
    np.testing.assert_array_equal(first, again)
    assert np.isfinite(first).all() and not np.allclose(first, other)
    assert torch.get_rng_state().equal(state)


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda i, o: nn.Sequential(nn.Linear(i, o), nn.Sigmoid()), "must end in nn.Linear"),
        (lambda i, o: nn.Sequential(nn.Linear(i, 4)), "gives 4 outputs a row, not 1"),
        (lambda i, o: None, "must give a torch.nn.Module"),
        (nn.Linear(5, 1), "each fit needs a new one"),
    ],
)
def test_a_network_that_cannot_serve_is_refused_with_the_cause(build, message):
    with pytest.raises(ValueError, match=message):
        ShiftRegressor(model=build).fit(TOY.x, TOY.y)


@pytest.mark.parametrize("wrap", [lambda e: e, lambda e: make_pipeline(StandardScaler(), e)])
@pytest.mark.parametrize("name", ["jtt", "dwr"])
def test_least_squares_as_an_estimator_equals_the_linear_model(name, wrap):
    ours, theirs = (
        ShiftRegressor(name, model).fit(TOY.x, TOY.y).predict(TOY.x)
        for model in ("linear", wrap(LinearRegression()))
    )
    np.testing.assert_allclose(theirs, ours, atol=1e-5)


def test_an_estimator_without_weights_gets_rows_in_proportion_to_them():
    x, y = np.zeros((100, 1)), np.repeat([0.0, 1.0], 50)
    fitted = ShiftRegressor(model=KNeighborsRegressor(100)).fit(x, y, sample_weight=1 + 2 * y)
    assert fitted.predict(x[:1]) == pytest.approx(0.75, abs=0.011)


def test_an_objective_on_an_estimator_is_refused_with_the_reason():
    with pytest.raises(ValueError, match=r"vrex needs an objective.*ExtraTreesRegressor"):
        ShiftRegressor("vrex", ExtraTreesRegressor()).fit(TOY.x, TOY.y, envs=TOY.envs)


@pytest.mark.parametrize(
    ("model", "name", "values"),
    [
        (MLP(steps=60), "width", [1, 16]),
        ("trees", "steps", [1, 80]),
        (TorchModel(small_net, steps=60), "width", [1, 16]),
        (Ridge(), "alpha", [1e6, 1]),
    ],
)
def test_a_grid_search_reaches_the_models_hyperparameters(model, name, values):
    estimator = ShiftRegressor(model=model)
    search = GridSearchCV(estimator, {f"model__{name}": values}, cv=2).fit(TOY.x, TOY.y)
    assert search.best_params_ == {f"model__{name}": values[1]}
    assert repr(clone(estimator)) == repr(estimator)


def test_a_methods_decay_and_rate_override_its_models():
    def predict(params, model):
        method = get_method("erm").set_params(steps=20, **params)
        return ShiftRegressor(method, model).fit(TOY.x, TOY.y).predict(TOY.x)

    np.testing.assert_array_equal(predict({"decay": 0.5}, "mlp"), predict({}, MLP(decay=0.5)))
    np.testing.assert_array_equal(predict({"rate": 0.5}, "trees"), predict({}, Trees(rate=0.5)))


@pytest.mark.parametrize("model", ["linear", "trees"])
def test_a_frame_may_hold_labels_and_gaps(model):
    rng = np.random.default_rng(1000)
    frame = pd.DataFrame({"kind": rng.choice(list("abcd"), 600), "size": rng.normal(size=600)})
    frame.loc[::7, "size"] = np.nan
    y = frame["kind"].isin(["a", "c"])
    assert ShiftClassifier(model=model).fit(frame, y).score(frame, y) == 1


@pytest.mark.parametrize(
    ("model", "message"),
    [("tres", "did you mean 'trees'"), (MLP(width=0), "width = 0"), (3, "not a covshift Model")],
)
def test_a_wrong_model_is_refused(model, message):
    with pytest.raises(ValueError, match=message):
        ShiftRegressor(model=model).fit(TOY.x, TOY.y)
