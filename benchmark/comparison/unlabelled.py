"""Rows from where the model will be used: how they differ, and which environment they are like."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from covshift.benchmark.comparison.fitted.histograms import Histograms
from covshift.benchmark.comparison.fitted.profile import ColumnProfile
from covshift.benchmark.metrics import large_enough
from covshift.benchmark.suites.own_table.rows import TableRows

MIN_UNLABELLED_ROWS = 10
UNLIKE = 1.5  # times the furthest that any known environment is from its nearest
SMALL_DISTANCE = 0.1


@dataclass(frozen=True)
class UnlabelledCheck:
    rows: int
    changes: pd.DataFrame  # as `ColumnProfile.check` gives them
    distances: pd.Series  # from each known environment, the nearest first: 0 to 1
    unlike_all: bool

    @property
    def nearest(self) -> str:
        return self.distances.index[0]


def check_unlabelled(features: pd.DataFrame, data: TableRows) -> UnlabelledCheck:
    known, profile = Histograms(data.features), ColumnProfile.fit(data.features, data.blocks)
    envs = data.env.categories[large_enough(data.env.value_counts().to_numpy())]
    counts = np.array([known.count(data.rows_of((env,))) for env in envs])
    distances = _distances(Histograms(features, known.binnings).count(), counts)
    apart = [np.delete(_distances(own, counts), at) for at, own in enumerate(counts)]
    usual = max((others.min() for others in apart if len(others)), default=0)
    return UnlabelledCheck(
        len(features),
        profile.check(features),
        pd.Series(distances, envs).sort_values(kind="stable"),
        bool(distances.min() > max(UNLIKE * usual, SMALL_DISTANCE)),
    )


def _distances(one: np.ndarray, others: np.ndarray) -> np.ndarray:
    """From counts [feature, bin] to each of [env, feature, bin], as a root mean square.

    The squared differences of shares are cleared of their sampling error, or a small environment
    would seem far from everything.
    """
    sizes = [counts.sum(axis=-1, keepdims=True).clip(1) for counts in (one, others)]
    shares = [one / sizes[0], others / sizes[1]]
    noise = sum(p * (1 - p) / (n - 1).clip(1) for p, n in zip(shares, sizes, strict=True))
    squares = ((shares[0] - shares[1]) ** 2 - noise).sum(axis=2).mean(axis=1)
    return np.sqrt(squares.clip(0) / 2)
