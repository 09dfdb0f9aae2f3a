"""scikit-learn estimators over any method: a population of one."""

from dataclasses import replace
from numbers import Integral
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils import check_array, check_consistent_length, check_random_state, check_X_y
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from covshift.datasets.encoder import Encoder
from covshift.methods.engine.step import Unsupported
from covshift.methods.fit import Layers
from covshift.methods.models.registry import get_model
from covshift.methods.packing import Member, fit_population
from covshift.methods.registry import get_method
from covshift.methods.sample import Sample

FLOATS = (np.float64, np.float32)


class _ShiftEstimator(BaseEstimator):
    def __init__(
        self,
        method: Any = "erm",
        model: Any = "linear",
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
        """As usual, but `method__strength` and `model__width` also reach what was given by name."""
        for part, find in (("method", get_method), ("model", get_model)):
            if any(name.startswith(f"{part}__") for name in params):
                given = params.pop(part, getattr(self, part))
                is_object = hasattr(given, "set_params") and not isinstance(given, type)
                setattr(self, part, given if is_object else find(given))
        return super().set_params(**params)

    def _inputs(self, X: Any) -> np.ndarray:
        if self.encoder_ is None:
            return validate_data(self, X, dtype=FLOATS, reset=False)
        return self.encoder_.transform(validate_data(self, X, reset=False, skip_check_array=True))

    def _learn_inputs(self, X: Any, y: Any, **checks: Any) -> tuple[np.ndarray, np.ndarray]:
        """Numbers pass as they are. A DataFrame with labels, dates or gaps is encoded."""
        self.encoder_ = None
        if not isinstance(X, pd.DataFrame) or (
            all(dtype.kind in "biuf" for dtype in X.infer_objects().dtypes)
            and X.notna().all(axis=None)
        ):
            return validate_data(self, X, y, dtype=FLOATS, **checks)
        self.encoder_ = Encoder(clip=True).fit(validate_data(self, X, skip_check_array=True))
        return check_X_y(self.encoder_.transform(X), y, dtype=FLOATS, **checks)

    def _fit(self, sample: Sample, weight: Any, envs: Any, groups: Any, target: Any) -> Self:
        check_consistent_length(sample.x, envs, groups)
        sample = replace(
            sample,
            weight=None if weight is None else _checked_weights(weight, len(sample.y)),
            envs=_codes("envs", envs),
            feature_groups=self._feature_groups(sample.x.shape[1]),
            blocks=_codes("groups", groups),
            ordered=_are_periods(envs),
            x_target=None if target is None else self._inputs(target),
        )
        if sample.weight is not None and not sample.weight.all():
            sample = sample.take(sample.weight > 0)
        seed = self.random_state
        if not isinstance(seed, Integral):
            seed = check_random_state(seed).randint(2**31 - 1)
        method = get_method(self.method)
        try:
            (fit,) = fit_population([Member(method, sample, int(seed))], self.model, self.device)
        except Unsupported as error:
            raise ValueError(f"{method.name} {error}") from None
        if fit.diverged:
            raise ValueError(f"{method.name} diverged; lower its rate or strength")
        self.fit_ = fit
        self.gates_ = fit.gates
        self.support_ = np.ones(sample.x.shape[1], bool) if fit.selected is None else fit.selected
        self.diagnostics_ = fit.diagnostics
        return self

    def _feature_groups(self, columns: int) -> np.ndarray | None:
        if self.encoder_ is not None:
            return self.encoder_.feature_groups_
        groups = None if self.feature_groups is None else np.asarray(self.feature_groups)
        if groups is not None and groups.shape != (columns,):
            raise ValueError(f"feature_groups needs one entry for each of {columns} columns")
        return groups

    def _outputs(self, X: ArrayLike) -> np.ndarray:
        check_is_fitted(self, "fit_")
        return self.fit_.predict(self._inputs(X))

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
        if self.encoder_ is not None:
            return self.encoder_.get_feature_names_out()[self.support_]
        return getattr(self, "feature_names_in_", np.arange(self.n_features_in_))[self.support_]


class ShiftRegressor(RegressorMixin, _ShiftEstimator):
    """Regression with any covshift method.

    `method` is a registered name, an import path or a `Method`. `model` is "linear", "mlp",
    "trees", a `Model` or any scikit-learn estimator. `feature_groups` gives the columns of one
    feature (a one-hot block) the same number. Inputs are standardised inside, except indicators,
    and predictions are in the target's units. A DataFrame may hold labels, dates and gaps.

    `fit` also takes, for the methods that use them: `envs`, each row's environment (dates, periods
    and ordered categories count as time order); `groups`, which marks the rows of one subject; and
    `X_target`, unlabelled rows from where the model will be used.

    Fitted: `support_`, `selected_features_`, `gates_`, `diagnostics_`, and for a linear model
    `coef_` and `intercept_`.
    """

    def fit(
        self,
        X: ArrayLike,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        envs: ArrayLike | None = None,
        groups: ArrayLike | None = None,
        X_target: ArrayLike | None = None,
    ) -> Self:
        x, target = self._learn_inputs(X, y, y_numeric=True)
        return self._fit(Sample(x, target.astype(float)), sample_weight, envs, groups, X_target)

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
        groups: ArrayLike | None = None,
        X_target: ArrayLike | None = None,
    ) -> Self:
        x, labels = self._learn_inputs(X, y)
        check_classification_targets(labels)
        self.classes_, index = np.unique(labels, return_inverse=True)
        if len(self.classes_) < 2:
            raise ValueError("classification needs two or more classes, and y has only one class")
        return self._fit(
            Sample(x, index, len(self.classes_)), sample_weight, envs, groups, X_target
        )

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


def _codes(name: str, labels: Any) -> np.ndarray | None:
    """Labels as numbers from 0, with periods in their order."""
    if labels is None:
        return None
    codes = pd.factorize(_column(labels), sort=_are_periods(labels))[0]
    if (codes < 0).any():
        raise ValueError(f"{name} has missing labels")
    return codes


def _are_periods(labels: Any) -> bool:
    kind = None if labels is None else _column(labels).dtype
    is_date = isinstance(kind, pd.PeriodDtype) or pd.api.types.is_datetime64_any_dtype(kind)
    return is_date or bool(getattr(kind, "ordered", False))


def _column(labels: Any) -> pd.Series:
    is_typed = isinstance(labels, pd.Series | pd.Index | pd.api.extensions.ExtensionArray)
    return pd.Series(labels if is_typed else np.asarray(labels).reshape(len(labels)))


def _checked_weights(weight: ArrayLike, rows: int) -> np.ndarray:
    weights = check_array(weight, ensure_2d=False, dtype=float, input_name="sample_weight")
    if weights.shape != (rows,):
        raise ValueError(f"sample_weight has shape {weights.shape}, but X has {rows} rows")
    if weights.min() < 0 or not weights.any():
        raise ValueError("sample_weight must not be negative, nor all zero")
    return weights
