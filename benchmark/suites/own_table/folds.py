"""Cut a table into folds that mirror its use: on later periods, or on other environments."""

import hashlib
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from covshift.benchmark.suites.own_table.copies import find_copies, join_blocks
from covshift.benchmark.suites.own_table.design import Design, settings
from covshift.benchmark.suites.own_table.rows import (
    TableRows,
    category_limit,
    deal,
    pool_environments,
    sample_rows,
)
from covshift.benchmark.suites.own_table.task import TableTask
from covshift.benchmark.suites.own_table.wild import (
    describe_wild_features,
    wild_cells_of,
    wild_targets,
)
from covshift.common.messages import counted, listing
from covshift.common.seeds import stream
from covshift.datasets.table import Options, Table, load_table

MIN_TRAINING_ROWS = 10
MAX_PURGED = 0.25  # of the training rows, that may be left out so that every test row is scored

Sides = tuple[list[str], list[str]]  # the environments that train, and those that test


@dataclass(frozen=True)
class Folds:
    rows: TableRows  # all that a final model learns from
    compared: TableRows  # the sample of them that the tasks share
    tasks: list[TableTask]
    notes: list[str]  # how the table is tested, for the user
    wild_notes: list[str]  # they quote cells, and so are never stored

    @property
    def secret(self) -> str:
        """A text that only someone who has the compared rows can know."""
        return _digest(self.compared)


def table_tasks(files: Sequence[Path], name: str, **given: Any) -> list[TableTask]:
    """The tasks that a suite's `[task.NAME]` section describes."""
    options, design = settings(given)
    return make_folds(load_table(files, options), name, options, design).tasks


def make_folds(
    table: Table, name: str, options: Options, design: Design, unlabelled: bool = False
) -> Folds:
    """With `unlabelled`, half of each test environment is handed over without labels, unscored."""
    n_classes = len(table.schema.classes)
    metric, forward = design.metric_for(n_classes), _is_forward(table, design.holdout)
    env, training = pool_environments(table, design.folds)
    rows, notes = _rows_in_blocks(table, env)
    rows, wild_notes = _without_wild_targets(table, rows, options)
    compared = sample_rows(rows, design.max_rows)
    sides = _sides(compared.env, training, design.folds, forward, table.consecutive)

    tasks = []
    for number, (trained, tested) in enumerate(sides, start=1):
        data = _separated(compared, trained, tested)
        _require_trainable(data, trained, tested)
        present = set(data.env.unique())
        task = TableTask(
            name=f"{name}, fold {number}" if len(sides) > 1 else name,
            family=name,
            fold_of=name if len(sides) > 1 else None,
            metric=metric,
            n_classes=n_classes,
            ordered=forward,
            unlabelled=unlabelled,
            train_envs=tuple(env for env in trained if env in present),
            test_envs=tuple(env for env in tested if env in present),
            max_categories=category_limit(rows.features, len(rows.y)),
            data=data,
            digest=_digest(data),
        )
        _require_validation(task)
        tasks.append(task)

    notes += _describe(sides, forward, list(env.categories))
    if unlabelled:
        notes.append(
            "Half of each test environment stands in for the unlabelled rows, and every method is "
            "scored on the other half."
        )
    if shared := max(len(compared.y) - len(task.data.y) for task in tasks):
        notes.append(
            f"Up to {counted(shared, 'row')} are left out of a fold, since their copies or their "
            "group are on its other side."
        )
    if pooled := len(set(table.env_names) - set(env.categories)):
        notes.append(f"{counted(pooled, 'small environment')} are scored in pools.")
    if len(compared.y) < len(rows.y):
        notes.append(
            f"Methods are compared on {len(compared.y):,} random rows (--max-rows); "
            f"the chosen one predicts from all {len(rows.y):,}."
        )
    return Folds(rows, compared, tasks, notes, wild_notes)


def _rows_in_blocks(table: Table, env: pd.Categorical) -> tuple[TableRows, list[str]]:
    notes = []
    copies = find_copies(table.features, table.y)
    if copies is not None:
        count = counted(len(copies) - len(np.unique(copies)), "copied row")
        notes.append(f"Found {count}. Copies of a row stay on one side of every split.")
    if table.groups is not None:
        count = counted(len(np.unique(table.groups)), "group")
        notes.append(f"There are {count}, each of which stays on one side of every split.")
    blocks, number = join_blocks(copies, table.groups), np.arange(len(table.y))
    rows = TableRows(
        table.features, table.y, env, table.weight, blocks, number=number, time=table.time
    )
    return rows, notes


def _without_wild_targets(
    table: Table, rows: TableRows, options: Options
) -> tuple[TableRows, list[str]]:
    """The usable rows, and notes that name every wild cell."""
    notes = describe_wild_features(table)
    if table.schema.classes or options.task == "regression":
        return rows, notes
    if (wild := wild_targets(table)).any():
        notes.append(
            f"The target has {wild_cells_of(table, table.y, wild)}. Such rows are left out; "
            "--task regression takes every target as it is."
        )
        rows = rows.take(~wild)
    return rows, notes


