"""What a user of `blanket` can count on."""

import pickle

import numpy as np
import pandas as pd
import pytest

from covshift.datasets.registry import get_task
from covshift.methods import Blanket, ShiftClassifier, ShiftRegressor
from covshift.methods.blanket import method, search

OUTCOMES = {
    "kinks": lambda s: 2 * np.abs(s[:, 0]) - np.maximum(s[:, 1], s[:, 2]) - 1,
    "products": lambda s: 1.5 * s[:, 0] * s[:, 1] + s[:, 2],
    "smooth": lambda s: 1.5 * np.sin(2 * s[:, 0] + s[:, 1]) - s[:, 2] / 2,
}


def regressor(model="mlp", **options):
    return ShiftRegressor(Blanket(steps=100), model, **options)


def classifier(model="mlp"):
    return ShiftClassifier(Blanket(steps=100), model)


def table(rows, columns, seed=1000):
    rng = np.random.default_rng(seed)
    return rng.normal(size=(rows, columns)), rng.normal(scale=0.3, size=rows)


def with_proxy(outcome, sign, seed):
    """Column 0 follows the outcome or its opposite, 1 is noise, and 2 to 4 cause it."""
    x, noise = table(600, 5, seed)
    f = outcome(x[:, 2:])
    x[:, 0] = sign * f + 0.2 * x[:, 0]
    return x, f + noise


def worst_error(predict, split, columns):
    return max(np.mean((predict(e.x[:, columns]) - e.y) ** 2) for e in split.tests.values())


@pytest.mark.parametrize("family", OUTCOMES)
def test_a_proxy_is_dropped_whatever_the_outcome(family):
    model = regressor().fit(*with_proxy(OUTCOMES[family], 1, 1000))
    x, y = with_proxy(OUTCOMES[family], -1, 1001)
    assert model.selected_features_.tolist() == [2, 3, 4]
    assert np.mean((model.predict(x) - y) ** 2) < 0.2


def test_three_proxies_among_thirty_shuffled_columns_are_dropped():
    split, order = get_task("sim3-p30").load(1000), np.random.default_rng(0).permutation(30)
    model = regressor().fit(split.train.x[:, order], split.train.y)
    assert not model.support_[order >= 27].any()
    assert worst_error(model.predict, split, order) < 0.31


def test_without_the_search_the_same_networks_keep_proxies():
    rows = get_task("sim3-p30").load(1000).train
    assert ShiftRegressor(Blanket(search=False)).fit(rows.x, rows.y).support_[27:].any()
    with pytest.raises(ValueError, match="true or false"):
        ShiftRegressor(Blanket(search="no")).fit(rows.x, rows.y)


def test_the_linear_model_is_least_squares_on_the_stable_features():
    split = get_task("independent-r2").load(1000)
    x, y = split.train.x, split.train.y
    model = regressor("linear").fit(x, y)
    np.testing.assert_array_equal(model.support_, split.stable)
    oracle = ShiftRegressor("erm").fit(x[:, split.stable], y)
    np.testing.assert_allclose(model.coef_, np.append(oracle.coef_, np.zeros(5)), atol=1e-6)


def test_a_classifier_drops_a_proxy():
    x, y = with_proxy(OUTCOMES["products"], 1, 1000)
    model = classifier().fit(x, np.where(y > 0, "up", "down"))
    x, y = with_proxy(OUTCOMES["products"], -1, 1001)
    assert model.selected_features_.tolist() == [2, 3, 4]
    assert model.score(x, np.where(y > 0, "up", "down")) > 0.85


def test_several_classes_keep_what_any_of_them_needs():
    x, noise = table(1300, 4)
    y = np.where(x[:, 0] + noise > 0.4, 0, 1 + (np.abs(x[:, 2]) > 0.7))
    model = classifier().fit(x[:300], y[:300])
    assert model.support_[[0, 2]].all()
    np.testing.assert_allclose(model.predict_proba(x).sum(axis=1), 1)
    assert model.score(x[300:], y[300:]) > 0.85


def test_both_models_choose_the_same_features_by_name():
    x, noise = table(200, 4)
    frame, y = pd.DataFrame(x, columns=list("abcd")), x[:, 1] ** 2 + x[:, 3] + noise
    for model in ("linear", "mlp"):
        assert regressor(model).fit(frame, y).selected_features_.tolist() == ["b", "d"]


