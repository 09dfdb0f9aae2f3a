from dataclasses import replace

import numpy as np
import pytest
from sklearn.ensemble import ExtraTreesClassifier, ExtraTreesRegressor

from covshift.methods import Member, Sample, ShiftRegressor, Stack, fit_population
from covshift.methods.check import toy_sample
from covshift.methods.stack.combination import Evidence, combine
from covshift.methods.stack.folds import make_folds
from covshift.methods.stack.predictors import Forest


@pytest.mark.parametrize("seed", range(1000, 1012))
def test_folds_hold_out_whole_environments_and_blocks_and_never_the_past(seed):
    rng = np.random.default_rng(seed)
    count, ordered = rng.integers(1, 9), seed % 2 == 0
    blocks = np.arange(400) // 5
    envs = blocks % count
    sample = Sample(rng.normal(size=(400, 3)), rng.normal(size=400), 0, None, envs, None, False)
    *new, familiar = folds = make_folds(replace(sample, blocks=blocks, ordered=ordered), seed)
    assert new and familiar.envs is None
    for fold in folds:
        assert not set(blocks[fold.train]) & set(blocks[fold.held_out])
    for fold in new:
        assert not set(fold.envs[fold.train]) & set(fold.envs[fold.held_out])
        if ordered and count > 1:
            assert envs[fold.train].max() < envs[fold.held_out].min()


def test_weights_go_to_the_member_that_holds_up_and_are_the_same_in_any_unit():
    rng = np.random.default_rng(1000)
    y, envs = rng.normal(size=600), np.arange(600) % 3
    noise = rng.normal(0, 0.3, 600)
    predictions = np.stack([y + noise, y + noise * 0.9 + 3 * (envs == 2), np.zeros(600)])
    small, large = (
        combine([Evidence(unit * predictions, unit * y, np.ones(600), envs)], np.ones(3))[0]
        for unit in (1e-3, 1e6)
    )
    assert small[0] > 0.85
    np.testing.assert_allclose(small, large, atol=1e-3)


@pytest.mark.parametrize(("sharpened", "expected"), [(3, 3), (0.5, 1)])
def test_the_temperature_undoes_overconfidence_and_adds_none(sharpened, expected):
    rng = np.random.default_rng(1000)
    logits = rng.normal(0, 1.5, 4000)
    y = 1 * (rng.random(4000) < 1 / (1 + np.exp(-logits)))
    stated = 1 / (1 + np.exp(sharpened * logits[:, None] * [1, -1]))
    evidence = Evidence(stated[None], y, np.ones(4000), np.zeros(4000, int))
    assert combine([evidence], np.ones(1))[1] == pytest.approx(expected, rel=0.3)


@pytest.mark.parametrize("n_classes", [0, 4])
def test_a_forest_predicts_as_scikit_learns_does(n_classes):
    sample, new = toy_sample(3 if n_classes else 0), toy_sample(0, seed=1001).x
    kind = ExtraTreesClassifier if n_classes else ExtraTreesRegressor
    forest = kind(7, min_samples_leaf=2, random_state=0).fit(sample.x, sample.y + 1)
    expected = forest.predict_proba(new) if n_classes else forest.predict(new)
    ours = Forest.of(forest, n_classes)(new)
    np.testing.assert_allclose(ours[:, 1:] if n_classes else ours, expected, atol=1e-6)


def test_a_line_is_followed_into_a_new_environment_despite_a_wild_cell():
    rng = np.random.default_rng(1000)
    envs = np.arange(500) % 5
    x = rng.normal(size=(500, 3)) + np.outer(envs, [2, 0, 0])
    y = x[:, 0] - x[:, 1] + rng.normal(0, 0.3, 500)
    x[0, 2] = 9_999_999
    stack = ShiftRegressor(Stack(steps=100)).fit(x[envs < 4], y[envs < 4], envs=envs[envs < 4])
    trees = ShiftRegressor(model="trees").fit(x[envs < 4], y[envs < 4])
    errors = [np.square(m.predict(x[envs == 4]) - y[envs == 4]).mean() for m in (stack, trees)]
    assert errors[0] < 0.3 < 1 < errors[1]


@pytest.mark.parametrize(("rows", "n_classes"), [(4, 0), (14, 2), (40, 3)])
def test_tiny_tables_and_lone_classes_give_finite_predictions(rows, n_classes):
    sample = toy_sample(n_classes, rows=rows)
    sample = replace(
        sample, y=np.where(np.arange(rows) == 0, 2, sample.y % 2) if rows > 20 else sample.y
    )
    (fit,) = fit_population([Member(Stack(steps=5), sample, 1000)])
    assert not fit.diverged and np.isfinite(fit.predict(sample.x)).all()
