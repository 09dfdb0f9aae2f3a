"""Any scikit-learn estimator as a model. It gets the rows in their own units."""

import copy
import sys
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np

from covshift.common.seeds import stream
from covshift.methods.fit import Predictor
from covshift.methods.models.constant import Mean
from covshift.methods.models.contract import Model
from covshift.methods.sample import Sample


def is_estimator(value: object) -> bool:
    return all(hasattr(value, name) for name in ("fit", "predict", "get_params"))


class EstimatorModel(Model):
    """Its hyperparameters are the estimator's. Rows are resampled if it takes no weights."""

    estimator: Any = field(kw_only=False)

    def __post_init__(self) -> None:
        name = type(self.estimator).__name__
        package = sys.modules[type(self.estimator).__module__.partition(".")[0]]
        vars(self).update(name=name, label=name, version=getattr(package, "__version__", None))

    def __sklearn_clone__(self) -> Self:
        return copy.deepcopy(self)

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        return self.estimator.get_params(deep=deep)

    def set_params(self, **params: Any) -> Self:
        self.estimator = copy.deepcopy(self.estimator)
        self.estimator.set_params(**params)
        return self

    def skip_reason(self, n_classes: int, image: bool) -> str | None:
        from sklearn.base import is_classifier

        if hasattr(self.estimator, "__sklearn_tags__"):
            if n_classes and not is_classifier(self.estimator):
                return "is a regressor, and the target is a class"
            if not n_classes and is_classifier(self.estimator):
                return "is a classifier, and the target is a number"
        return None

    def fit(self, sample: Sample, seed: int) -> Predictor:
        """Fit a clone, seeded wherever it leaves `random_state` open."""
        from sklearn.base import clone

        estimator = clone(self.estimator)
        params = estimator.get_params()
        unseeded = [name for name in params if name.endswith("random_state")]
        estimator.set_params(**{name: seed for name in unseeded if params[name] is None})
        rows, weights = np.arange(len(sample.y)), {}
        if sample.weight is not None and (keyword := _weight_keyword(estimator)):
            weights[keyword] = sample.weight
        elif sample.weight is not None:
            # Systematic resampling: each row appears its expected number of times, rounded.
            marks = (rows + stream(seed, "resample").random()) / len(rows)
            rows = np.searchsorted(sample.share.cumsum(), marks).clip(max=len(rows) - 1)
        seen, y = np.unique(sample.y[rows], return_inverse=True)
        if len(seen) == 1 or not sample.x.shape[1]:
            return Mean().fit(sample, seed)
        # Indexing copies, which matters: an estimator may write to rows that other fits share.
        estimator.fit(sample.x[rows], y if sample.n_classes else sample.y[rows], **weights)
        return EstimatorPredictor(estimator, sample.n_classes, seen if sample.n_classes else None)


def _weight_keyword(estimator: Any) -> str | None:
    from sklearn.pipeline import Pipeline
    from sklearn.utils.validation import has_fit_parameter

    if isinstance(estimator, Pipeline):
        name, last = estimator.steps[-1]
        return (keyword := _weight_keyword(last)) and f"{name}__{keyword}"
    return "sample_weight" if has_fit_parameter(estimator, "sample_weight") else None


@dataclass(frozen=True)
class EstimatorPredictor:
    estimator: Any
    n_classes: int
    seen: np.ndarray | None  # the classes that it was trained on

    def __call__(self, x: np.ndarray) -> np.ndarray:
        if self.seen is None:
            return np.asarray(self.estimator.predict(x.copy()), float).reshape(len(x))
        if not hasattr(self.estimator, "predict_proba"):
            return np.eye(self.n_classes)[self.seen[self.estimator.predict(x.copy())]]
        probabilities = np.zeros((len(x), self.n_classes))
        probabilities[:, self.seen] = self.estimator.predict_proba(x.copy())
        return probabilities
