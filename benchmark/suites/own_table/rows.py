"""A table's rows as they are compared: pooled where environments are small, and sampled."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from covshift.benchmark.metrics import MIN_ROWS
from covshift.common.seeds import stream
from covshift.datasets.table import Table
from covshift.datasets.tabular import Labelled, TabularTask

MAX_ENVIRONMENTS = 100  # scored on their own; smaller ones are pooled
MAX_TINY = 3  # environments under MIN_ROWS that are shown as they are
SPARED_ROWS = 500  # that sampling leaves to each environment
MAX_WIDTH, MAX_CELLS = 500, 250_000_000  # of the encoded table, as far as categories can give way


@dataclass(frozen=True, kw_only=True)
class TableRows(Labelled):
    number: np.ndarray  # of each row among the table's usable rows, from 0 and rising
    time: np.ndarray | None = None  # orders the rows within a period

    @property
    def row_weights(self) -> np.ndarray:
        return np.ones(len(self.y)) if self.weight is None else self.weight

    @property
    def row_blocks(self) -> np.ndarray:
        """Each row's block, where a row that depends on no other is its own."""
        return np.arange(len(self.y)) if self.blocks is None else self.blocks

    def take(self, rows: np.ndarray) -> Self:
        """The rows that a mask or rising positions pick."""
        parts = {
            name: values.iloc[rows] if name == "features" else values[rows]
            for name, values in vars(self).items()
            if values is not None
        }
        return replace(self, **parts)


def pool_environments(table: Table, folds: int) -> tuple[pd.Categorical, list[str]]:
    """Each row's environment as it is scored, and those that `train` names.

    Where many environments are too small to score, they are pooled into a few that are not.
    """
    names, sizes = np.array(table.env_names, dtype=object), np.bincount(table.envs)
    training = np.isin(np.arange(len(names)), table.train_envs)
    small = sizes < MIN_ROWS
    small[np.argsort(-sizes, kind="stable")[MAX_ENVIRONMENTS:]] = True
    if table.consecutive:
        pools = _neighbours(sizes, training) if small.sum() > MAX_TINY else []
        for members in pools:
            first, last = names[members[0]].split("..")[0], names[members[-1]].split("..")[-1]
            names[members] = f"{first}..{last}"
    else:
        for side in (training, ~training):
            pooled = np.flatnonzero(small & side)
            if len(pooled) > MAX_TINY:
                count = int(np.clip(sizes[pooled].sum() // (2 * MIN_ROWS), 2, folds))
                for members in _shared(pooled, deal(sizes[pooled], count, consecutive=False)):
                    names[members] = f"{names[members[0]]} and {len(members) - 1:,} more"
    codes, distinct = pd.factorize(names)
    env = pd.Categorical.from_codes(codes[table.envs], distinct)
    return env, list(dict.fromkeys(names[training]))


def _neighbours(sizes: np.ndarray, training: np.ndarray) -> list[np.ndarray]:
    """Pools of adjacent periods. A pool that skipped one would bring the future into the past."""
    enough = max(min(MIN_ROWS, sizes.sum() // 3), sizes.sum() / MAX_ENVIRONMENTS)
    pool, filled = np.zeros(len(sizes), dtype=int), sizes[0]
    for at in range(1, len(sizes)):
        starts = filled >= enough or training[at] != training[at - 1]
        pool[at] = pool[at - 1] + starts
        filled = sizes[at] if starts else filled + sizes[at]
    return _shared(np.arange(len(sizes)), pool)


def _shared(items: np.ndarray, pool: np.ndarray) -> list[np.ndarray]:
    """The members of each pool that has several."""
    return [items[pool == k] for k in np.flatnonzero(np.bincount(pool) > 1)]


def deal(sizes: np.ndarray, count: int, consecutive: bool) -> np.ndarray:
    """Deal items into up to `count` piles of about equal size, and return each item's pile."""
    if len(sizes) <= count:
        return np.arange(len(sizes))
    if consecutive:
        return np.arange(len(sizes)) * count // len(sizes)
    pile, totals = np.zeros(len(sizes), dtype=int), np.zeros(count)
    for item in np.argsort(-sizes, kind="stable"):
        pile[item] = totals.argmin()
        totals[pile[item]] += sizes[item]
    return pile


def sample_rows(data: TableRows, max_rows: int) -> TableRows:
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
    return data.take(np.sort(order[pd.Series(order).groupby(codes).cumcount() < quota[codes]]))


def category_limit(features: pd.DataFrame, rows: int) -> int:
    """The most indicators that a column may have if `rows` encoded rows are to fit in memory."""
    levels = [len(c.cat.categories) if c.dtype == "category" else 1 for _, c in features.items()]
    width = min(MAX_WIDTH, MAX_CELLS // rows)
    limits = range(TabularTask.max_categories, 5, -1)
    return next((limit for limit in limits if np.minimum(levels, limit).sum() <= width), 5)
