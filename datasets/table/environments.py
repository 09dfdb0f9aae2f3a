"""Dividing rows into environments: by a column's values, by periods of it, or by file."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from covshift.datasets.table.columns import Column
from covshift.datasets.table.names import column_names
from covshift.datasets.table.roles import is_whole
from covshift.datasets.table.sheet import Sheet

DEFAULT_PERIODS = 5


def is_continuous(column: Column) -> bool:
    """Whether a column has too many values for each to be an environment. Hours and days do not."""
    if column.kind == "category":
        return False
    distinct = column.values.nunique()
    counts = column.kind == "number" and is_whole(column.values)
    return distinct > (31 if counts and column.values.count() >= 10 * distinct else 12)


def by_value(column: Column, rows: np.ndarray) -> tuple[np.ndarray, list[str]]:
    """One environment for each value that the rows have."""
    codes, distinct = pd.factorize(column.values[rows], sort=True)
    return codes, list(map(column.spell, distinct))


def by_period(column: Column, rows: np.ndarray, periods: int) -> tuple[np.ndarray, list[str]]:
    """Consecutive ranges of about equal row counts. Equal values stay together, as do days."""
    if column.kind == "category":
        raise ValueError(f"--periods needs numbers or dates, but {column.name!r} holds labels")
    values = column.values.to_numpy()[rows]
    if column.kind == "date" and np.ptp(values) >= 10 * periods:
        values = np.floor(values)
    distinct, position, counts = np.unique(values, return_inverse=True, return_counts=True)
    middle = (np.cumsum(counts) - counts / 2) / len(values)
    _, starts, period = np.unique(
        np.floor(middle * periods), return_index=True, return_inverse=True
    )
    bounds = np.column_stack([distinct[starts], distinct[np.append(starts[1:], 0) - 1]])
    if column.kind == "number" and not is_whole(column.values):
        rounded = np.vectorize(lambda value: float(f"{value:.5g}"))(bounds)
        bounds = rounded if len(np.unique(rounded, axis=0)) == len(bounds) else bounds
    names = ["..".join(dict.fromkeys(map(column.spell, ends))) for ends in bounds]
    return period[position], column_names(names)


def by_file(sheets: Sequence[Sheet]) -> Column:
    """A column that names each row's file, as briefly as tells the files apart."""
    paths = [Path(sheet.source) for sheet in sheets]
    spellings = (
        [Path(path.name.removesuffix(".gz")).stem for path in paths],
        [path.name for path in paths],
        [path.parent.name for path in paths],
    )
    distinct = (names for names in spellings if len(set(names)) == len(paths) and all(names))
    names = column_names(next(distinct, paths))
    codes = np.repeat(np.arange(len(sheets)), [len(sheet.cells) for sheet in sheets])
    return Column("file", "category", pd.Series(pd.Categorical.from_codes(codes, names)))
