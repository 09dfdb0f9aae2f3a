"""Which features are distributed differently in a test environment than in training."""

import numpy as np
import pandas as pd
from scipy import special, stats

BINS = 10
COMMONEST = 20  # labels that get a bin of their own
MIN_DISTANCE = 0.1
_MISSING = COMMONEST + 1


class Histograms:
    """A table's features in bins, so that any of its rows can be counted quickly."""

    def __init__(self, features: pd.DataFrame) -> None:
        self._names = list(features)
        self._bins = np.array([_bins(column) for _, column in features.items()])  # [feature, row]

    def count(self, rows: np.ndarray) -> np.ndarray:
        """The number of `rows` in each [feature, bin]."""
        return np.array([np.bincount(bins[rows], minlength=_MISSING + 1) for bins in self._bins])

    def moved(self, before: np.ndarray, after: np.ndarray, alpha: float) -> dict[str, float]:
        """The features whose counts differ beyond chance, at level `alpha` over all of them.

        Each comes with its distance, furthest first. That is total variation: the share of rows
        that would have to change bin for the two histograms to agree.
        """
        counts = np.array([before, after])  # [side, feature, bin]
        sizes, both = counts.sum(axis=2, keepdims=True), counts.sum(axis=0)
        distances = np.abs(np.subtract(*(counts / sizes))).sum(axis=1) / 2
        expected = np.maximum(sizes * both / sizes.sum(axis=0), 1e-12)
        # Where counts are small, either statistic can overstate the evidence, but seldom both.
        pearson = ((counts - expected) ** 2 / expected).sum(axis=(0, 2))
        likelihood_ratio = 2 * special.xlogy(counts, counts / expected).sum(axis=(0, 2))
        freedom = np.maximum((both > 0).sum(axis=1) - 1, 1)
        chance = stats.chi2.sf(np.minimum(pearson, likelihood_ratio), freedom)
        moved = (distances >= MIN_DISTANCE) & (chance < alpha / len(self._names))
        order = np.argsort(-distances, kind="stable")
        return {self._names[at]: float(distances[at]) for at in order if moved[at]}


def _bins(column: pd.Series) -> np.ndarray:
    """Number the deciles, or the commonest labels and the rest. Missing is a bin of its own."""
    if column.dtype == "category":
        bins = column.value_counts().index[:COMMONEST].get_indexer(column) + 1
    else:
        bins = np.ceil(column.rank(pct=True) * BINS)
    return np.where(column.isna(), _MISSING, bins).astype(np.int8)
