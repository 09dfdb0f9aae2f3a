"""Give `compare` a real table's training environments, and score its model on the test ones."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from covshift.benchmark.comparison.fitted.model import FittedModel
from covshift.benchmark.comparison.lineup import FAVOURITE
from covshift.benchmark.comparison.result import Comparison
from covshift.benchmark.comparison.workflow import compare
from covshift.benchmark.sweep.scorers import score
from covshift.common.seeds import stream
from covshift.datasets import REAL_TABLES, TabularTask, get_task

TRAINING_ROWS = 6000
TEST_ROWS = 1000  # of each environment
LEVEL = 0.9


def cases() -> list[TabularTask]:
    """The real tables with several training environments, which `compare` needs."""
    tasks = map(get_task, REAL_TABLES)
    return [task for task in tasks if isinstance(task, TabularTask) and task.n_train_envs > 1]


def audit(task: TabularTask, **options: Any) -> pd.DataFrame:
    """One row for each test environment. `options` go to `compare`."""
    result = _compare(task, options)
    verdict, model, stack = result.verdict, result.model, _stack(result)
    low, high = verdict.chosen.range
    claims = {
        "table": task.name,
        "classes": task.n_classes,
        "recommended": verdict.chosen.name,
        "best_mean": min(verdict.ranking, key=lambda one: one.loss("mean")).name,
        "low": low,
        "high": high,
    }
    records = []
    for env in task.test_envs:
        rows = _some_rows(task, (env,), TEST_ROWS)
        x, y = task.table.features.iloc[rows], task.table.y[rows]
        scores = {
            "loss": _loss(model, task, x, y),
            "stack_loss": _loss(stack, task, x, y),
            "coverage": _coverage(model, x, y),
        }
        records.append(claims | {"env": env, "rows": len(y)} | scores)
    return pd.DataFrame(records)


def _some_rows(task: TabularTask, envs: tuple[str, ...], most: int) -> np.ndarray:
    return np.sort(stream(0, "audit").permutation(task.table.rows_of(envs))[:most])


def _compare(task: TabularTask, options: dict[str, Any]) -> Comparison:
    """Tell `compare` what a user would know: the order of the periods, and the subjects."""
    table, rows = task.table, _some_rows(task, task.train_envs, TRAINING_ROWS)
    names = {env: f"e{number:02}" for number, env in enumerate(task.train_envs)}
    frame = table.features.iloc[rows].reset_index(drop=True)
    frame = frame.assign(_target=table.y[rows], _env=[names[env] for env in table.env[rows]])
    known: dict[str, Any] = {
        "holdout": "forward" if task.ordered else None,
        "task": "classification" if task.n_classes else "regression",
    }
    # A block that spans environments, as a day may span sites, is no subject.
    if table.blocks is not None and frame["_env"].groupby(table.blocks[rows]).nunique().max() == 1:
        frame["_block"], known["group"] = table.blocks[rows], "_block"
    return compare(frame, "_target", "_env", jobs=1, **known | options)


def _stack(result: Comparison) -> FittedModel:
    """The model that `--use stack` would have given."""
    if result.verdict.chosen.method == FAVOURITE:
        return result.model
    recipe = replace(result.recipe, method=FAVOURITE, params={}, seed=result.experiment.seeds[0])
    return recipe.fitted_model(recipe.fit(), FAVOURITE)


def _loss(model: FittedModel, task: TabularTask, x: pd.DataFrame, y: np.ndarray) -> float:
    if not task.n_classes:
        return float(score("rmse", model.predict(x)[None], y)[0][0])
    probabilities = np.zeros((len(y), task.n_classes))  # training may have lacked a class
    probabilities[:, model.classes] = model.predict_proba(x)
    return float(score("log_loss", probabilities[None], y)[0][0])


def _coverage(model: FittedModel, x: pd.DataFrame, y: np.ndarray) -> float:
    if model.classes:
        sets = model.predict_set(x, LEVEL)
        return float(np.mean([label in own for label, own in zip(y, sets, strict=True)]))
    low, high = model.predict_interval(x, LEVEL)
    return float(np.mean((low <= y) & (y <= high)))