def test_a_one_hot_block_is_kept_or_dropped_whole():
    model, dropped = regressor("linear", feature_groups=[7] * 4 + [2] + [5] * 4), 0
    for seed in range(1000, 1005):
        x, noise = table(200, 1, seed)
        useful, useless = np.eye(4)[np.random.default_rng([seed, 1]).integers(4, size=(2, 200))]
        model.fit(np.hstack([useful, x, useless]), 2 * useful[:, 0] + x[:, 0] + noise)
        assert model.support_[:5].all()
        assert len(set(model.support_[5:])) == 1
        dropped += not model.support_[5]
    assert dropped >= 4  # a useless feature looks useful by chance now and then


def test_predictions_ignore_dropped_columns_and_survive_pickling():
    x, y = with_proxy(OUTCOMES["smooth"], 1, 1002)
    model = regressor().fit(x[:300], y[:300])
    assert not model.support_.all()
    changed = np.where(model.support_, x, 1e6)
    np.testing.assert_allclose(pickle.loads(pickle.dumps(model)).predict(changed), model.predict(x))


def test_a_seed_fixes_the_fit():
    x, noise = table(100, 2)
    first, again, other = (
        regressor(random_state=seed).fit(x, x[:, 0] * x[:, 1] + noise).predict(x)
        for seed in (1, 1, 2)
    )
    np.testing.assert_array_equal(first, again)
    assert not np.array_equal(first, other)


@pytest.mark.parametrize("unit", [1e-6, 1e6])
def test_weights_decide_which_rows_count_whatever_their_scale(unit):
    x, noise = table(400, 2)
    heavy = np.arange(400) < 200
    y = np.where(heavy, x[:, 0], x[:, 1]) + noise
    model = regressor("linear").fit(x, y, sample_weight=unit * np.where(heavy, 1, 1e-4))
    assert model.support_.tolist() == [True, False]


def test_many_weak_copies_are_not_mistaken_for_proxies():
    x, noise = table(3000, 13)
    x, y = x[:, :1] + x[:, 1:], x[:, 0] + noise
    ours, erm = (m.fit(x[:1000], y[:1000]) for m in (regressor("linear"), ShiftRegressor("erm")))
    assert 1 - ours.score(x[1000:], y[1000:]) < 1.05 * (1 - erm.score(x[1000:], y[1000:]))


@pytest.mark.parametrize(("rows", "columns"), [(30, 60), (60, 100), (100, 60)])
def test_columns_that_rival_the_rows_do_not_interpolate(rows, columns):
    x, noise = table(rows, columns)
    model = regressor("linear").fit(x, 2 * x[:, 5] - x[:, 9] + noise)
    assert model.support_[[5, 9]].all()
    assert model.support_.sum() <= 4


def test_exact_copies_and_constants_are_dropped_without_noise():
    x, _ = table(100, 2)
    wide = np.column_stack([x, x, np.ones(100)])
    model = regressor("linear").fit(wide, x @ [1, 2])
    assert model.support_.sum() == 2
    assert model.score(wide, x @ [1, 2]) > 0.9999


@pytest.mark.parametrize("model", ["linear", "mlp"])
def test_an_unrelated_or_constant_target_gets_its_mean(model):
    x, noise = table(200, 3)
    for y in (5 + noise, np.full(200, 5.0)):
        fitted = regressor(model).fit(x, y)
        assert not fitted.support_.any()
        np.testing.assert_allclose(fitted.predict(x), y.mean(), atol=1e-3)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("rows", [2, 3, 6, 15])
def test_a_handful_of_rows_gives_finite_answers(rows):
    x, _ = table(rows, 3)
    assert np.isfinite(regressor().fit(x, x[:, 0] ** 2).predict(x)).all()
    assert np.isfinite(classifier().fit(x, np.arange(rows) % 3).predict_proba(x)).all()


def test_a_long_sorted_table_is_searched_on_a_random_part(monkeypatch):
    monkeypatch.setattr(method, "SEARCHED_ROWS", 400)
    monkeypatch.setattr(search, "EXPLORED_ROWS", 200)
    x, noise = table(2000, 3)
    x = x[np.argsort(x[:, 0])]
    y = np.abs(x[:, 0]) * 2 + noise
    assert np.mean((regressor().fit(x, y).predict(x) - y) ** 2) < 0.12
