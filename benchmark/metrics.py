"""What each metric is called, which way it points, and which environments it is summarised over."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

MIN_ROWS = 30
"""Below this many rows a score is mostly noise, and would pass for the worst by chance."""


@dataclass(frozen=True)
class Metric:
    label: str
    higher_is_better: bool

    @property
    def sign(self) -> int:
        """Multiply a score by this to get a loss, for which lower is better."""
        return -1 if self.higher_is_better else 1


METRICS = {
    "mse": Metric("MSE", higher_is_better=False),
    "rmse": Metric("RMSE", higher_is_better=False),
    "accuracy": Metric("accuracy", higher_is_better=True),
    "balanced_accuracy": Metric("balanced accuracy", higher_is_better=True),
    "auc": Metric("AUC", higher_is_better=True),
    "log_loss": Metric("log loss", higher_is_better=False),
}


def large_enough(rows: ArrayLike, minimum: int = MIN_ROWS) -> NDArray[np.bool_]:
    """Mark the environments that enter mean, std and worst: all of them if all are small."""
    large = np.asarray(rows) >= minimum
    return large if large.any() else ~large
