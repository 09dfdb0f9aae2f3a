"""Models and tasks in a suite, and the fits that a run folder can train again."""

import logging

import numpy as np
import pytest

from covshift.benchmark.runs import load_run
from covshift.benchmark.suites.reader import load_suite
from covshift.benchmark.sweep.runner import Resources, run_suite

NET = """
from torch import nn
from sizes import FACTOR

def build(n_inputs, n_outputs, width=2):
    return nn.Sequential(nn.Linear(n_inputs, FACTOR * width), nn.Linear(FACTOR * width, n_outputs))
"""
SUITE = """
tasks = ["wide"]
methods = ["erm", "jtt", "cvar-dro"]
models = ["deep", "trees", "mine", "forest"]
seeds = 1
first_seed = 1000
trials = 2

[task.wide]
use = "sim1-r2"
params = { n_features = 16, n_train = 200, train_bias = 4 }

[model.deep]
use = "mlp"
params = { width = 8, depth = 3, steps = 60 }

[model.trees]
params = { steps = 60 }
space = { leaves = { choice = [3] } }

[model.mine]
use = "net.py:build"
params = { width = 3, steps = 20 }

[model.forest]
use = "sklearn.ensemble:ExtraTreesRegressor"
params = { n_estimators = 3 }
"""


def write(folder, factor=2):
    for name, text in {"suite.toml": SUITE, "net.py": NET, "sizes.py": f"FACTOR={factor}"}.items():
        (folder / name).write_text(text)
    return load_suite(folder / "suite.toml")


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("suite")
    run_suite(write(folder), folder / "run", Resources(jobs=1))
    return load_run(folder / "run")


def test_every_pair_trains_or_is_skipped_with_its_reason(run):
    skipped = run.frame[run.frame["outcome"] != "done"]
    assert skipped[["method", "model", "outcome"]].values.tolist() == [
        ["cvar-dro", "forest", "skipped"]
    ]
    assert "does not offer" in skipped["reason"].item()
    drawn = run.frame.query("model == 'trees' and trial == 1")["params"].iloc[0]
    assert (drawn["model__leaves"], drawn["model__steps"]) == (3, 60)


@pytest.mark.parametrize(("model", "points"), [("deep", 50), ("trees", 50), ("forest", 1)])
def test_a_refit_is_the_selected_fit_with_its_predictions_and_curve(run, model, points, caplog):
    refit = run.refit("wide", "jtt", model, 1000)
    fits = run.frame.query("method == 'jtt' and model == @model")
    best = fits.loc[fits["validation"].idxmin()]
    rows = refit.predictions.query("part == 'test'")
    errors = (rows["y"] - rows["prediction"]).pow(2).groupby(rows["env"], sort=False).mean()
    np.testing.assert_allclose(errors, best["test_scores"], rtol=1e-2)
    assert len(refit.curve) == points and refit.split.train.x.shape == (200, 16)
    last = refit.curve.iloc[-1]
    assert (last["train"], last["validation"]) == pytest.approx(
        (best["train"], best["validation"]), rel=1e-2, abs=1e-9
    )
    assert not [record for record in caplog.records if record.levelno >= logging.WARNING]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [(("wide", "jt"), "did you mean 'jtt'"), (("wide", "cvar-dro", "forest"), "no finished fit")],
)
def test_a_refit_that_cannot_be_had_is_refused(run, arguments, message):
    with pytest.raises(ValueError, match=message):
        run.refit(*arguments)


def test_an_edited_helper_retrains_its_model_alone_and_a_move_retrains_nothing(tmp_path, trained):
    run_suite(write(tmp_path), tmp_path / "run")
    (elsewhere := tmp_path / "elsewhere").mkdir()
    for factor, expected in ((2, set()), (3, {"mine"})):
        trained.clear()
        run_suite(write(elsewhere, factor), tmp_path / "run")
        assert {job.model for job in trained} == expected


def test_a_method_that_sees_test_rows_is_an_oracle_whatever_it_calls_itself(tmp_path, trained):
    (tmp_path / "peek.py").write_text(
        "from covshift.methods import Method\n"
        "class Peek(Method):\n    sees = 'target'\n    role = 'method'"
    )
    (tmp_path / "s.toml").write_text('tasks = ["sim1-r2"]\nmethods = ["peek.py"]\nseeds = 1')
    frame = run_suite(load_suite(tmp_path / "s.toml"), tmp_path / "run").frame
    assert frame["role"].tolist() == ["oracle"]
