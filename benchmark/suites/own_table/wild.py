"""Name a table's wild cells, such as one 9999999 among values near 1."""

from collections.abc import Sequence

import numpy as np

from covshift.common.messages import counted
from covshift.datasets.outliers import plausible_limits
from covshift.datasets.table import Table

# A large target may be the very thing to predict, so it takes more evidence to leave a row out.
TARGET_GAP = 200
MIN_DISTINCT_TARGETS = 10
MAX_WILD_TARGETS = 0.05  # of the rows
SHOWN = 3


def wild_targets(table: Table) -> np.ndarray:
    """Mark the rows whose target is so far out that it alone would decide every fit and score."""
    low, high = plausible_limits(table.y, TARGET_GAP)
    wild = (table.y < low) | (table.y > high)
    varied = len(np.unique(table.y[~wild])) >= MIN_DISTINCT_TARGETS
    return wild & (varied and wild.mean() <= MAX_WILD_TARGETS)


def describe_wild_features(table: Table) -> list[str]:
    notes = []
    for name, column in table.features.select_dtypes("number").items():
        values = column.to_numpy()
        low, high = plausible_limits(values)
        if (wild := (values < low) | (values > high)).any():
            notes.append(f"{name} has {wild_cells_of(table, values, wild)}, read as missing.")
    return notes


def wild_cells_of(table: Table, values: np.ndarray, wild: np.ndarray) -> str:
    """Name the cells by row, or by environment where the table's rows are not the file's."""
    rows = np.flatnonzero(wild)[:SHOWN]
    if len(table.account.sources) == 1 and table.account.rows_read == len(values):
        return wild_cells(values, wild)
    places = [f"{table.account.divided_by} {table.env_names[env]}" for env in table.envs[rows]]
    return wild_cells(values, wild, places)


def wild_cells(values: np.ndarray, wild: np.ndarray, places: Sequence[str] = ()) -> str:
    """For example, '1 wild value (9999999 in data row 8)'."""
    rows = np.flatnonzero(wild)
    places = places or [f"data row {row + 1:,}" for row in rows[:SHOWN]]
    cells = [f"{values[row]:.15g} in {place}" for row, place in zip(rows, places, strict=False)]
    more = ", ..." if len(rows) > SHOWN else ""
    return f"{counted(len(rows), 'wild value')} ({', '.join(cells)}{more})"
