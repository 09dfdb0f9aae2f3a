from types import SimpleNamespace

import numpy as np
import pytest
from sklearn import metrics

from covshift.benchmark.metrics import METRICS, large_enough
from covshift.benchmark.sweep.scorers import score
from covshift.benchmark.sweep.scoring import all_rows, diagnose, measure, slices
from covshift.datasets import Rows, Split

REFERENCES = {
    "mse": metrics.mean_squared_error,
    "rmse": metrics.root_mean_squared_error,
    "accuracy": lambda y, p: metrics.accuracy_score(y, p.argmax(1)),
    "balanced_accuracy": lambda y, p: metrics.balanced_accuracy_score(y, p.argmax(1)),
    "auc": lambda y, p: metrics.roc_auc_score(
        y, p[:, 1] if p.shape[1] == 2 else p, multi_class="ovr"
    ),
    "log_loss": metrics.log_loss,
}


def draw(metric, rng, fits, rows, classes=2):
    y = rng.permutation(np.arange(rows) % (classes + 1) % classes)
    if metric in ("mse", "rmse"):
        return y + rng.normal(size=(fits, rows)), y.astype(float)
    counts = rng.integers(1, 5, (fits, rows, classes)) + np.eye(classes)[y]  # with many ties
    return counts / counts.sum(2, keepdims=True), y


@pytest.mark.parametrize("classes", [2, 4])
@pytest.mark.parametrize("metric", METRICS)
def test_scores_equal_scikit_learns(metric, classes):
    predictions, y = draw(metric, np.random.default_rng(1000), 3, 60, classes)
    expected = [REFERENCES[metric](y, guess) for guess in predictions]
    assert score(metric, predictions, y)[0] == pytest.approx(expected)


@pytest.mark.parametrize("metric", METRICS)
def test_the_sampling_error_is_the_spread_of_the_score(metric):
    predictions, y = draw(metric, np.random.default_rng(1000), 600, 200)
    scores, errors = score(metric, predictions, y)
    assert errors.mean() == pytest.approx(scores.std(), rel=0.12)


def rows_of(y, envs=None):
    x = np.random.default_rng(len(y)).normal(size=(len(y), 3)).astype(np.float32)
    return Rows(x, np.array(y), envs)


def split_of(train, tests, n_classes=0, validation=None):
    tests = {name: rows_of(y) for name, y in tests.items()}
    return Split(rows_of(train), validation or rows_of(train), tests, n_classes, ("a", "b", "c"))


@pytest.mark.filterwarnings("error")
def test_what_tiny_and_one_class_environments_cannot_settle_is_undefined():
    split = split_of([0, 1] * 20, {"one": [1], "three": [0, 0, 0], "many": [0, 1, 1, 0] * 125}, 2)
    (fit,) = measure("accuracy", split, [np.eye(2)[rows.y][None] for rows in all_rows(split)])
    assert fit["test_scores"] == [1, 1, 1]
    assert np.isnan(fit["test_auc"]).tolist() == [True, True, False]
    assert np.isnan(fit["test_half_b"]).tolist() == [True, False, False]
    assert np.isnan(fit["test_errors"]).tolist() == [True, False, False]
    assert large_enough(fit["test_rows"]).tolist() == [False, False, True]
    assert large_enough([1, 3]).all()


def test_the_halves_part_an_environment():
    split = split_of([0.0, 1.0], {"env": [1.0, 2.0, 3.0, 4.0]})
    (fit,) = measure("mse", split, [np.zeros((1, len(rows))) for rows in all_rows(split)])
    assert (fit["test_half_a"], fit["test_half_b"], fit["test_scores"]) == ([5], [10], [7.5])


def test_predictions_that_barely_vary_are_collapsed():
    split = split_of(np.linspace(-1, 1, 50), {"env": [1.0]})
    fits = measure("mse", split, [np.outer([0.2, 0.25], rows.y) for rows in all_rows(split)])
    assert [fit["collapsed"] for fit in fits] == [True, False]
    split = split_of([0, 1], {"env": [1]}, 2)
    guesses = [np.eye(2)[[0 * rows.y, rows.y]] for rows in all_rows(split)]
    assert [fit["collapsed"] for fit in measure("accuracy", split, guesses)] == [True, False]


def test_robust_is_the_worst_training_environment_that_is_large_enough():
    envs = np.repeat([0, 1, 2], [20, 20, 2])
    split = split_of([0.0, 1.0], {"env": [1.0]}, validation=rows_of(envs + 1.0, envs))
    (fit,) = measure("mse", split, [np.zeros((1, len(rows))) for rows in all_rows(split)])
    assert fit["robust"] == 4


def test_without_environments_slices_tilt_the_covariates_whatever_the_target_or_units():
    rows = rows_of(np.zeros(90))
    other = Rows(rows.x * np.float32([1, 1024, 1]), np.arange(90.0))
    parts = slices(rows)
    assert [len(part) for part in parts] == [30] * 6
    assert {frozenset(part) for part in parts} == {frozenset(part) for part in slices(other)}
    assert all(np.linalg.norm(rows.x[part].mean(0)) > 0.6 for part in parts)


def test_gates_and_selections_are_set_against_the_stable_features():
    fit = SimpleNamespace(
        gates=np.array([1, 0.5, 0.2, 0]),
        selected=np.array([True, False, True, True]),
        diagnostics={"ess": 10},
    )
    expected = dict(ess=10, gate_stable=0.75, gate_variant=0.1, precision=0.333, recall=0.5)
    assert diagnose(fit, np.array([True, True, False, False])) == expected
    assert diagnose(fit, None) == {"ess": 10}


@pytest.mark.parametrize("classes", [2, 4])
@pytest.mark.parametrize("metric", METRICS)
def test_a_weight_counts_as_so_many_rows(metric, classes):
    rng = np.random.default_rng(1000)
    (predictions, y), weight = draw(metric, rng, 3, 60, classes), rng.integers(1, 9, 60)
    repeated = score(metric, predictions.repeat(weight, axis=1), y.repeat(weight))
    assert score(metric, predictions, y, weight / 7)[0] == pytest.approx(repeated[0])


@pytest.mark.parametrize("metric", METRICS)
def test_the_sampling_error_allows_for_weights(metric):
    rng = np.random.default_rng(1000)
    scores, errors = score(metric, *draw(metric, rng, 600, 200), rng.exponential(size=200))
    assert errors.mean() == pytest.approx(scores.std(), rel=0.12)


def test_every_score_of_a_record_is_weighted():
    rows = Rows(np.zeros((4, 1)), np.array([0.0, 0, 2, 2]), weight=np.array([3.0, 3, 1, 1]))
    (fields,) = measure("mse", Split(rows, rows, {"a": rows}, 0, ("x",)), [np.zeros((1, 4))] * 3)
    assert fields["train"] == fields["validation"] == fields["robust"] == 1
    assert fields["test_scores"] == fields["test_half_a"] == [1]
