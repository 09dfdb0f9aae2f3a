"""Which features are distributed differently in a test environment than in training."""

import numpy as np
import pandas as pd
from scipy.stats import chi2_contingency

BINS = 10
MIN_DISTANCE = 0.1
ALPHA = 0.01  # for all of an environment's features together


def moved_features(train: pd.DataFrame, test: pd.DataFrame) -> dict[str, float]:
    """The features that moved beyond chance, furthest first.

    The distance is total variation between histograms: the share of rows that would have to change
    bin for the two to agree.
    """
    distances = {}
    for name in train:
        bins = _bins(pd.concat([train[name], test[name]], ignore_index=True))
        counts = np.array(
            [np.bincount(side, minlength=bins.max() + 1) for side in np.split(bins, [len(train)])]
        )
        distance = np.abs(counts[0] / len(train) - counts[1] / len(test)).sum() / 2
        if distance >= MIN_DISTANCE and chi2_contingency(counts).pvalue < ALPHA / train.shape[1]:
            distances[name] = float(distance)
    return dict(sorted(distances.items(), key=lambda item: -item[1]))


def _bins(column: pd.Series) -> np.ndarray:
    """Number the deciles, or the commonest labels and the rest. Missing is a bin of its own."""
    if column.dtype == "category":
        bins = column.cat.codes.where(column.isin(column.value_counts().index[: 2 * BINS]), -1)
    else:
        bins = np.ceil(column.rank(pct=True) * BINS)
    return pd.factorize(bins.where(column.notna(), -2))[0]
