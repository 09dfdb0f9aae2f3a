"""A user's table as tasks: one for `train`, or else one for each fold of held-out environments."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from covshift.benchmark.metrics import METRICS, MIN_ROWS
from covshift.common.messages import choose
from covshift.common.seeds import stream
from covshift.datasets.table import Format, Options, Table, load_table
from covshift.datasets.tabular import Labelled, TabularTask

REGRESSION_METRICS = ("rmse", "mse")
MAX_ENVIRONMENTS = 100  # scored on their own; smaller ones are pooled
MAX_TINY = 3  # environments under MIN_ROWS that are shown as they are
SPARED_ROWS = 500  # that sampling leaves to each environment
MIN_TRAINING_ROWS = 10
MAX_WIDTH, MAX_CELLS = 500, 250_000_000  # of the encoded table, as far as categories can give way


@dataclass(frozen=True, kw_only=True)
class TableTask(TabularTask):
    data: Labelled = field(repr=False, compare=False)
    digest: str  # stands for `data` in the fingerprint

    def read(self) -> Labelled:
        return self.data


@dataclass(frozen=True)
class Design:
    """How a table is cut and scored."""

    metric: str | None = None
    folds: int = 5
    max_rows: int = 30_000

    def __post_init__(self) -> None:
        for flag, value, least in (("--folds", self.folds, 2), ("--max-rows", self.max_rows, 100)):
            if not isinstance(value, int) or value < least:
                raise ValueError(f"{flag} must be a whole number from {least} up, not {value!r}")
        if self.metric is not None:
            choose("metric", self.metric, METRICS)


_OWN_KEYS = [
    [f.name for f in fields(kind) if f.name != "format"] for kind in (Options, Format, Design)
]
KEYS = [key for own in _OWN_KEYS for key in own]


def settings(given: dict[str, Any]) -> tuple[Options, Design]:
    """Sort flat keywords, as Python, TOML and the command line give them, by who reads them."""
    for key in given:
        choose("option", key, KEYS)
    options, format, design = (
        {key: given[key] for key in own if given.get(key) is not None} for own in _OWN_KEYS
    )
    if "target" not in options:
        raise ValueError("name the column to predict with `target`")
    return Options(**options, format=Format(**format)), Design(**design)


def table_tasks(files: Sequence[Path], name: str, **given: Any) -> list[TableTask]:
    """The tasks that a suite's `[task.NAME]` section describes."""
    options, design = settings(given)
    return make_tasks(load_table(files, options), name, design)


def make_tasks(table: Table, name: str, design: Design) -> list[TableTask]:
    data, training = scored_environments(table, design.folds)
    data = _sample(data, design.max_rows)
    envs, sizes = np.asarray(data.env.categories), np.bincount(data.env.codes)
    if training.any():
        held_out = [~training]
    else:
        fold = _group(sizes, design.folds, table.ordered)
        held_out = [fold == k for k in np.unique(fold)]
    shared: dict[str, Any] = {
        "family": name,
        "metric": _metric(design.metric, bool(table.schema.classes)),
        "n_classes": len(table.schema.classes),
        "max_categories": category_limit(data.features, len(table.y)),
        "fold_of": name if len(held_out) > 1 else None,
        "data": data,
        "digest": _digest(data),
    }
    tasks = [
        TableTask(
            name=f"{name}, fold {k + 1}" if len(held_out) > 1 else name,
            train_envs=tuple(envs[~tested]),
            test_envs=tuple(envs[tested]),
            **shared,
        )
        for k, tested in enumerate(held_out)
    ]
    for task in tasks:
        _require_trainable(task)
    return tasks


