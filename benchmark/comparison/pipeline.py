"""The scikit-learn pipeline that `compare` hands over, which can also be cloned and refitted."""

import warnings
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.pipeline import Pipeline
from sklearn.utils import Tags

from covshift.common.seeds import stream
from covshift.datasets.table import Schema
from covshift.methods import ShiftClassifier, ShiftRegressor, get_method


class SchemaReader(TransformerMixin, BaseEstimator):
    """Find and read a table's features as `compare` did. It has nothing more to learn.

    `env` names the environment column, and `periods` the number of ranges that it was cut into.
    """

    def __init__(self, schema: Schema, env: str | None = None, periods: int | None = None) -> None:
        self.schema = schema
        self.env = env
        self.periods = periods

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.requires_fit = False
        return tags

    def fit(self, X: pd.DataFrame, y: object = None) -> Self:
        return self

    def transform(self, X: pd.DataFrame) -> pd.DataFrame:
        features = self.schema.read(X).features
        return features.set_axis(X.index) if isinstance(X, pd.DataFrame) else features

    def get_feature_names_out(self, input_features: object = None) -> np.ndarray:
        return np.array([feature.name for feature in self.schema.features], dtype=object)

    def environments(self, X: pd.DataFrame) -> np.ndarray | None:
        """Each row's environment, if `X` has that column."""
        if not isinstance(X, pd.DataFrame) or self.env not in X:
            return None
        codes = pd.factorize(X[self.env], sort=True, use_na_sentinel=False)[0]
        return codes * self.periods // (codes.max() + 1) if self.periods else codes


class LabelClassifier(ShiftClassifier):
    """Takes labels of any type. scikit-learn would refuse 0.5 and 1.5 as continuous."""

    def fit(self, X: ArrayLike, y: ArrayLike, *args: Any, **kwargs: Any) -> Self:
        index, classes = pd.factorize(np.ravel(y), sort=True)
        if (index < 0).any():
            raise ValueError("y has missing labels")
        super().fit(X, index, *args, **kwargs)
        self.classes_ = classes[self.classes_]
        return self


class TablePipeline(Pipeline):
    """The steps `read`, `encode` and `model`.

    A plain pipeline hands on nothing but the encoded rows. This one also tells the model which
    columns form one feature, and each row's environment.
    """

    def fit(self, X: pd.DataFrame, y: ArrayLike | None = None, **params: Any) -> Self:
        model = self[-1]
        if (
            not isinstance(model, ShiftRegressor | ShiftClassifier)
            or "read" not in self.named_steps
        ):
            return super().fit(X, y, **params)  # a slice, or steps that the user has replaced
        envs = params.setdefault("model__envs", self["read"].environments(X))
        if envs is None and get_method(model.method).needs_envs:
            warnings.warn(
                f"the rows have no column {self['read'].env!r}, so they are dealt into two "
                "environments at random; give the true ones with fit(X, y, model__envs=...)",
                stacklevel=2,
            )
            params["model__envs"] = stream(0, "environments").permutation(len(X)) % 2
        model.set_params(feature_groups=self[:-1].fit(X)["encode"].feature_groups_)
        if isinstance(target := params.get("model__X_target"), pd.DataFrame):
            params["model__X_target"] = self[:-1].transform(target)
        return super().fit(X, y, **params)

    def get_feature_names_out(self, input_features: object = None) -> np.ndarray:
        """The names of the columns that the model gets."""
        transformers = [step for _, step in self.steps if hasattr(step, "transform")]
        return transformers[-1].get_feature_names_out()
