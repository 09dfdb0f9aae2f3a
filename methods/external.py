"""Any scikit-learn estimator as a method. It gets the rows in their own units."""

import copy
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np

from covshift.methods.contract import Method
from covshift.methods.fit import Fit
from covshift.methods.population import Population
from covshift.methods.sample import Sample


class External(Method):
    """Its hyperparameters are the estimator's; a suite can give them a search space."""

    fixed_model: ClassVar[str | None] = "external"

    estimator: Any = None

    def __post_init__(self) -> None:
        vars(self).update(name=type(self.estimator).__name__, label=type(self.estimator).__name__)

    def __repr__(self) -> str:
        return f"{self.name}({self.get_params()})"

    def __sklearn_clone__(self) -> Self:
        return copy.deepcopy(self)

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        return self.estimator.get_params(deep=deep)

    def set_params(self, **params: Any) -> Self:
        self.estimator = copy.deepcopy(self.estimator).set_params(**params)
        return self

    def skip_reason(
        self, model: str, n_classes: int, n_envs: int, image: bool = False
    ) -> str | None:
        from sklearn.base import BaseEstimator, is_classifier

        if isinstance(self.estimator, BaseEstimator):
            if n_classes and not is_classifier(self.estimator):
                return "is a regressor, and the target is a class"
            if not n_classes and is_classifier(self.estimator):
                return "is a classifier, and the target is a number"
        return None

    def fit(self, population: Population) -> list[Fit]:
        pairs = zip(population.samples, population.seeds, strict=True)
        fits = [fit_estimator(self.estimator, sample, seed) for sample, seed in pairs]
        return [fit for fit in fits for _ in range(population.trials)]


def fit_estimator(estimator: Any, sample: Sample, seed: int) -> Fit:
    """Fit a clone, seeded wherever it leaves `random_state` open."""
    from sklearn.base import clone

    estimator = clone(estimator)
    unseeded = [
        k for k, v in estimator.get_params().items() if k.endswith("random_state") and v is None
    ]
    estimator.set_params(**dict.fromkeys(unseeded, seed))
    weights = {} if sample.weight is None else {"sample_weight": sample.weight}
    # Copies, since other fits share these rows and an estimator may write to its input.
    estimator.fit(sample.x.copy(), sample.y.copy(), **weights)
    return Fit(_Predictions(estimator, sample.n_classes), precision="float64")


@dataclass
class _Predictions:
    estimator: Any
    n_classes: int

    def __call__(self, x: np.ndarray) -> np.ndarray:
        if not self.n_classes:
            return np.asarray(self.estimator.predict(x.copy()), float).reshape(len(x))
        if not hasattr(self.estimator, "predict_proba"):
            return np.eye(self.n_classes)[self.estimator.predict(x.copy())]
        seen = self.estimator.classes_
        probabilities = np.zeros((len(x), self.n_classes))
        probabilities[:, seen] = self.estimator.predict_proba(x.copy())[:, : len(seen)]
        return probabilities