def scored_environments(table: Table, groups: int) -> tuple[Labelled, np.ndarray]:
    """All rows, and which environments `train` names.

    Where many environments are too small to score, they are pooled into a few that are not.
    """
    names, sizes = np.array(table.env_names, dtype=object), np.bincount(table.envs)
    training = np.isin(np.arange(len(names)), table.train_envs)
    small = sizes < MIN_ROWS
    small[np.argsort(-sizes, kind="stable")[MAX_ENVIRONMENTS:]] = True
    for side in (training, ~training):
        pooled = np.flatnonzero(small & side)
        if len(pooled) > MAX_TINY:
            count = int(np.clip(sizes[pooled].sum() // (2 * MIN_ROWS), 2, groups))
            pool = _group(sizes[pooled], count, table.ordered)
            for members in (pooled[pool == k] for k in np.unique(pool)):
                if len(members) > 1:
                    names[members] = f"{names[members[0]]} and {len(members) - 1:,} more"
    codes, distinct = pd.factorize(names)
    env = pd.Categorical.from_codes(codes[table.envs], distinct)
    return Labelled(table.features, table.y, env), np.isin(distinct, names[training])


def category_limit(features: pd.DataFrame, rows: int) -> int:
    """The most indicators that a column may have if `rows` encoded rows are to fit in memory."""
    levels = [len(c.cat.categories) if c.dtype == "category" else 1 for _, c in features.items()]
    width = min(MAX_WIDTH, MAX_CELLS // rows)
    limits = range(TabularTask.max_categories, 5, -1)
    return next((limit for limit in limits if np.minimum(levels, limit).sum() <= width), 5)


def _group(sizes: np.ndarray, count: int, consecutive: bool) -> np.ndarray:
    """Number items by group, for up to `count` groups of about equal size."""
    if len(sizes) <= count:
        return np.arange(len(sizes))
    if consecutive:
        return np.arange(len(sizes)) * count // len(sizes)
    group, totals = np.zeros(len(sizes), dtype=int), np.zeros(count)
    for item in np.argsort(-sizes, kind="stable"):
        group[item] = totals.argmin()
        totals[group[item]] += sizes[item]
    return group


def _sample(data: Labelled, max_rows: int) -> Labelled:
    """About `max_rows` random rows, taken evenly except that small environments are spared."""
    if len(data.y) <= max_rows:
        return data
    sizes = np.bincount(data.env.codes)
    spared = np.minimum(sizes, max(MIN_ROWS, min(SPARED_ROWS, max_rows // (2 * len(sizes)))))
    quota = (
        spared + (sizes - spared) * max(0, max_rows - spared.sum()) // (sizes - spared + 1).sum()
    )
    order = stream(0, "sample").permutation(len(data.y))
    codes = data.env.codes[order]
    rows = np.sort(order[pd.Series(order).groupby(codes).cumcount() < quota[codes]])
    return Labelled(data.features.iloc[rows], data.y[rows], data.env[rows])


def _metric(asked: str | None, classes: bool) -> str:
    fitting = [name for name in METRICS if name not in REGRESSION_METRICS]
    fitting = fitting if classes else list(REGRESSION_METRICS)
    if asked is not None and asked not in fitting:
        kind = "classification" if classes else "regression"
        raise ValueError(f"--metric for {kind} is one of {', '.join(fitting)}, not {asked!r}")
    return asked or fitting[0]


def _digest(data: Labelled) -> str:
    digest = hashlib.sha256(repr(list(data.features)).encode())
    for part in (data.features, pd.Series(data.y), pd.Series(data.env)):
        digest.update(pd.util.hash_pandas_object(part, index=False).to_numpy().tobytes())
    return digest.hexdigest()


def _require_trainable(task: TableTask) -> None:
    rows = task.data.rows_of(task.train_envs)
    if len(rows) < MIN_TRAINING_ROWS:
        fault = f"leaves {len(rows)} rows to train on, and {MIN_TRAINING_ROWS} are needed"
    elif np.ptp(task.data.y[rows]) == 0:
        fault = "leaves training rows that all have the same target"
    elif not (task.data.features.iloc[rows].nunique(dropna=False) > 1).any():
        fault = "leaves training rows in which no feature varies"
    elif not len(task.load(seed=0).validation):
        fault = "leaves too few rows of each class and environment to validate on"
    else:
        return
    raise ValueError(
        f"testing on {', '.join(map(repr, task.test_envs[:3]))} {fault}; "
        "choose the training environments with --train, or another --env"
    )
