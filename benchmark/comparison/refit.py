"""Train a row of the table once more, for the per-row predictions that records do not keep."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from covshift.benchmark.suites.own_table import TableTask
from covshift.benchmark.suites.search import configure
from covshift.benchmark.sweep.training import load, sample_of
from covshift.datasets import Rows
from covshift.methods import Member, Method, fit_population, get_model


@dataclass(frozen=True)
class Predicted:
    rows: Rows
    predictions: np.ndarray


@dataclass(frozen=True)
class HeldOut:
    """One test environment, with the fold and the model that it was scored on."""

    task: TableTask
    validation: Predicted
    test: Predicted


def refit(
    tasks: Sequence[TableTask], method: Method, picks: pd.DataFrame, device: str
) -> dict[str, HeldOut]:
    """Repeat, in each fold, the first seed's fit among one row's `picks`."""
    held_out = {}
    first = picks[picks["seed"] == picks["seed"].min()]
    for task, pick in zip(tasks, first.itertuples(), strict=True):
        split = load(task, pick.seed)
        bound = method.on(method.own_model or get_model(pick.model))
        member = Member(configure(bound, pick.params), sample_of(split, method, task), pick.seed)
        (fit,) = fit_population([member], device=device)
        validation = Predicted(split.validation, fit.predict(split.validation.x))
        for env, rows in split.tests.items():
            held_out[env] = HeldOut(task, validation, Predicted(rows, fit.predict(rows.x)))
    return held_out
