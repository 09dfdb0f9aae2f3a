"""Each candidate's predictions for rows that it was not trained on, as the sweep stored them.

The table, the verdict and the diagnosis are all derived from these, and train no candidate again.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from covshift.benchmark.analysis.selection import select
from covshift.benchmark.comparison.experiment import Experiment
from covshift.benchmark.comparison.lineup import Candidate
from covshift.benchmark.records.predictions import Predictions


class HeldOut(NamedTuple):
    rows: np.ndarray  # positions in `Folds.compared`, rising
    predictions: np.ndarray  # [seed, row], or probabilities [seed, row, class]


@dataclass(frozen=True)
class OutOfFold:
    """The predictions of the trial that validated best in each fold and seed."""

    tests: dict[str, HeldOut]  # for each test environment, in the table's order
    validations: list[list[HeldOut]]  # for each fold and seed, since seeds hold out other rows


class OutOfFoldReader:
    def __init__(self, experiment: Experiment, frame: pd.DataFrame, stored: Predictions) -> None:
        self._experiment, self._frame, self._stored = experiment, frame, stored
        numbers = experiment.folds.compared.number
        self._rows = [  # [fold][seed][validation, then each test environment]
            [
                [np.searchsorted(numbers, part) for part in task.row_numbers(seed)]
                for seed in experiment.seeds
            ]
            for task in experiment.folds.tasks
        ]

    def read(self, candidate: Candidate) -> OutOfFold | None:
        """Return None if some fold or seed has no finished trial, or if it trained on test rows."""
        if candidate.role == "oracle":
            return None
        experiment, tasks = self._experiment, self._experiment.folds.tasks
        picks = select(candidate.fits_in(self._frame), experiment.request.select)
        seeds = experiment.seeds_of(candidate)
        if len(picks) < len(tasks) * len(seeds):
            return None
        keys = picks.set_index(["fold", "seed"])["key"]
        tests, validations = {}, []
        for task, rows in zip(tasks, self._rows, strict=True):
            fold = task.name if task.fold_of else ""
            by_seed = [
                list(map(_in_order, own_rows, self._stored.read(keys[fold, seed])))
                for seed, own_rows in zip(seeds, rows[: len(seeds)], strict=True)
            ]
            validation, *by_env = zip(*by_seed, strict=True)
            validations.append(list(validation))
            for env, parts in zip(task.test_envs, by_env, strict=True):
                tests[env] = HeldOut(parts[0].rows, np.concatenate([p.predictions for p in parts]))
        order = experiment.folds.compared.env.categories
        return OutOfFold({env: tests[env] for env in order if env in tests}, validations)


def _in_order(rows: np.ndarray, predictions: np.ndarray) -> HeldOut:
    order = np.argsort(rows)
    return HeldOut(rows[order], predictions[None, order])
