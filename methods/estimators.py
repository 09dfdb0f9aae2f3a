"""scikit-learn estimators over any method: a population of one."""

from numbers import Integral
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils import check_array, check_consistent_length, check_random_state
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from covshift.methods.fit import Layers
from covshift.methods.registry import get_method
from covshift.methods.sample import Sample
from covshift.methods.sweep import Member, fit_population

FLOATS = (np.float64, np.float32)


class _ShiftEstimator(BaseEstimator):
    def __init__(
        self,
        method: Any = "erm",
        model: str = "linear",
        feature_groups: ArrayLike | None = None,
        random_state: int | np.random.RandomState | None = 0,
        device: str = "cpu",
    ) -> None:
        self.method = method
        self.model = model
        self.feature_groups = feature_groups
        self.random_state = random_state
        self.device = device

    def set_params(self, **params: Any) -> Self:
        """As usual, but `method__strength` also reaches a method that was given by name."""
        if any(name.startswith("method__") for name in params):
            self.method = get_method(params.pop("method", self.method))
        return super().set_params(**params)

    def _fit(self, x: np.ndarray, y: np.ndarray, n_classes: int, weight: Any, envs: Any) -> Self:
        check_consistent_length(x, envs)
        groups = None if self.feature_groups is None else np.asarray(self.feature_groups)
        if groups is not None and groups.shape != x.shape[1:]:
            raise ValueError(f"feature_groups needs one entry for each of {x.shape[1]} columns")
        if weight is not None:
            weight = _checked_weights(weight, len(x))
            kept = weight > 0
            x, y, weight, envs = (
                x[kept],
                y[kept],
                weight[kept],
                envs if envs is None else np.asarray(envs)[kept],
            )
        if envs is not None:
            envs = pd.factorize(np.asarray(envs).reshape(len(x)))[0]
            if (envs < 0).any():
                raise ValueError("envs has missing labels")
        seed = self.random_state
        if not isinstance(seed, Integral):
            seed = check_random_state(seed).randint(2**31 - 1)
        method = get_method(self.method)
        member = Member(method, Sample(x, y, n_classes, weight, envs, groups), int(seed))
        (fit,) = fit_population([member], self.model, self.device)
        if fit.diverged:
            raise ValueError(f"{method.name} diverged; lower its rate or strength")
        self.fit_ = fit
        self.gates_ = fit.gates
        self.support_ = np.ones(x.shape[1], bool) if fit.selected is None else fit.selected
        self.diagnostics_ = fit.diagnostics
        return self

    def _outputs(self, X: ArrayLike) -> np.ndarray:
        check_is_fitted(self)
        return self.fit_.predict(validate_data(self, X, dtype=FLOATS, reset=False))

    def _linear(self) -> Layers:
        layers = self.fit_.predict
        if not isinstance(layers, Layers) or len(layers.weights) > 1:
            raise AttributeError("only a linear model has coefficients")
        return layers

    def get_support(self, indices: bool = False) -> np.ndarray:
        """Which columns the model uses, as a mask or as indices."""
        check_is_fitted(self)
        return np.flatnonzero(self.support_) if indices else self.support_

    @property
    def selected_features_(self) -> np.ndarray:
        """The columns that the model uses: names after fitting a DataFrame, else indices."""
        return getattr(self, "feature_names_in_", np.arange(self.n_features_in_))[self.support_]


class ShiftRegressor(RegressorMixin, _ShiftEstimator):
    """Regression with any covshift method.

    `method` is a registered name, an import path or a `Method`; `model` is "linear" or "mlp";
    `feature_groups` gives the columns of one feature (a one-hot block) the same number. Inputs are
    standardised inside, except indicators, and predictions are in the target's units.

    Fitted: `support_`, `selected_features_`, `gates_`, `diagnostics_`, and for a linear model
    `coef_` and `intercept_`.
    """

    def fit(
        self,
        X: ArrayLike,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        envs: ArrayLike | None = None,
    ) -> Self:
        """`envs` labels each row's environment, for the methods that use such labels."""
        x, target = validate_data(self, X, y, dtype=FLOATS, y_numeric=True)
        return self._fit(x, target.astype(float), 0, sample_weight, envs)

    def predict(self, X: ArrayLike) -> np.ndarray:
        return self._outputs(X)

    @property
    def coef_(self) -> np.ndarray:
        return self._linear().weights[0][0]

    @property
    def intercept_(self) -> float:
        return float(self._linear().biases[0][0])


class ShiftClassifier(ClassifierMixin, _ShiftEstimator):
    """Binary or multiclass classification with any covshift method; see `ShiftRegressor`."""

    def fit(
        self,
        X: ArrayLike,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        envs: ArrayLike | None = None,
    ) -> Self:
        """`envs` labels each row's environment, for the methods that use such labels."""
        x, labels = validate_data(self, X, y, dtype=FLOATS)
        check_classification_targets(labels)
        self.classes_, index = np.unique(labels, return_inverse=True)
        if len(self.classes_) < 2:
            raise ValueError("classification needs two or more classes, and y has only one class")
        return self._fit(x, index, len(self.classes_), sample_weight, envs)

    def predict_proba(self, X: ArrayLike) -> np.ndarray:
        return self._outputs(X)

    def predict(self, X: ArrayLike) -> np.ndarray:
        best = self.predict_proba(X).argmax(axis=1)
        return self.classes_[best]

    @property
    def coef_(self) -> np.ndarray:
        return self._linear().weights[0]

    @property
    def intercept_(self) -> np.ndarray:
        return self._linear().biases[0]


def _checked_weights(weight: ArrayLike, rows: int) -> np.ndarray:
    weights = check_array(weight, ensure_2d=False, dtype=float, input_name="sample_weight")
    if weights.shape != (rows,):
        raise ValueError(f"sample_weight has shape {weights.shape}, but X has {rows} rows")
    if weights.min() < 0 or not weights.any():
        raise ValueError("sample_weight must not be negative, nor all zero")
    return weights
