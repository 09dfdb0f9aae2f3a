import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.ensemble import RandomForestRegressor
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from covshift.methods import RSW, Sample, ShiftClassifier, ShiftRegressor, get_method
from covshift.methods.check import toy_sample

TOY = toy_sample(0)


@parametrize_with_checks([ShiftRegressor(), ShiftClassifier()])
def test_scikit_learn_conventions(estimator, check):
    check(estimator)


@pytest.mark.parametrize("method", [RSW(steps=300), "ridge"])
def test_grid_search_reaches_the_methods_hyperparameters(method):
    frame = pd.DataFrame(TOY.x, columns=list("abcde"))
    pipeline = make_pipeline(
        StandardScaler().set_output(transform="pandas"), ShiftRegressor(method)
    )
    search = GridSearchCV(pipeline, {"shiftregressor__method__strength": [1e-3, 1e3]}, cv=2)
    search.fit(frame, TOY.y, shiftregressor__sample_weight=np.linspace(1, 2, len(frame)))
    assert len(set(search.cv_results_["mean_test_score"])) == 2
    assert list(search.best_estimator_[-1].selected_features_) == list("abcde")


def test_any_estimator_can_be_the_method():
    estimator = ShiftRegressor(RandomForestRegressor()).set_params(method__n_estimators=3)
    expected = RandomForestRegressor(3, random_state=0).fit(TOY.x, TOY.y).predict(TOY.x)
    np.testing.assert_allclose(clone(estimator).fit(TOY.x, TOY.y).predict(TOY.x), expected)


@pytest.mark.parametrize("model", ["linear", "mlp"])
@pytest.mark.parametrize("seed", range(3))
def test_units_do_not_matter(model, seed):
    rng = np.random.default_rng(seed)
    scale, offset = 10 ** rng.uniform(-6, 6, 5), rng.normal(size=5) * 1e6
    estimator = ShiftRegressor(RSW(steps=30, strength=1), model)
    plain = clone(estimator).fit(TOY.x, TOY.y).predict(TOY.x)
    moved = (TOY.x + offset) * scale
    got = estimator.fit(moved, TOY.y * 1e6 + 5e8).predict(moved)
    np.testing.assert_allclose((got - 5e8) / 1e6, plain, atol=1e-2)


def test_indicators_and_constants_keep_their_scale():
    x = np.column_stack([np.arange(100) == 7, np.full(100, 0.1), np.arange(100) == 50, TOY.y[:100]])
    x[60, 2] = 2
    scale = Sample(x, TOY.y[:100]).x_scale
    np.testing.assert_allclose(scale, [1, 1, *x[:, 2:].std(0)])


def test_collinear_columns_share_their_coefficient():
    x = np.column_stack([TOY.x[:, 0], TOY.x[:, 0]])
    np.testing.assert_allclose(ShiftRegressor().fit(x, 4 * x[:, 0]).coef_, [2, 2], atol=1e-4)


@pytest.mark.parametrize("model", ["linear", "mlp"])
def test_the_classifier_answers_in_the_targets_labels_after_pickling(model):
    sample = toy_sample(3)
    labels = np.array(["low", "mid", "top"])[sample.y]
    estimator = ShiftClassifier(get_method("irm").set_params(steps=100, strength=0.1), model)
    estimator.fit(sample.x, labels, envs=np.array(["a", "b", "c"])[sample.envs])
    assert pickle.loads(pickle.dumps(estimator)).score(sample.x, labels) > 0.6


@pytest.mark.parametrize(
    ("params", "fit", "message"),
    [
        ({"method": "rsw-mipp"}, {}, "did you mean 'rsw-mip'"),
        ({"model": "liner"}, {}, "did you mean 'linear'"),
        ({"method": RSW(weighting="sigmod")}, {}, "did you mean 'sigmoid'"),
        ({"method": RSW(strength=-1)}, {}, "strength = -1 must be a number from 0 up"),
        ({"method": RSW(strength="big")}, {}, "must be a number"),
        ({"method": RSW(n_envs=0)}, {}, "n_envs = 0 must be a whole number"),
        ({"method": RSW(steps=2.5)}, {}, "must be a whole number"),
        ({"method": RSW(rate=1e9, steps=5)}, {}, "diverged"),
        ({"method": "irm"}, {}, "two or more training environments"),
        ({"method": "irm"}, {"envs": [0, 1]}, "inconsistent numbers"),
        ({"method": "irm"}, {"envs": [0, 1, np.nan] * 40}, "missing"),
        ({"feature_groups": [0]}, {}, "feature_groups"),
        ({}, {"sample_weight": -np.ones(120)}, "negative"),
    ],
)
def test_bad_input_is_named(params, fit, message):
    with pytest.raises(ValueError, match=message):
        ShiftRegressor(**params).fit(TOY.x, TOY.y, **fit)
