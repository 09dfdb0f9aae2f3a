"""Find the rows that depend on each other: copies of a row, and the rows of one subject."""

import numpy as np
import pandas as pd

BEYOND_CHANCE = 3  # times as many repeated rows as chance would give


def find_copies(features: pd.DataFrame, y: np.ndarray) -> np.ndarray | None:
    """Number the rows so that copies share a number, or return None if there are no copies.

    In a table of few values, rows agree by chance. Such rows are no copies: a model will meet
    them again in use, so it may be tested on them.
    """
    columns = [pd.Series(y), *(column for _, column in features.items())]
    whole = np.zeros(len(y), dtype=np.uint64)
    for position, column in enumerate(columns):
        whole += _hashed(column, position)
    _, first, pattern, counts = np.unique(
        whole, return_index=True, return_inverse=True, return_counts=True
    )
    if counts.max() == 1 or len(first) == 1:
        return None
    twins, repeated_by_chance = _chance([column.iloc[first] for column in columns], whole[first])
    copied = (counts > 1) & (twins < 1)
    if not copied.any() or (counts > 1).sum() <= BEYOND_CHANCE * repeated_by_chance:
        return None
    return np.where(copied[pattern], first[pattern], np.arange(len(y)))


def join_blocks(first: np.ndarray | None, second: np.ndarray | None) -> np.ndarray | None:
    """The smallest blocks that keep together all that either numbering keeps together."""
    if first is None or second is None:
        return second if first is None else first
    from scipy.sparse import coo_array  # slow to import, and `predict` loads this package too
    from scipy.sparse.csgraph import connected_components

    second = second + first.max() + 1
    size = second.max() + 1
    links = coo_array((np.ones(len(first)), (first, second)), shape=(size, size))
    return connected_components(links, directed=False)[1][first].astype(np.int64)


def _chance(columns: list[pd.Series], whole: np.ndarray) -> tuple[np.ndarray, float]:
    """How many twins chance gives each distinct row, and how many of the rows would have one.

    The first estimate takes the columns as independent. That is too low where they are related, so
    the others start from the near twins, which differ in a single column.
    """
    others = len(whole) - 1
    independent, from_near_twins, repeated = np.full(len(whole), 1.0 * others), 0.0, 0.0
    for position, column in enumerate(columns):
        hashed = _hashed(column, position)
        sharing = _occurrences(hashed) - 1
        independent *= sharing / others
        near_twins = _occurrences(whole - hashed) - 1
        twins = near_twins * sharing / np.maximum(others - sharing, 1)
        from_near_twins = np.maximum(from_near_twins, twins)
        repeated = max(repeated, -np.expm1(-twins).sum())
    return np.maximum(independent, from_near_twins), max(repeated, -np.expm1(-independent).sum())


def _hashed(column: pd.Series, position: int) -> np.ndarray:
    """A hash of each cell that differs between columns, so that a row's hashes can be added."""
    cells = pd.util.hash_pandas_object(column, index=False).to_numpy()
    return pd.util.hash_array(cells + np.uint64(position))


def _occurrences(values: np.ndarray) -> np.ndarray:
    codes = pd.factorize(values)[0]
    return np.bincount(codes)[codes]