def _is_forward(table: Table, holdout: str | None) -> bool:
    if holdout == "forward" and not table.consecutive and table.account.divided_by != "file":
        numbers = [list(map(int, re.findall(r"\d+", name))) for name in table.env_names]
        if not all(numbers) or numbers != sorted(numbers):
            raise ValueError(
                f"--holdout forward needs environments in order of time, and "
                f"{listing(table.env_names, 4)} show none; name the early ones with --train"
            )
    return table.ordered if holdout is None else holdout == "forward"


def _sides(
    env: pd.Categorical, training: list[str], folds: int, forward: bool, consecutive: bool
) -> list[Sides]:
    counts = env.value_counts()
    names, sizes = counts.index[counts > 0].tolist(), counts[counts > 0].to_numpy()
    if training:
        start = max(at for at, name in enumerate(names) if name in training) if forward else 0
        tested = [name for name in names[start:] if name not in training]
        if not tested:
            raise ValueError(
                f"--train includes the latest period, {names[-1]!r}, which leaves no later one to "
                "test on; add --holdout each to test on earlier ones"
            )
        return [(training, tested)]
    # A model of the first period alone says little about one that is trained on them all.
    start = (1 if len(names) < 4 else max(2, len(names) // 3)) if forward else 0
    fold = deal(sizes[start:], folds, consecutive or forward)
    sides = []
    for k in np.unique(fold):
        tested = [names[start + at] for at in np.flatnonzero(fold == k)]
        others = names[: names.index(tested[0])] if forward else names
        sides.append(([name for name in others if name not in tested], tested))
    return sides


def _separated(data: TableRows, trained: list[str], tested: list[str]) -> TableRows:
    """`data` without the rows that would put a block on both sides.

    Such blocks are tested and not trained on. Where that would cost too many training rows, as when
    every subject appears in every year, a random half are trained on and not tested instead.
    """
    if data.blocks is None:
        return data
    trains, tests = data.env.isin(trained), data.env.isin(tested)
    shared = np.intersect1d(data.blocks[trains], data.blocks[tests])
    if not len(shared):
        return data
    to_test = shared
    if np.isin(data.blocks[trains], shared).mean() > MAX_PURGED:
        to_test = stream(0, "shared blocks").permutation(shared)[::2]
    to_train = np.setdiff1d(shared, to_test)
    left_out = (trains & np.isin(data.blocks, to_test)) | (tests & np.isin(data.blocks, to_train))
    return data.take(~left_out)


def _describe(sides: list[Sides], forward: bool, names: list[str]) -> list[str]:
    (first_trained, first_tested), folds = sides[0], counted(len(sides), "fold")
    if not forward:
        several = len(sides) > 1
        return [f"Environments are held out in {folds} (--folds, --train)."] if several else []
    notes = [
        f"Periods are tested forward from {first_tested[0]}, in {folds}. Each model trains on "
        "earlier periods alone, and is validated on their latest rows (--holdout)."
    ]
    earlier = names[: names.index(first_tested[0])]
    if unused := [name for name in earlier if name not in first_trained]:
        notes.append(f"Not tested, since later periods train: {listing(unused)}.")
    return notes


def _digest(data: TableRows) -> str:
    digest = hashlib.sha256(repr(list(data.features)).encode())
    for part in (data.features, data.y, data.env, data.weight, data.blocks, data.time):
        if part is not None:
            hashes = pd.util.hash_pandas_object(pd.DataFrame(part), index=False)
            digest.update(hashes.to_numpy().tobytes())
        digest.update(b";")
    return digest.hexdigest()


def _require_trainable(data: TableRows, trained: list[str], tested: list[str]) -> None:
    rows = data.rows_of(tuple(trained))
    if len(rows) < MIN_TRAINING_ROWS:
        fault = f"leaves {len(rows)} rows to train on, and {MIN_TRAINING_ROWS} are needed"
    elif np.ptp(data.y[rows]) == 0:
        fault = "leaves training rows that all have the same target"
    elif not any(
        column.iloc[rows].nunique(dropna=False) > 1 for _, column in data.features.items()
    ):
        fault = "leaves training rows in which no feature varies"
    elif data.blocks is not None and np.ptp(data.blocks[rows]) == 0:
        fault = "leaves a single group to train on, and none to validate on"
    else:
        return
    raise _impossible(tested, fault)


def _require_validation(task: TableTask) -> None:
    if not len(task.hold_out(task.data.rows_of(task.train_envs), seed=0)[1]):
        fault = "leaves too few rows of each class and environment to validate on"
        raise _impossible(task.test_envs, fault)


def _impossible(tested: Sequence[str], fault: str) -> ValueError:
    return ValueError(
        f"testing on {listing(tested, 3)} {fault}; "
        "choose the training environments with --train, or another --env"
    )
