"""`compare` and `predict` on a user's table: beside AutoGluon, and as the table grows."""

import os
import subprocess
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from covshift.benchmark import compare
from covshift.benchmark.comparison.experiment import CompareOptions, make_experiment
from covshift.benchmark.speed.measure import (
    SEED,
    Row,
    Usage,
    announced_seconds,
    as_frame,
    command,
    made_up,
    seconds,
    versus,
)
from covshift.benchmark.sweep.runner import estimate
from covshift.benchmark.sweep.worker import ONE_THREAD

AUTOGLUON_PYTHON = "COVSHIFT_AUTOGLUON_PYTHON"  # the interpreter of an environment that has it
AUTOGLUON_FIT = """
import sys, pandas
from autogluon.tabular import TabularPredictor
TabularPredictor("y", path=sys.argv[2]).fit(pandas.read_csv(sys.argv[1]).drop(columns="env"))
"""


def comparison(folder: Path) -> Iterator[Row]:
    """The default `compare` on all cores, its announced time, and its diagnosis."""
    for rows in (6000, 20_000):
        table, job = _save(_table(rows, 20), folder), f"compare, {rows:,} x 20"
        announced, usage = _announced(table, folder), _compare(table, folder / str(rows))
        theirs, note = _autogluon(table, folder / f"autogluon-{rows}")
        yield versus(job, usage.seconds, "AutoGluon's default fit", theirs, note)
        yield versus(job, usage.seconds, "the time that --dry-run announces", announced)
    for shape in ((300, 200, 4), (10_000, 10, 100)):
        yield _diagnosis(*shape)


def comparison_growth(folder: Path) -> Iterator[Row]:
    """Each size of a table of 1,000 x 10, with 4 environments and 3 classes, times ten."""
    small = {"rows": 1000, "columns": 10, "envs": 4, "n_classes": 3}
    before = _compare_and_predict(_table(**small), folder / "small")
    for name, size in small.items():
        after = _compare_and_predict(_table(**small | {name: 10 * size}), folder / name)
        for job, usage in after.items():
            peaks = f"{usage.gigabytes:.2f} GB against {before[job].gigabytes:.2f} GB"
            what = f"{job}, {name} = {10 * size:,}"
            yield versus(what, usage.seconds, f"{name} = {size:,}", before[job].seconds, peaks)


def _table(rows: int, columns: int, envs: int = 4, n_classes: int = 0) -> pd.DataFrame:
    frame = as_frame(made_up(rows, columns, n_classes, envs))
    return frame.assign(y="class " + frame["y"].astype(str)) if n_classes else frame


def _save(frame: pd.DataFrame, folder: Path) -> Path:
    frame.to_csv(path := folder / "table.csv", index=False)
    return path


def _compare(table: Path, out: Path, *options: str) -> Usage:
    named = ("--target", "y", "--env", "env", "--first-seed", SEED, "--out", out)
    return command("compare", table, *named, *options)


def _compare_and_predict(frame: pd.DataFrame, out: Path) -> dict[str, Usage]:
    """One fold is enough to show growth. The model is the largest, whichever wins."""
    envs = frame["env"].unique()
    options = ("--train", ",".join(envs[: len(envs) * 3 // 4]), "--use", "stack")
    compared = _compare(_save(frame, out.parent), out, *options)
    new_rows = _save(pd.concat([frame] * 5), out.parent)
    return {
        "compare": compared,
        "predict": command("predict", out, new_rows, "--out", out / "predicted.csv"),
    }


def _announced(table: Path, folder: Path) -> float:
    experiment = make_experiment(
        table, CompareOptions(first_seed=SEED), {"target": "y", "env": "env"}
    )
    return announced_seconds(estimate(experiment.suite_with_final_fit, folder / "unused"))


def _autogluon(table: Path, out: Path) -> tuple[float, str]:
    """Its seconds with start-up, as ours are, and with as many threads as it likes."""
    if not (python := os.environ.get(AUTOGLUON_PYTHON)):
        return np.nan, f"skipped: set {AUTOGLUON_PYTHON}"
    environment = {name: value for name, value in os.environ.items() if name not in ONE_THREAD}
    fit = [python, "-P", "-c", AUTOGLUON_FIT, str(table), str(out)]
    return seconds(
        partial(subprocess.run, fit, env=environment, capture_output=True, check=True)
    ), ""


def _diagnosis(rows: int, columns: int, envs: int) -> Row:
    """The target moves in a quarter of the environments, so that there are rises to explain."""
    frame = _table(rows, columns, envs)
    frame["y"] += 8 * (np.arange(rows) % 4 == 0)
    result = compare(frame, "y", "env", methods="ridge", first_seed=SEED, jobs=1)
    job = f"diagnosis, {rows:,} x {columns}, {envs} environments"
    training = result.summary["seconds"].sum()
    return versus(job, seconds(lambda: result.diagnosis), "the training without stack", training)
