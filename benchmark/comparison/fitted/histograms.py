"""Features in bins, and which of them are distributed differently in two sets of rows."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from covshift.common.seeds import stream
from covshift.datasets.coding import as_numbers

BINS = 10
COMMONEST = 20  # labels that get a bin of their own
MIN_DISTANCE = 0.1
MISSING = COMMONEST + 1  # the last bin


@dataclass(frozen=True)
class Binning:
    """A number's deciles, or the commonest labels and the rest. Missing is a bin of its own."""

    edges: Sequence[float] = ()
    labels: Sequence[str] = ()

    @classmethod
    def fit(cls, column: pd.Series) -> Self:
        if column.dtype == "category":
            return cls(labels=column.value_counts().index[:COMMONEST].tolist())
        values = pd.Series(as_numbers(column)).dropna().sort_values()
        ends = np.flatnonzero(np.diff(np.ceil(values.rank(pct=True) * BINS)))
        return cls(edges=((values.to_numpy()[ends] + values.to_numpy()[ends + 1]) / 2).tolist())

    def apply(self, column: pd.Series) -> np.ndarray:
        if column.dtype == "category":
            bins = pd.Index(self.labels).get_indexer(column) + 1
        else:
            bins = np.searchsorted(self.edges, as_numbers(column))
        return np.where(column.isna(), MISSING, bins).astype(np.int8)


class Histograms:
    """A table's features in bins, so that any of its rows can be counted quickly."""

    def __init__(self, features: pd.DataFrame, binnings: dict[str, Binning] | None = None) -> None:
        self.binnings = binnings or {name: Binning.fit(own) for name, own in features.items()}
        self._bins = [binning.apply(features[name]) for name, binning in self.binnings.items()]

    def count(self, rows: np.ndarray | slice = slice(None)) -> np.ndarray:
        """The number of `rows` in each [feature, bin]."""
        return np.array([np.bincount(bins[rows], minlength=MISSING + 1) for bins in self._bins])

    def moved(self, before: np.ndarray, after: np.ndarray, alpha: float) -> dict[str, float]:
        """The features whose counts differ beyond chance, at level `alpha` over all of them.

        Each comes with its distance, furthest first. That is total variation: the share of rows
        that would have to change bin for the two histograms to agree.
        """
        from scipy import special

        names, counts = list(self.binnings), np.array([before, after])  # [side, feature, bin]
        sizes, both = counts.sum(axis=2, keepdims=True).clip(1e-12), counts.sum(axis=0)
        distances = np.abs(np.subtract(*(counts / sizes))).sum(axis=1) / 2
        expected = np.maximum(sizes * both / sizes.sum(axis=0), 1e-12)
        # Where counts are small, either statistic can overstate the evidence, but seldom both.
        pearson = ((counts - expected) ** 2 / expected).sum(axis=(0, 2))
        likelihood_ratio = 2 * special.xlogy(counts, counts / expected).sum(axis=(0, 2))
        freedom = np.maximum((both > 0).sum(axis=1) - 1, 1)
        chance = special.chdtrc(freedom, np.minimum(pearson, likelihood_ratio).clip(0))
        moved = (distances >= MIN_DISTANCE) & (chance < alpha / len(names))
        order = np.argsort(-distances, kind="stable")
        return {names[at]: float(distances[at]) for at in order if moved[at]}


def one_per_block(rows: np.ndarray, blocks: np.ndarray | None) -> np.ndarray:
    """A random row of each block, since a test of histograms needs independent rows."""
    if blocks is None:
        return rows
    rows = stream(0, "histograms").permutation(rows)
    return rows[np.unique(blocks[rows], return_index=True)[1]]
