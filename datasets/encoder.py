"""The one encoder that turns any table into a model's inputs."""

from typing import Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from covshift.datasets.coding import TableCoding


class Encoder(TransformerMixin, BaseEstimator):
    """Encode a DataFrame as float32 columns, from what the fitted rows alone show.

    Numbers are standardised and indicators stay 0 or 1. A missing number takes the median, and
    gains an indicator if some fitted row lacks it. Dates give a trend and their daily, weekly and
    yearly cycles. Other columns are one-hot, in at most `max_categories` columns each. A column
    that is constant in the fitted rows gives nothing.

    With `clip`, a wild number such as 9999999 counts as missing, and other numbers far outside the
    fitted range are softly clipped.

    Attributes:
        feature_groups_: for each output column, the number of the feature that it belongs to.
        coding_: all that was learned, as a `TableCoding`, which can be stored as JSON.
    """

    def __init__(self, max_categories: int = 50, clip: bool = False) -> None:
        self.max_categories = max_categories
        self.clip = clip

    def fit(self, X: pd.DataFrame, y: object = None) -> Self:
        frame = pd.DataFrame(X)
        self.coding_ = TableCoding.fit(frame, self.max_categories, self.clip)
        self.feature_names_in_ = np.array([str(name) for name in frame], dtype=object)
        self.n_features_in_ = frame.shape[1]
        self.feature_groups_ = self.coding_.feature_groups
        return self

    def transform(self, X: pd.DataFrame) -> np.ndarray:
        check_is_fitted(self)
        return self.coding_.apply(pd.DataFrame(X))

    def get_feature_names_out(self, input_features: object = None) -> np.ndarray:
        check_is_fitted(self)
        return np.asarray(self.coding_.names, dtype=object)
